"""`fastbow vectorize`."""

import json
import shutil
import sys
import tempfile
import zipfile
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from fastbow.atomic import replacing
from fastbow.cli.arguments import given
from fastbow.cli.data import check_outputs, text_batches, training_texts
from fastbow.cli.terminal import print_figures, print_json
from fastbow.vectorizer import Vectorizer

_SETTINGS = (
    "tokenizer",
    "ngrams",
    "max_tokens",
    "output_mode",
    "min_df",
    "hash_bins",
    "memory_limit",
)
_DTYPES = {"data": np.float32, "indices": np.int32, "indptr": np.int64}


def run(arguments: Namespace) -> None:
    settings = given(arguments, *_SETTINGS)
    if arguments.vectorizer and settings:
        raise ValueError(f"A saved vectorizer has its own settings: leave out {list(settings)}.")
    output = Path(arguments.output)
    vocabulary = output.with_suffix(".vocabulary.json")
    files = [None if arguments.scheduler else output, vocabulary, arguments.save_vectorizer]
    check_outputs(files, [arguments.data, arguments.vectorizer])
    if arguments.vectorizer:
        vectorizer = Vectorizer.load(arguments.vectorizer)
        if vectorizer.settings.output_mode == "int":
            raise ValueError(f"{arguments.vectorizer} gives sequences of ids, not a sparse matrix.")
    else:
        vectorizer = Vectorizer(**settings, progress=False)  # The reader shows the progress.
    hashing = vectorizer.settings.hash_bins is not None
    must_fit = not arguments.vectorizer and (
        not hashing or vectorizer.settings.output_mode == "tf_idf"
    )

    # The files replace earlier ones together, when the block ends.
    with ExitStack() as stack:
        if arguments.scheduler:
            from fastbow.cli.cluster import write_shards

            summary: dict[str, object] = {
                "shards": len(write_shards(vectorizer, must_fit, arguments))
            }
        else:
            path = arguments.data
            if must_fit and not (Path(path).is_file() or Path(path).is_dir()):
                path = _spooled(path, stack)
            if must_fit:
                vectorizer.fit(training_texts(arguments, path, "Counting"))
            batches = text_batches(arguments, path, "Vectorizing", keep_empty=True)
            matrices = (vectorizer.transform(batch.texts) for batch in batches)
            summary = _write_npz(
                matrices, vectorizer.num_features, stack.enter_context(replacing(output))
            )
        summary |= {"columns": vectorizer.num_features, "output": str(output)}
        if not hashing:
            terms = json.dumps(vectorizer.get_vocabulary(), indent=0, ensure_ascii=False)
            stack.enter_context(replacing(vocabulary)).write_text(
                terms, "utf-8", "backslashreplace"
            )
            summary["vocabulary"] = str(vocabulary)
        if arguments.save_vectorizer:
            vectorizer.save(arguments.save_vectorizer)
    if arguments.json:
        print_json(summary)
    else:
        print_figures("Features", {name.capitalize(): value for name, value in summary.items()})


def _spooled(path: str, stack: ExitStack) -> str:
    """A pipe can be read once, and fitting and transforming each need the texts."""
    source = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), Path(path).name)
    with copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    return str(copy)


def _write_npz(matrices: Iterable[csr_array], columns: int, path: Path) -> dict[str, object]:
    """`scipy.sparse.save_npz` of the matrices stacked, holding one at a time."""
    with ExitStack() as stack:
        # Beside the output: the usual temporary folder may be small, or held in memory.
        spools = {n: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for n in _DTYPES}
        spools["indptr"].write(np.int64(0).tobytes())
        rows = entries = 0
        for matrix in matrices:
            ends = matrix.indptr[1:].astype(np.int64) + entries
            for name, array in {
                "data": matrix.data,
                "indices": matrix.indices,
                "indptr": ends,
            }.items():
                spools[name].write(array.astype(_DTYPES[name], copy=False).data)
            rows, entries = rows + matrix.shape[0], entries + matrix.nnz

        with path.open("wb") as file:
            np.savez(file, format=b"csr", shape=(rows, columns), _is_array=True)
        archive = stack.enter_context(zipfile.ZipFile(path, "a"))
        for name, spool in spools.items():
            dtype = np.dtype(_DTYPES[name])
            header = {
                "descr": dtype.str,
                "fortran_order": False,
                "shape": (spool.tell() // dtype.itemsize,),
            }
            spool.seek(0)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                shutil.copyfileobj(spool, member)
    if not rows:
        raise ValueError("There are no texts to vectorize.")
    return {"rows": rows, "entries": entries}
