"""Files cut into the portions that a cluster's tasks read, in the order of `read_corpus`."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fastbow.corpus import Corpus, read_batches
from fastbow.corpus._folders import DataFile, data_files
from fastbow.corpus._read_options import Options

_DOCUMENTS_IN_A_PORTION = 10_000


@dataclass(frozen=True)
class Portion:
    """One table, or some documents. To iterate over it is to read its texts.

    A worker's counts go to the file `log`, and with `sets_aside` its bad lines to one beside it.
    A task that runs again overwrites both, so nothing is counted twice.
    """

    files: tuple[DataFile, ...]
    options: dict[str, Any]
    sets_aside: bool
    training_only: bool = False
    log: Path | None = None

    def __iter__(self) -> Iterator[Any]:
        for batch in self.batches():
            yield (training_part(batch) if self.training_only else batch).text_array

    def batches(self) -> Iterator[Corpus]:
        bad: list[bytes] = []
        rows, on_bad_line = 0, bad.append if self.sets_aside else None
        for batch in read_batches(list(self.files), on_bad_line=on_bad_line, **self.options):
            rows += len(batch)
            yield batch
        if self.log:
            self.log.with_suffix(".bad").write_bytes(b"".join(bad))
            self.log.write_text(json.dumps({"rows": rows, "bad_lines": len(bad)}))


def training_part(batch: Corpus) -> Corpus:
    """The rows that the data's split, if it has one, does not set aside."""
    if not batch.splits:
        return batch
    return batch.take([i for i, split in enumerate(batch.splits) if split in (None, "train")])


def portions_of(
    paths: Any, sets_aside: bool = False, **options: Any
) -> tuple[list[Portion], Corpus]:
    """The portions, and the first batch, whose text columns all the portions must have."""
    options = {"label": False, "keep_empty": True, **options}
    files = data_files(paths, Options(**options))
    if not all(isinstance(file.path, Path) and file.path != Path("-") for file in files):
        raise ValueError("A cluster reads files and folders, not pipes or the members of a zip.")
    files = [replace(file, path=file.path.absolute()) for file in files]
    first = next(Portion(tuple(files), options, sets_aside).batches(), None)
    if first is None:
        raise ValueError(f"{paths} has no rows.")
    options["saved_columns"] = first.reading.columns
    portions = []
    for is_document, run in itertools.groupby(files, lambda file: file.is_document):
        while some := tuple(itertools.islice(run, _DOCUMENTS_IN_A_PORTION if is_document else 1)):
            portions.append(Portion(some, options, sets_aside))
    return portions, first
