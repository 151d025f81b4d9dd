"""`fastbow vectorize --scheduler`: the same columns and rows, read by a Dask cluster."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from fastbow import dask
from fastbow._support.atomic import folder_target
from fastbow._support.extras import require
from fastbow.cli.data import LEARNS_FROM_TRAINING_PART
from fastbow.cli.flags.shared import given
from fastbow.corpus.columns import find_columns
from fastbow.corpus.files import file_table, suffix
from fastbow.corpus.folders import SPLITS, folder_contents, split_of
from fastbow.corpus.options import Options, note
from fastbow.vectorizer import Vectorizer


def write_shards(vectorizer: Vectorizer, must_fit: bool, arguments: Namespace) -> list[Path]:
    root, output = Path(arguments.data).resolve(), folder_target(arguments.output)
    names = folder_contents(root)[0] if root.is_dir() else [Path()]
    if any(suffix((root / name).name) != ".parquet" for name in names):
        raise ValueError("With --scheduler, the data is a .parquet file or a folder of them.")
    options = Options(label=False, **given(arguments, "text", "split"))
    with open(root / names[0], "rb") as file:
        table = file_table(file, file.name, options)
        columns = find_columns(table, options)

    def read(names: list[Path], training_only: bool) -> Any:
        used = list(
            {table.names[index] for index in [*columns.text, columns.split] if index is not None}
        )
        frame = dask.frames.read_parquet([str(root / name) for name in names], columns=used)
        if training_only and columns.split is not None:
            split = frame[table.names[columns.split]].astype("string").fillna("")
            training = ["", *(name for name in SPLITS if SPLITS[name] == "train")]
            frame = frame[split.str.strip().str.lower().isin(training)]
        first, *more = (frame[table.names[i]].astype("string").fillna("") for i in columns.text)
        return first.str.cat(more, sep="\n") if more else first

    training = [n for n in names if arguments.split is False or split_of(n) in (None, "train")]
    if must_fit and not training:
        raise ValueError(f"{arguments.data} has no training files. To use all, pass --no-split.")
    with require("distributed", extra="dask").Client(arguments.scheduler) as client:
        if must_fit:
            if columns.split is not None or training != names:
                note(LEARNS_FROM_TRAINING_PART)
            dask.fit(vectorizer, read(training, True), client=client)
        return dask.write_shards(vectorizer, read(names, False), output, client=client)
