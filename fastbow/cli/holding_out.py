"""Training, validation and test rows, as the data gives them or as the flags ask."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow._support.resources import default_limit, parse_size
from fastbow.classify import TextClassifier
from fastbow.classify._data.folds import complete, fingerprints, folds, moments
from fastbow.classify._data.labels import read_labels
from fastbow.classify._data.text_store import Collector, TextStore
from fastbow.cli.data import labelled, whole
from fastbow.corpus import Corpus
from fastbow.corpus._read_options import note

_PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class Labelled:
    """Rows of a file. Its texts may be on disk: the corpus has their places, as its one field."""

    corpus: Corpus
    store: TextStore

    def __len__(self) -> int:
        return len(self.corpus)

    @property
    def texts(self) -> TextStore:
        places: Any = self.corpus.fields
        return self.store.take(places[0].to_numpy())

    def take(self, rows: Any) -> "Labelled":
        """`rows` rise."""
        return replace(self, corpus=self.corpus.take(rows))

    def part(self, name: str) -> "Labelled":
        return replace(self, corpus=self.corpus.part(name))

    def spelled_as(self, classes: Iterable[Any]) -> "Labelled":
        """Let the label "1" of a CSV file be the class 1 of a Parquet file, and the reverse."""
        by_text = {str(name): name for name in classes}

        def respell(label: Any) -> Any:
            is_list = isinstance(label, list)
            return list(map(respell, label)) if is_list else by_text.get(str(label), label)

        return replace(self, corpus=replace(self.corpus, labels=respell(self.corpus.labels)))


def saved_reading(classifier: TextClassifier, *, labelled: bool = False) -> dict[str, Any]:
    """The reading options by which new data is read as the training data was. Flags win."""
    facts = classifier.training_
    options = {"saved_columns": facts.get("columns", {})}
    return options | {"label_separator": facts.get("label_separator")} if labelled else options


def read_labelled(arguments: Namespace, path: Any, **defaults: Any) -> Labelled:
    limit = getattr(arguments, "memory_limit", None)
    collector = Collector(parse_size(limit) if limit else default_limit())
    corpus = whole(arguments, path, collector.add, **defaults)
    corpus = replace(corpus, fields=pa.table({"place": np.arange(len(corpus))}))
    return Labelled(labelled(corpus, path), collector.finish())


def read_parts(arguments: Namespace) -> tuple[Labelled, Labelled | None, Labelled | None]:
    """The training rows, and the validation and test rows that the user brought, if any."""
    data = read_labelled(arguments, arguments.data)
    corpus, groups, times = data.corpus, None, None
    if arguments.group:
        groups = complete(corpus.groups or [None] * len(corpus), "group", corpus.rows)
    if arguments.time:
        times = moments(corpus.times or [None] * len(corpus), corpus.rows).tolist()
    splits = [split or "train" for split in corpus.splits or [None] * len(corpus)]
    data = replace(data, corpus=replace(corpus, groups=groups, times=times, splits=list(splits)))
    if others := sorted(set(splits) - set(_PARTS)):
        note(f"Left out the rows whose split is {others[:5]}. To use them, pass --no-split.")
    if not (training := data.part("train")):
        raise ValueError(f"{arguments.data} has no training rows. To make some, pass --no-split.")

    def brought(name: str) -> Labelled | None:
        if path := getattr(arguments, name, None):
            part = named_part(
                read_labelled(arguments, path, saved_columns=corpus.reading.columns), name
            )
        elif not (part := data.part(name)):
            return None
        if shared := set(part.corpus.groups or ()) & set(training.corpus.groups or ()):
            note(f"Groups that are in both the training and the {name} rows: {len(shared):,}.")
        return part.spelled_as(read_labels(training.corpus.labels)[0].names)

    return training, brought("validation"), brought("test")


def named_part(data: Labelled, name: str) -> Labelled:
    """That part of the data, or all of it if it has no such part."""
    part = data.part(name)
    if 0 < len(part) < len(data):
        note(f"Used the {len(part):,} rows of the {name} part. For all rows, pass --no-split.")
    return part or data


def hold_out(
    data: Labelled, share: float, arguments: Namespace
) -> tuple[Labelled, Labelled | None]:
    """The rest, and the rows held out, if there are enough for that."""
    corpus, prints = data.corpus, fingerprints(data.texts, arguments.threads)
    targets, seed = read_labels(corpus.labels)[1], arguments.seed
    held = folds(prints, targets, share, groups=corpus.groups, times=corpus.times, seed=seed) == 0
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held)) or None


def fitted(
    classifier: TextClassifier, training: Labelled, validation: Labelled | None = None
) -> TextClassifier:
    corpus = training.corpus
    return classifier.fit(
        training.texts,
        corpus.labels,
        groups=corpus.groups,
        times=corpus.times,
        validation=(validation.texts, validation.corpus.labels) if validation else None,
    )
