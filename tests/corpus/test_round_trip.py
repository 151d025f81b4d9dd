"""Random tables, as common writers save them, come back whole or are refused."""

import csv
import os
import random
from collections import Counter

import pandas as pd
import polars as pl
import pytest

from fastbow import CorpusError
from fastbow.corpus import _streams
from tests.corpus.samples import pairs, written

TABLES = int(os.environ.get("ROUND_TRIP_TABLES", "60"))
WORDS = [
    *[
        "the",
        "a",
        "rain",
        "came",
        "late",
        "and",
        "we",
        "left",
        "early",
        "café",
        "naïve",
        "снег",
        "雨",
        "NA",
        "null",
        "007",
        "3.5",
        "it's",
    ],
    *(",", ";", "|", "\t", "\n", "\r\n", '"', '""', "'", "\\", '"so"', "'tis", "C:\\temp", '5"'),
    *("a,b", "x;y", "=1+1", "#", "[1]", "{}", "😀", " "),
]
CLASSES = [["yes", "no"], ["0", "1", "-1"], ["Home, garden", "Toys"], ["a b", "it's", 'x"y']]


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


WRITERS = {
    "csv": lambda rows, mark: written(rows, delimiter=mark, lineterminator="\r\n"),
    "csv, all quoted": lambda rows, mark: written(rows, delimiter=mark, quoting=csv.QUOTE_ALL),
    "csv, escaped": lambda rows, mark: written(
        rows, delimiter=mark, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"
    ),
    "csv, apostrophes": lambda rows, mark: written(
        rows, delimiter=mark, quoting=csv.QUOTE_ALL, quotechar="'"
    ),
    "pandas": lambda rows, mark: frame(rows).to_csv(sep=mark, index=False),
    "pandas, with index": lambda rows, mark: frame(rows).to_csv(sep=mark),
    "polars": lambda rows, mark: pl.from_pandas(frame(rows)).write_csv(separator=mark),
    "polars, all quoted": lambda rows, mark: pl.from_pandas(frame(rows)).write_csv(
        separator=mark, quote_style="always", include_bom=True
    ),
}


def random_table(chance):
    words = chance.sample(WORDS, chance.randint(3, 20))
    classes = chance.choice(CLASSES)
    expected = [
        (" ".join(chance.choices(words, k=chance.randint(1, 9))), chance.choice(classes))
        for _ in range(chance.choice([1, 2, 5, 12, 40]))
    ]
    rows = [("text", "label", "id"), *((*row, str(n)) for n, row in enumerate(expected))]
    order = chance.choice([[0, 1], [1, 0], [2, 0, 1], [1, 2, 0]])
    return [[row[i] for i in order] for row in rows], expected


@pytest.mark.parametrize("writer", WRITERS)
def test_random_tables(read, writer):
    outcomes = Counter()
    for seed in range(TABLES):
        chance = random.Random(f"{writer} {seed}")
        rows, expected = random_table(chance)
        content = WRITERS[writer](rows, chance.choice(",;\t|"))
        name = chance.choice(["a.csv", "a.tsv", "a.txt"])
        try:
            found = pairs(read(content, name))
        except CorpusError as error:
            if "backslashes come in pairs" not in str(error):
                outcomes["refused"] += 1
                continue
            assert writer == "csv, escaped"
            found = pairs(read(content, name, escape_char="\\"))
        assert found == expected, content
    assert outcomes["refused"] <= TABLES / 100


@pytest.mark.parametrize("writer", WRITERS)
def test_where_blocks_end_does_not_matter(read, monkeypatch, writer):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 64)
    for seed in range(TABLES // 4):
        rows, expected = random_table(random.Random(seed))
        marks = {"csv, escaped": {"escape_char": "\\"}, "csv, apostrophes": {"quote_char": "'"}}
        corpus = read(WRITERS[writer](rows, ","), encoding="utf-8", **marks.get(writer, {}))
        assert pairs(corpus) == expected
        assert corpus.rows == list(range(2, len(rows) + 1))
