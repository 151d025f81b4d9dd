"""Labels in all their forms, and ordinary classes that only look like one of those."""

import json

import pandas as pd
import pytest

from fastbow import CorpusError, read_corpus
from tests.corpus.samples import LABELS, ROWS, TEXTS, json_lines, lines, pairs, table, written

SETS = [["pests"], ["water", "frost"], ["frost"], [], ["pests", "water"], ["water"]] * 2
NAMES = ["pests", "water", "frost"]


def flags(yes, no, sets=SETS):
    return {name: [yes if name in row else no for row in sets] for name in NAMES}


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("TRUE", "FALSE"), (1.0, 0.0), ("x", "")])
def test_a_column_for_each_label(read, yes, no):
    content = table(id=range(12), text=TEXTS, **flags(yes, no))
    assert read(content).labels == SETS
    expected = [[name for name in row if name != "water"] for row in SETS]
    assert read(content, label=["pests", "frost"]).labels == expected


def test_columns_with_a_single_one_in_each_row_are_one_label(read):
    assert read(table(text=TEXTS, **flags(1, 0, [[x] for x in LABELS]))).labels == LABELS


def test_scores_are_not_classes(read):
    with pytest.raises(CorpusError, match=r"'b' in row 3 holds '0\.4'"):
        read(table(text=TEXTS, a=[0, 1] * 6, b=[1, 0.4] * 6), label=["a", "b"])


def test_two_columns_of_yes_and_no_need_not_be_labels(read):
    with pytest.raises(CorpusError, match="'urgent', 'verified' could each be the label"):
        read(table(text=TEXTS, urgent=[0, 1] * 6, verified=[1, 1, 0] * 4))


def test_a_named_label_wins_over_flags(read):
    assert read(table(text=TEXTS, **flags(1, 0), Category=LABELS)).labels == LABELS


def test_a_column_that_is_repeated_for_each_label(read):
    rows = [[text, *[*row, "", ""][:2]] for text, row in zip(TEXTS, SETS, strict=True)]
    assert read(written([["Text", "Tag", "Tag"], *rows])).labels == [row or None for row in SETS]


@pytest.mark.parametrize(
    "spell",
    [
        str,
        json.dumps,
        lambda row: str(tuple(row)),
        lambda row: json.dumps({name: name in row for name in [*row, *NAMES]}),
        lambda row: str(pd.Series(row, dtype=object).to_numpy()),
        lambda row: "{" + ",".join(row) + "}",
    ],
)
def test_spelled_lists(read, spell):
    assert read(table(text=TEXTS, labels=map(spell, SETS))).labels == SETS


@pytest.mark.parametrize("mark", [",", ", ", ";", "|", " ", "+", "::"])
def test_combinations_ask_for_their_separator(read, mark):
    content = table(text=TEXTS, label=map(mark.join, SETS))
    with pytest.raises(CorpusError, match=r"looks like several labels.*--label-separator"):
        read(content)
    assert read(content, label_separator=mark).labels == [row or None for row in SETS]
    assert read(content, label_separator="").labels[1] == f"water{mark}frost"


@pytest.mark.parametrize(
    "classes",
    [
        ["Home, garden", "Toys", "Food, drink"],
        ["Lyon, France", "Nice, France", "France"],
        ["very good", "good", "very bad", "bad"],
        ["sport", "sport/tennis", "sport/golf"],
        ["Food & drink", "Food", "Health & beauty"],
        ["C", "C++", "C#"],
        ["[bug]", "[idea]"],
        ["[0, 5]", "[5, 10]"],
        ["-1", "0", "1"],
        ["text", "label", "image"],
        ["accept", "reject", "ignore"],
        ["train", "test", "unsup"],
    ],
)
def test_ordinary_classes_stay_as_they_are(read, classes):
    labels = (classes * 6)[:12]
    assert read(table(text=TEXTS, label=labels)).labels == labels
    assert read(written(zip(TEXTS, labels, strict=True))).labels == labels


