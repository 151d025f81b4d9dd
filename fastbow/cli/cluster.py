"""`--scheduler`: the columns and rows of one process, read by a Dask cluster."""

import functools
import itertools
import json
import shutil
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastbow import dask
from fastbow._bulk.answers import Answerer, fields_of
from fastbow._bulk.portions import Portion, portions_of
from fastbow._bulk.tasks import map_parts
from fastbow._bulk.writers import Format, write_file
from fastbow._support.atomic import folder_target, new_folder, replacing
from fastbow._support.extras import require
from fastbow.cli.data import FILE_OPTIONS, LEARNS_FROM_TRAINING_PART, tell
from fastbow.cli.flags.shared import given
from fastbow.corpus import Corpus
from fastbow.corpus._read_options import note
from fastbow.vectorizer import Vectorizer


def write_shards(vectorizer: Vectorizer, must_fit: bool, arguments: Namespace) -> list[Path]:
    with _job(arguments, {}) as (client, portions, first):
        if must_fit:
            training = [
                replace(portion, training_only=True, log=None)
                for portion in portions
                if arguments.split is False or {f.split for f in portion.files} & {None, "train"}
            ]
            if not training:
                raise ValueError(f"{arguments.data} has no training files. Pass --no-split.")
            if first.splits or len(training) < len(portions):
                note(LEARNS_FROM_TRAINING_PART)
            dask.fit(vectorizer, training, client=client)
        return dask.write_shards(vectorizer, portions, arguments.output, client=client)


def write_answers(
    answerer: Answerer, format: Format, arguments: Namespace, reading: dict[str, Any]
) -> None:
    with _job(arguments, reading) as (client, portions, first), new_folder(arguments.output) as to:
        answerer = answerer.beside(fields_of(first), first.json_lines)
        task = functools.partial(_write_part, to, format)
        map_parts(task, answerer.on_one_thread(), portions).compute(scheduler=client)


def _write_part(folder: Path, format: Format, answerer: Answerer, portion: Any, name: str) -> list:
    batches = portion.batches()
    # A part made of no rows would lack the kept fields, and readers take one part's for all.
    for first in batches:
        answers = answerer.stream(itertools.chain([first], batches))
        write_file(answers, folder / f"{name}{format.ending}", format)
    return []


@contextmanager
def _job(
    arguments: Namespace, reading: dict[str, Any]
) -> Iterator[tuple[Any, list[Portion], Corpus]]:
    """A client, the data's portions and its first batch. At the end, says what was read."""
    output = folder_target(arguments.output)
    options = given(arguments, *FILE_OPTIONS) | reading
    portions, first = portions_of(arguments.data, bool(arguments.bad_lines), **options)
    with ExitStack() as stack:
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=output.parent)))
        logs.chmod(output.parent.stat().st_mode)  # Workers may run as another user.
        portions = [replace(part, log=logs / str(n)) for n, part in enumerate(portions)]
        client = stack.enter_context(
            require("distributed", extra="dask").Client(arguments.scheduler)
        )
        yield client, portions, first
        counts = [json.loads((logs / str(n)).read_text()) for n in range(len(portions))]
        totals: Any = {name: sum(count[name] for count in counts) for name in counts[0]}
        if arguments.bad_lines:
            with replacing(arguments.bad_lines) as draft, draft.open("wb") as joined:
                for number in range(len(portions)):
                    with (logs / f"{number}.bad").open("rb") as lines:
                        shutil.copyfileobj(lines, joined)
    tell(arguments.data, replace(first.reading, splits=Counter(), **totals))
