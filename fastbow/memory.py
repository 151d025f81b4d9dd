"""Memory: how much a fit may take, where large arrays come from, and giving it back."""

import functools
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fastbow.limits import MIN_MEMORY_LIMIT, whole_number

# glibc can map and unmap arrays of these sizes afresh each time, at a page fault for every 4 KB
# (tf.data makes it do so). Arrow's pool keeps the pages. Larger arrays get huge pages.
_POOLED_BYTES = range(2**17, 2**24)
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


def allocate(count: int, dtype: Any) -> np.ndarray:
    is_pooled = count * np.dtype(dtype).itemsize in _POOLED_BYTES
    return pooled(count, dtype) if is_pooled else np.empty(count, dtype)


def pooled(count: int, dtype: Any) -> np.ndarray:
    """An empty array from Arrow's memory pool."""
    import pyarrow

    return np.frombuffer(pyarrow.allocate_buffer(count * np.dtype(dtype).itemsize), dtype)


def release_freed_memory() -> None:
    """Allocators keep what one stage has freed, in pieces too small for the next stage's arrays."""
    import pyarrow

    for pool in (pyarrow.default_memory_pool(), pyarrow.system_memory_pool()):
        pool.release_unused()
