"""How many threads and how much memory this process may take."""

import functools
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fastbow._support.limits import MAX_THREADS, MIN_MEMORY_LIMIT, whole_number

_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")  # joblib sets both in its workers
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEMORY_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller: v2 and v1


def default_threads() -> int:
    """The cores that this process may use, within the limits in its environment."""
    limits = (os.environ.get(name, "") for name in _THREAD_LIMITS)
    allowed = [int(limit) for limit in limits if limit.isdecimal() and int(limit)]
    return min(_cores_at(int(time.monotonic())), MAX_THREADS, *allowed)


@functools.lru_cache(maxsize=1)
def _cores_at(second: int) -> int:
    """Asking the system takes longer than a small job, so an answer serves for a second."""
    try:
        import joblib
    except RuntimeError:  # it cannot be imported once the main thread has ended
        return 1
    return joblib.cpu_count()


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
    import psutil

    free = psutil.virtual_memory().available
    for path in _memory_limit_files():
        with suppress(OSError, ValueError):  # no such file, or a limit of "max"
            free = min(free, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return max(free // 2, MIN_MEMORY_LIMIT)


def _memory_limit_files() -> Iterator[Path]:
    """Those of this process's cgroup and of each one around it, since any of them binds."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _MEMORY_FILES:
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                yield _CGROUPS / controller / folder / _MEMORY_FILES[controller]
