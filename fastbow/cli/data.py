"""Reading the data that a command names."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from fastbow._support.progress import bar
from fastbow.cli.flags.shared import given
from fastbow.corpus import Corpus, read_batches, read_corpus
from fastbow.corpus.options import note

_FILE_OPTIONS = ("text", "split", "format", "encoding", "delimiter", "quotes", "header", "sheet")
_LABEL_OPTIONS = ("label", "label_separator", "similar_labels", "group", "time")
LEARNS_FROM_TRAINING_PART = (
    "Where the data has a split, only its training part is learned from. See --no-split."
)


def text_batches(arguments: Namespace, path: str, doing: str, **options: Any) -> Iterator[Corpus]:
    with bar(doing, unit=" texts", unit_scale=True) as shown:
        for batch in read_batches(path, label=False, **given(arguments, *_FILE_OPTIONS), **options):
            yield batch
            shown.update(len(batch))


def training_texts(arguments: Namespace, path: str, doing: str) -> Iterator[str]:
    """All texts, or where the data has a split, those that it does not set aside."""
    learned = 0
    for batch in text_batches(arguments, path, doing):
        if batch.splits:
            note(LEARNS_FROM_TRAINING_PART)
            batch = batch.take([i for i, s in enumerate(batch.splits) if s in (None, "train")])
        learned += len(batch)
        yield from batch.texts
    if not learned:
        raise ValueError(
            f"{arguments.data} has no training texts. If it has others, pass --no-split."
        )


def whole(arguments: Namespace, path: str, **defaults: Any) -> Corpus:
    return read_corpus(path, **defaults | given(arguments, *_FILE_OPTIONS, *_LABEL_OPTIONS))


def labelled(corpus: Corpus, path: str) -> Corpus:
    """The rows that have a label."""
    if corpus.labels is None:
        raise ValueError(
            f"{path} has no labels that could be found. Name their column with --label, or in a "
            "folder, put each class in a subfolder."
        )
    missing = [row for row, label in zip(corpus.rows, corpus.labels, strict=True) if label is None]
    if not missing:
        return corpus
    note(
        f"Rows of {path} left out for having no label: {len(missing):,}. The first is {missing[0]}."
    )
    return corpus.take([i for i, label in enumerate(corpus.labels) if label is not None])
