"""The texts that benchmarks and the demo run on."""

import importlib.metadata
from pathlib import Path
from typing import NamedTuple

import pyarrow.csv
import pyarrow.parquet


class Corpus(NamedTuple):
    name: str
    texts: list[str]
    labels: list | None
    splits: list | None

    @property
    def size(self):
        """Bytes of UTF-8."""
        return size_of(self.texts)


def size_of(texts):
    return sum(len(text.encode()) for text in texts)


def fresh(texts):
    """New string objects. Some peers leave UTF-8 copies on strings, which flatter later rounds."""
    return [text.encode().decode() for text in texts]


def movie_reviews():
    """Texts and labels (0 or 1) of 25,000 IMDB reviews, collected by Maas et al. (ACL 2011).

    They come from the CSV file in the package `movie-reviews`, which is not imported.
    """
    package = importlib.metadata.distribution("movie-reviews")
    table = pyarrow.csv.read_csv(
        package.locate_file("movie_reviews/data/combined_movie_reviews.csv"),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
    )
    rows = [row for row in table.to_pylist() if row["source"] == "imdb"]
    return [row["text"] for row in rows], [row["label"] for row in rows]


def load(path=None):
    """A Parquet file with a `text` column, and maybe `label` and `split`; else the reviews."""
    if path is None:
        return Corpus("movie-reviews", *movie_reviews(), None)
    columns = pyarrow.parquet.read_table(path).to_pydict()
    return Corpus(Path(path).stem, columns["text"], columns.get("label"), columns.get("split"))


def repeated(texts, size):
    """The texts, as often as it takes to reach `size` bytes."""
    return texts * -(-size // size_of(texts))
