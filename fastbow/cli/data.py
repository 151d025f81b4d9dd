"""Reading the data that a command names."""

import sys
from argparse import Namespace
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

from fastbow._bulk.portions import training_part
from fastbow._support.atomic import replacing
from fastbow._support.progress import bar
from fastbow.cli.flags.shared import given
from fastbow.corpus import Corpus, Reading, read_batches
from fastbow.corpus._folders import would_be_read
from fastbow.corpus._read_options import Options, note
from fastbow.corpus._reader import read_all
from fastbow.corpus._streams import utf8_pieces

FILE_OPTIONS = (
    *("text", "split", "format", "encoding", "header", "sheet"),
    *("delimiter", "quotes", "quote_char", "escape_char"),
)
_LABEL_OPTIONS = ("label", "label_separator", "label_from_name", "similar_labels", "group", "time")
LEARNS_FROM_TRAINING_PART = (
    "Where the data has a split, only its training part is learned from. See --no-split."
)


def text_batches(
    arguments: Namespace, path: Any, doing: str, **options: Any
) -> Generator[Corpus, None, None]:
    batch = None
    with _setting_aside(arguments, path) as aside, bar(doing, unit=" texts", unit_scale=True) as b:
        options = given(arguments, *FILE_OPTIONS) | options
        for batch in read_batches(path, label=False, on_bad_line=aside, **options):
            yield batch
            b.update(len(batch))
    if batch:
        tell(path, batch.reading)


def training_texts(arguments: Namespace, path: Any, doing: str) -> Iterator[Any]:
    """Arrow columns of all texts, or where the data has a split, of those not set aside."""
    learned = 0
    for batch in text_batches(arguments, path, doing):
        if batch.splits:
            note(LEARNS_FROM_TRAINING_PART)
            batch = training_part(batch)
        learned += len(batch)
        yield batch.text_array
    if not learned:
        raise ValueError(
            f"{arguments.data} has no training texts. If it has others, pass --no-split."
        )


def whole(
    arguments: Namespace, path: Any, keep_texts: Callable[[Any], Any] | None = None, **defaults: Any
) -> Corpus:
    """All the rows. `keep_texts` takes the texts as they come, and the corpus then has none."""
    options = defaults | given(arguments, *FILE_OPTIONS, *_LABEL_OPTIONS)
    if path == arguments.data:
        options |= given(arguments, "label_file")
    with _setting_aside(arguments, path) as aside:
        corpus = read_all(path, Options(on_bad_line=aside, **options), keep_texts)
    tell(path, corpus.reading)
    return corpus


def piped_text() -> str:
    """Standard input, decoded as a file is. `sys.stdin` would use the code page on Windows."""
    return b"".join(utf8_pieces(sys.stdin.buffer, Options())).decode().replace("\r\n", "\n")


def tell(path: Any, reading: Reading) -> None:
    for line in str(reading).splitlines():
        note(f"{'Standard input' if path == '-' else path}: {line}")


@contextmanager
def _setting_aside(arguments: Namespace, path: Any) -> Iterator[Callable[[bytes], Any] | None]:
    """What takes the bad lines of DATA, if --bad-lines names a file for them."""
    output = getattr(arguments, "bad_lines", None)
    if not output or path in [getattr(arguments, name, None) for name in ("validation", "test")]:
        yield None
        return
    others = ("data", "label_file", "validation", "test", "model", "output", "report")
    if would_be_read(output, given(arguments, *others).values()):
        raise ValueError(f"Writing {output} would overwrite another file that this command names.")
    with replacing(output) as draft, draft.open("wb") as file:
        yield file.write


def labelled(corpus: Corpus, path: str) -> Corpus:
    """The rows that have a label."""
    if corpus.labels is None:
        raise ValueError(
            f"{path} has no labels that could be found. Name their column with --label, or "
            "their file with --label-file. In a folder, put each class in a subfolder, or pass "
            "--label-from-name."
        )
    missing = [row for row, label in zip(corpus.rows, corpus.labels, strict=True) if label is None]
    if not missing:
        return corpus
    note(
        f"Rows of {path} left out for having no label: {len(missing):,}. The first is {missing[0]}."
    )
    return corpus.take([i for i, label in enumerate(corpus.labels) if label is not None])
