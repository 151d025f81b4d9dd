"""`fastbow vectorize --scheduler`: the same columns and rows, read by a Dask cluster."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from fastbow import dask
from fastbow._support.atomic import folder_target
from fastbow._support.extras import require
from fastbow.cli.data import LEARNS_FROM_TRAINING_PART
from fastbow.cli.flags.shared import given
from fastbow.corpus import read_batches
from fastbow.corpus._folders import DataFile, data_files
from fastbow.corpus._names import suffix
from fastbow.corpus._read_options import note
from fastbow.vectorizer import Vectorizer


def _texts(files: list[DataFile], options: dict[str, Any], training_only: bool) -> list[Any]:
    columns = []
    for batch in read_batches(list(files), **options):
        if training_only and batch.splits:
            batch = batch.take([i for i, s in enumerate(batch.splits) if s in (None, "train")])
        columns.append(batch.text_array)
    return columns


def write_shards(vectorizer: Vectorizer, must_fit: bool, arguments: Namespace) -> list[Path]:
    files, output = data_files(Path(arguments.data).resolve()), folder_target(arguments.output)
    if any(suffix(file.path.name) != ".parquet" for file in files):
        raise ValueError("With --scheduler, the data is a .parquet file or a folder of them.")
    options = {"label": False, **given(arguments, "text", "split")}
    first = next(read_batches(files, **options))
    options["text"] = first.reading.columns["text"]

    def read(files: list[DataFile], training_only: bool) -> Any:
        bag = dask.bags.from_sequence(files, partition_size=1)
        return bag.map_partitions(_texts, options, training_only)

    training = [f for f in files if arguments.split is False or f.split in (None, "train")]
    if must_fit and not training:
        raise ValueError(f"{arguments.data} has no training files. To use all, pass --no-split.")
    with require("distributed", extra="dask").Client(arguments.scheduler) as client:
        if must_fit:
            if first.splits or training != files:
                note(LEARNS_FROM_TRAINING_PART)
            dask.fit(vectorizer, read(training, True), client=client)
        return dask.write_shards(vectorizer, read(files, False), output, client=client)
