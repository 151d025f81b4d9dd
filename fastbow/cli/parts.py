"""Training, validation and test rows, as the data gives them or as the flags ask."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fastbow._engine import as_arrow
from fastbow.classify.labels import Labels
from fastbow.classify.splits import complete, fingerprints, holdouts, moments
from fastbow.cli.data import labelled, whole
from fastbow.corpus import Corpus
from fastbow.corpus._read_options import note

_PARTS = ("train", "validation", "test")


def read_parts(arguments: Namespace) -> tuple[Corpus, Corpus | None, Corpus | None]:
    """The training rows, and the validation and test rows that the user brought, if any."""
    corpus = labelled(whole(arguments, arguments.data), arguments.data)
    # A column of authors or dates decides the split only when a flag says so.
    groups = times = None
    if arguments.group:
        groups = complete(corpus.groups or [None] * len(corpus), "group", corpus.rows)
    if arguments.time:
        times = moments(corpus.times or [None] * len(corpus), corpus.rows).tolist()
    splits = [split or "train" for split in corpus.splits or [None] * len(corpus)]
    corpus = replace(corpus, groups=groups, times=times, splits=list(splits))
    if others := sorted(set(splits) - set(_PARTS)):
        note(f"Left out the rows whose split is {others[:5]}. To use them, pass --no-split.")
    training = corpus.part("train")
    if not training:
        raise ValueError(f"{arguments.data} has no training rows. To make some, pass --no-split.")
    classes = Labels.of(training.labels).names

    def brought(name: str) -> Corpus | None:
        path = getattr(arguments, name, None)
        part = (
            named_part(labelled(whole(arguments, path), path), name) if path else corpus.part(name)
        )
        if part and groups and (shared := set(part.groups or ()) & set(training.groups or ())):
            note(f"Groups that are in both the training and the {name} rows: {len(shared):,}.")
        return spelled_as(part, classes) if part else None

    return training, brought("validation"), brought("test")


def named_part(corpus: Corpus, name: str) -> Corpus:
    """That part of the data, or all of it if it has no such part."""
    part = corpus.part(name)
    if 0 < len(part) < len(corpus):
        note(f"Used the {len(part):,} rows of the {name} part. For all rows, pass --no-split.")
    return part or corpus


def spelled_as(corpus: Corpus, classes: Iterable[Any]) -> Corpus:
    """Let the label "1" of a CSV file be the class 1 of a Parquet file, and the reverse."""
    by_text = {str(name): name for name in classes}

    def respell(label: Any) -> Any:
        return (
            list(map(respell, label)) if isinstance(label, list) else by_text.get(str(label), label)
        )

    return replace(corpus, labels=respell(corpus.labels))


def hold_out(corpus: Corpus, share: float, seed: int) -> tuple[Corpus, Corpus | None]:
    """The rest, and the rows held out, if there are enough for that."""
    targets = Labels.of(corpus.labels).encode(corpus.labels)
    prints = fingerprints(as_arrow(corpus.texts))
    for held in holdouts(
        prints, targets, share, groups=corpus.groups, times=corpus.times, seed=seed
    ):
        rest, held_out = (np.flatnonzero(side).tolist() for side in (~held, held))
        return corpus.take(rest), corpus.take(held_out)
    return corpus, None