@pytest.mark.parametrize(
    ("training", "test", "expected"),
    [([0, 1], [-1, -1], [None, None]), ([-1, 1], [-1, -1], [-1, -1]), ([0, 1], [-1, 1], [-1, 1])],
)
def test_minus_one_is_withheld_only_where_a_whole_split_has_it(lay_out, training, test, expected):
    files = {
        f"{name}.jsonl": json_lines({"text": "a b", "label": label} for label in labels)
        for name, labels in {"train": training, "test": test}.items()
    }
    assert read_corpus(lay_out(files)).part("test").labels == expected


def test_a_record_of_scores(read):
    def records(sets):
        scores = ({name: float(name in row) for name in NAMES} for row in sets)
        return json_lines({"text": "a", "cats": cats} for cats in scores)

    assert read(records(SETS), "a.jsonl").labels == SETS
    assert read(records([x] for x in LABELS), "a.jsonl").labels == LABELS


def test_a_verdict_on_the_label(read):
    answers = ["accept", "reject", "ignore"] * 4
    records = (
        {"text": t, "label": x, "answer": a} for (t, x), a in zip(ROWS, answers, strict=True)
    )
    content = json_lines(records)
    with pytest.raises(CorpusError, match="'label', 'answer' could each be the label"):
        read(content, "a.jsonl")
    assert read(content, "a.jsonl", label="answer").labels == ["accept", "reject", None] * 4


@pytest.mark.parametrize(
    ("form", "format"),
    [
        ("{1} {0}", "label-first"),
        ("[{1}] {0}", "label-first"),
        ("{1}::{0}", "label-first"),
        ("{0}. {1}", "label-last"),
        ("{0} .@{1}", "label-last"),
    ],
)
def test_lines_with_a_tag(read, form, format):
    content = lines(form.format(*row) for row in ROWS)
    with pytest.raises(CorpusError, match=format):
        read(content, "a.txt")
    corpus = read(content, "a.txt", format=format)
    assert [(text.rstrip(" ."), label.strip("[]")) for text, label in pairs(corpus)] == ROWS
    assert len(read(content, "a.txt", label=False)) == 12


def test_sentences_that_start_alike_are_plain_lines(read):
    corpus = read(lines(TEXTS), "a.txt")
    assert (corpus.texts, corpus.labels) == (TEXTS, None)


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (lines(TEXTS), lines(LABELS)),
        (lines(TEXTS), lines(["label", *LABELS])),
        (table(id=range(12), text=TEXTS), lines(LABELS)),
        (table(id=range(12), text=TEXTS), table(id=range(12)[::-1], kind=LABELS[::-1])),
    ],
)
def test_a_file_of_labels(read, lay_out, data, labels):
    assert pairs(read(data, "a.txt", label_file=lay_out({"b.txt": labels}) / "b.txt")) == ROWS


def test_a_file_of_labels_must_match_line_by_line(read, lay_out):
    path = lay_out({"b.txt": lines("abab")}) / "b.txt"
    assert read("one\n\nthree\nfour\n", "a.txt", label_file=path).labels == ["a", "a", "b"]
    with pytest.raises(CorpusError, match="3 rows, and 4 in the file of labels"):
        read("one\ntwo\nthree\n", "a.txt", label_file=path)


def test_a_list_of_zeros_and_ones(read):
    records = ({"text": "a", "labels": row} for row in ([0, 1, 1], [0, 0, 0]))
    assert read(json_lines(records), "a.jsonl").labels == [[1, 2], []]
    assert read(table(text="ab", labels=[[0, 1, 1], [0, 0, 0]])).labels == [[1, 2], []]


def test_a_plain_word_as_a_tag(read):
    texts = [f"{text} by gate{number}" for number, text in enumerate(TEXTS)]
    with pytest.raises(CorpusError, match="label-last"):
        read(lines(map("{} {}".format, texts, LABELS)), "a.txt")
    letters = [f"{opening} Ann {text}" for opening in ("Dear", "Hello") for text in texts]
    assert read(lines(letters), "a.txt").texts == letters
