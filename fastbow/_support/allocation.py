"""Where large arrays come from, and giving their memory back."""

from typing import Any

import numpy as np

# glibc can map and unmap arrays of these sizes afresh each time, at a page fault for every 4 KB
# (tf.data makes it do so). Arrow's pool keeps the pages a while. Larger ones go back at once.
_POOLED_BYTES = range(2**17, 2**28)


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
