"""`fastbow predict`."""

import csv
import io
import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from fastbow._support.atomic import replacing
from fastbow.classify import TextClassifier
from fastbow.cli.data import text_batches
from fastbow.cli.outputs import check_outputs
from fastbow.cli.terminal import printable
from fastbow.corpus import Corpus

_DIGITS = 6
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+\Z)(\s*[-=+@]|[\t\r])")


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.model, arguments.data])
    classifier = TextClassifier.load(arguments.model)
    if arguments.data == "-" and sys.stdin.isatty():
        arguments.format, arguments.batch_size = "lines", 1  # Answer each line as it is typed.
    batches = text_batches(
        arguments,
        arguments.data,
        "Predicting",
        batch_size=arguments.batch_size,
        keep_empty=True,
        saved_columns=classifier.training_.get("columns", {}),
    )
    with _opened(arguments.output) as output:
        for number, batch in enumerate(batches):
            records = _records(classifier, batch, arguments)
            if arguments.json:
                output.writelines(f"{json.dumps(record, default=str)}\n" for record in records)
            else:
                _write_csv(records, output, with_header=number == 0)
            output.flush()


@contextmanager
def _opened(path: str | None) -> Iterator[TextIO]:
    if path:
        with replacing(path) as draft, open(draft, "w", encoding="utf-8", newline="") as file:
            yield file
        return
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    yield sys.stdout


def _records(
    classifier: TextClassifier, batch: Corpus, arguments: Namespace
) -> list[dict[str, Any]]:
    probabilities = classifier.predict_proba(batch.texts)
    chosen = classifier.labels_for(probabilities)
    names = classifier.classes_.tolist()
    column = {name: index for index, name in enumerate(names)}
    records = []
    for i, shares in enumerate(probabilities.round(_DIGITS)):
        if classifier.multi_label_:
            label = (
                chosen[i]
                if isinstance(chosen, list)
                else [names[k] for k in chosen[i].nonzero()[0]]
            )
            probability: Any = [shares.item(column[name]) for name in label]
        else:
            label = chosen.item(i)
            probability = shares.item(column[label])
        record = {"row": batch.rows[i], "label": label, "probability": probability}
        if arguments.probabilities:
            record |= zip((f"p({name})" for name in names), shares.tolist(), strict=True)
        if arguments.with_text:
            record["text"] = batch.texts[i]
        records.append(record)
    return records


def _write_csv(records: list[dict[str, Any]], output: TextIO, with_header: bool) -> None:
    # With a bare LF as the line end, the csv module would leave a CR in a cell unquoted.
    writer = csv.writer(output)
    rows: list[Any] = [records[0].keys()] * with_header + [record.values() for record in records]
    shown = printable if output.isatty() else str
    writer.writerows([shown(_inert(cell)) for cell in row] for row in rows)


def _inert(cell: object) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text, never for a formula."""
    text = "|".join(map(str, cell)) if isinstance(cell, list) else str(cell)
    return f"'{text}" if _FORMULA.match(text) else text
