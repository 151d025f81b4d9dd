"""`fastbow predict`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from fastbow._bulk.answers import Answerer
from fastbow._bulk.writers import Format, text_lines, write_file, write_lines
from fastbow._support.atomic import replacing
from fastbow._support.threads import thread_count
from fastbow.classify import TextClassifier
from fastbow.cli.data import text_batches
from fastbow.cli.flags.shared import given
from fastbow.cli.holding_out import saved_reading
from fastbow.cli.outputs import check_outputs
from fastbow.cli.terminal import printable

_ANSWERS = ("top", "min_probability", "only", "probabilities", "with_text", "prefix")


def run(arguments: Namespace) -> None:
    output = None if arguments.output == "-" else arguments.output
    on_cluster = bool(arguments.scheduler)
    if on_cluster and not output:
        raise ValueError("With --scheduler, name a new folder for the answers with -o.")
    outputs = [None if on_cluster else output, arguments.bad_lines]
    check_outputs(outputs, [arguments.model, arguments.data])
    format = Format.of(output or "", "parquet" if on_cluster else "csv", arguments.json)
    classifier = TextClassifier.load(arguments.model)
    answerer = Answerer(classifier, with_row=not arguments.keep_all, **given(arguments, *_ANSWERS))
    if arguments.data == "-" and sys.stdin.isatty():
        arguments.format, arguments.batch_size = "lines", 1  # Answer each line as it is typed.
    reading = {
        **saved_reading(classifier),
        "batch_size": arguments.batch_size,
        "keep_empty": True,
        "keep": arguments.keep_all or arguments.keep or False,
        "raw_json": format.kind == "jsonl",
    }
    if on_cluster:
        from fastbow.cli.cluster import write_answers

        write_answers(answerer, format, arguments, reading)
        return
    with closing(text_batches(arguments, arguments.data, "Predicting", **reading)) as batches:
        if output:
            with replacing(output) as draft:
                write_file(answerer.stream(batches, overlap=thread_count(None) > 1), draft, format)
        else:  # A pipe's reader may wait for one answer before it sends the next text.
            _print(text_lines(answerer.stream(batches), format.kind))


def _print(columns_of_lines: Iterable[Any]) -> None:
    for lines in columns_of_lines:
        if sys.stdout.isatty():
            for line in lines.to_pylist():
                print(printable(line.rstrip("\r\n")))
        else:
            write_lines(lines, sys.stdout.buffer.write)
        sys.stdout.flush()
