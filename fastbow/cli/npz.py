"""SciPy's file of a sparse matrix, written a batch of rows at a time."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

_DTYPES = {"indices": "<i4", "data": "<f4", "indptr": "<i8"}


def write_npz(batches: Iterable[Sequence[np.ndarray]], columns: int, path: Path) -> tuple[int, int]:
    """Stack batches of (indices, values, row splits). Returns the numbers of rows and entries."""
    with ExitStack() as stack:
        # Beside the output: the usual temporary folder may be small, or held in memory.
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for _ in _DTYPES]
        spools[-1].write(np.int64(0).tobytes())
        rows = entries = 0
        for indices, values, row_splits in batches:
            for spool, array in zip(
                spools, (indices, values, row_splits[1:] + entries), strict=True
            ):
                spool.write(array.data)
            rows, entries = rows + len(row_splits) - 1, entries + len(indices)

        with path.open("wb") as file:
            np.savez(file, format=b"csr", shape=(rows, columns), _is_array=True)
        archive = stack.enter_context(zipfile.ZipFile(path, "a"))
        for (name, dtype), spool in zip(_DTYPES.items(), spools, strict=True):
            shape = (spool.tell() // np.dtype(dtype).itemsize,)
            spool.seek(0)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": dtype, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(member, header)
                shutil.copyfileobj(spool, member)
    return rows, entries
