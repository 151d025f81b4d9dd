"""How much memory a fit may take."""

import functools
import re
import time
from contextlib import suppress
from pathlib import Path

from fastbow._support.limits import MIN_MEMORY_LIMIT, whole_number

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from a text such as "500MB" or "1.5 GiB"."""
    if isinstance(size, str):
        parts = re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])(i?))?b?", size.strip().lower())
        if not parts:
            raise ValueError(f'memory_limit must be a size such as "500MB", not {size!r}.')
        number, prefix, binary = parts.groups(" ")
        size = int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix))
    return whole_number("memory_limit, in bytes,", size, MIN_MEMORY_LIMIT, 2**60)


def default_limit() -> int:
    """Half of what the machine, or the container, has left."""
    return _limit_at(int(time.monotonic()))


@functools.lru_cache(maxsize=1)
def _limit_at(second: int) -> int:
    """Asking the system takes longer than a small fit, so an answer serves for a second."""
    import psutil

    free = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such container, or a limit of "max"
            free = min(free, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return max(free // 2, MIN_MEMORY_LIMIT)
