"""Folders, archives and lists of files."""

import io
import pickle
import zipfile

import pandas as pd
import pytest

from fastbow import CorpusError, CorpusNote, read_corpus
from fastbow.corpus import read_batches
from fastbow.corpus._folders import data_files, would_be_read
from tests.corpus.samples import LABELS, ROWS, TEXTS, json_lines, lines, pairs, table, written

TABLE = table(text=TEXTS, label=LABELS)


def zipped(files):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return output.getvalue()


def places(corpus):
    nothing = [None] * len(corpus)
    found = zip(corpus.splits or nothing, corpus.labels or nothing, strict=True)
    return [f"{split or ''}:{label or ''}" for split, label in found]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("v2_test/a/1 v2_train/a/1 v2_train/b/1", "test:a train:a train:b"),
        ("TestSet/a/1 TrainSet/b/1", "test:a train:b"),
        ("all/README all/words.vocab all/test/a/1 all/train/b/1", "test:a train:b"),
        ("LICENSE set/set/a/1 set/set/b/1", ":a :b"),
        ("a/test/1 a/train/1 b/train/1", "test:a train:a train:b"),
        ("test/1 train/a/1 train/b/1 train/unlabeled/1", "test: train:a train:b train:"),
        ("extra/a/1 test/a/1 train/a/1 train/b/1", "test:a train:a train:b"),
        ("a/1 b/1 get_data.py index.csv", ":a :b"),
        ("a/1.txt a/2.txt", ":a :a"),
        ("a/1 a/LICENSE.txt b/1 b/LICENSE.txt", ":a :b"),
        ("eval/a/1 train/a/1 train/b/1", "validation:a train:a train:b"),
        # Classes that only look like splits, or like something to skip.
        ("air-travel/1 train-travel/1", ":air-travel :train-travel"),
        ("test-drive/1 train-travel/1", ":test-drive :train-travel"),
        ("bus/1 plane/1 train/1", ":bus :plane :train"),
        ("bug/1 test/1", ":bug :test"),
        ("dev/1 ops/1 sales/1 training/1", ":dev :ops :sales :training"),
        (
            "test/bus/1 test/train/1 train/bus/1 train/train/1",
            "test:bus test:train train:bus train:train",
        ),
        ("train/bus/1 train/dev/1 train/test/1", "train:bus train:dev train:test"),
        ("supervised/1 unsupervised/1", ":supervised :unsupervised"),
        ("code/setup.py legal/license.txt", ":code :legal"),
        ("1.txt 2.txt test-results.txt", ": : :"),
    ],
)
@pytest.mark.parametrize("as_zip", [False, True])
def test_places_of_documents(lay_out, names, expected, as_zip):
    files = dict.fromkeys(names.split(), "some words")
    path = lay_out({"a.zip": zipped(files)}) / "a.zip" if as_zip else lay_out(files)
    assert places(read_corpus(path)) == expected.split()


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("test-00000-of-00001-9f.csv train-00000-of-00001-ab.csv", ["test", "train"]),
        ("set/set_dev.csv set/set_train_v2.csv", ["validation", "train"]),
        ("test/0.csv train/0.csv", ["test", "train"]),
        ("air-travel.csv train-travel.csv", [None, None]),
        ("extra.csv train.csv", [None, "train"]),
        ("test.txt train.txt", ["test", "train"]),
        ("test/rows train/rows", ["test", "train"]),
        ("one.txt two.txt", [None, None]),
    ],
)
def test_splits_of_tables(lay_out, names, splits):
    corpus = read_corpus(lay_out({"README.md": "about", **dict.fromkeys(names.split(), TABLE)}))
    assert pairs(corpus) == ROWS * 2
    assert (corpus.splits or [None] * 24)[::12] == splits


@pytest.mark.parametrize("label", [None, "outcome"])
def test_a_test_file_without_labels_gets_none(lay_out, label):
    files = {
        "train.csv": table(id=range(12), text=TEXTS, outcome=LABELS),
        "test.csv": table(id=range(12), text=TEXTS, shop="ab" * 6),
        "SampleSubmission.csv": table(id=range(12), outcome=LABELS),
        "shops.json": '{"a": 1, "b": 2}',
        "docs/notes.txt": "about",
    }
    assert read_corpus(lay_out(files), label=label).labels == [None] * 12 + LABELS


def test_a_damaged_file_beside_the_splits_is_not_skipped(lay_out):
    with pytest.raises(CorpusError, match=r"extra\.parquet is damaged"):
        read_corpus(lay_out({"train.csv": TABLE, "extra.parquet": b"PAR1 cut"}))


def test_an_unlabelled_table(lay_out):
    files = {"train.csv": TABLE, "unsupervised-0.csv": table(text=TEXTS, label=[-1] * 12)}
    assert read_corpus(lay_out(files)).labels == LABELS + [None] * 12


@pytest.mark.parametrize(
    "names",
    [("{}.txt", "{}.labels"), ("{}/texts.txt", "{}/labels.txt"), ("x_{}.txt", "y_{}.txt")],
)
def test_files_of_texts_beside_files_of_labels(lay_out, names):
    files = {
        name.format(split): lines(values)
        for split in ("train", "test")
        for name, values in zip(names, (TEXTS, LABELS), strict=True)
    }
    corpus = read_corpus(lay_out(files))
    assert pairs(corpus.part("train")) == pairs(corpus.part("test")) == ROWS


def test_documents_with_a_table_of_labels(lay_out):
    files = {f"{number}.txt": text for number, text in enumerate(TEXTS)}
    folder = lay_out({"labels.csv": table(name=files, kind=LABELS), **files})
    assert pairs(read_corpus(folder)) == ROWS


@pytest.mark.parametrize("name", ["{}.txt", "notes.{}", "notes_{}.txt"])
def test_a_file_for_each_class(lay_out, name):
    folder = lay_out({name.format(x): lines(t for t, y in ROWS if x == y) for x in LABELS})
    with pytest.raises(CorpusError, match="--label-from-name"):
        read_corpus(folder)
    assert sorted(pairs(read_corpus(folder, label_from_name=True))) == sorted(ROWS)
    assert len(read_corpus(folder, format="documents")) == 3
    assert len(read_corpus(folder, format="lines")) == 12


def test_documents_named_after_their_classes(lay_out):
    folder = lay_out({f"{n}_{label}.txt": text for n, (text, label) in enumerate(ROWS)})
    assert read_corpus(folder).labels is None
    assert pairs(read_corpus(folder, label_from_name=True)) == ROWS


def test_a_few_letters_are_documents(lay_out):
    letter = "Dear Ann,\n\n\tThe ferns came, at last.\n\tThanks, truly.\n\nBo"
    assert read_corpus(lay_out({"ann.txt": letter, "bo.txt": letter})).texts == [letter] * 2


def test_numbers_in_names_are_ordered_as_numbers(lay_out):
    folder = lay_out({f"day={n % 11}/part-{n}.csv": f"text\nrow {n}\n" for n in range(22)})
    assert read_corpus(folder).texts == [f"row {n + k}" for n in range(11) for k in (0, 11)]


def test_hive_partitions(tmp_path):
    labels = [label + "/é x" for label in LABELS]
    frame = pd.DataFrame({"text": TEXTS, "topic": labels, "year": 2020, "split": "dev"})
    frame.to_parquet(tmp_path / "set", partition_cols=["year", "split", "topic"])
    corpus = read_corpus(tmp_path / "set", keep=True)
    assert sorted(pairs(corpus)) == sorted(zip(TEXTS, labels, strict=True))
    assert set(corpus.splits) == {"validation"}
    assert corpus.fields.column_names == ["text", "year", "split", "topic"]
    alone = [
        next(read_batches(f)) for f in pickle.loads(pickle.dumps(data_files(tmp_path / "set")))
    ]
    assert [row for part in alone for row in zip(part.rows, part.labels, strict=True)] == list(
        zip(corpus.rows, corpus.labels, strict=True)
    )


def test_several_inputs_stay_in_order(lay_out, monkeypatch):
    records = json_lines({"body": text, "label": label} for text, label in ROWS)
    monkeypatch.chdir(
        lay_out({"train.csv": TABLE, "more/a.jsonl": records, "test.tsv": written(ROWS)})
    )
    with pytest.warns(CorpusNote, match="more/a.jsonl.*'body'"):
        corpus = read_corpus(["train.csv", "more", "test.tsv"])
    assert pairs(corpus) == ROWS * 3
    assert corpus.rows[::12] == ["train.csv:2", "more/a.jsonl:1", "test.tsv:1"]
    assert corpus.splits[::12] == ["train", None, "test"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("tables/test.csv", True),
        ("tables/new.csv", True),
        ("link/test.csv", True),
        ("alias.csv", True),
        ("documents/a/new.txt", True),
        ("tables/model.fastbow", False),
        ("tables/report.html", False),
        ("documents/answers.csv", False),
        ("answers.csv", False),
    ],
)
def test_outputs_that_are_or_would_become_inputs(lay_out, output, expected):
    root = lay_out({"tables/test.csv": TABLE, "documents/a/1": "x", "documents/b/1": "y"})
    (root / "link").symlink_to(root / "tables")
    (root / "alias.csv").hardlink_to(root / "tables/test.csv")
    assert would_be_read(root / output, [None, [root / "tables", root / "documents"]]) is expected


def test_empty_shards_are_passed_over(lay_out):
    files = {"0.parquet": pd.DataFrame({"text": []}).to_parquet(), "1.csv": TABLE, "2.csv": ""}
    assert pairs(read_corpus(lay_out(files))) == ROWS


def test_class_folders_of_tables(lay_out):
    folder = lay_out({f"{x}/reddit_submissions.csv": table(text=TEXTS) for x in "ab"})
    assert read_corpus(folder).labels == ["a"] * 12 + ["b"] * 12


@pytest.mark.parametrize("name", ["{}.{}", "{}/{}.txt", "{}/{}/all.txt"])
def test_a_file_for_each_split_and_class(lay_out, name):
    files = {name.format(s, x): lines(TEXTS * 5) for s in ("test", "train") for x in ("no", "yes")}
    with pytest.raises(CorpusError, match="--label-from-name"):
        read_corpus(lay_out(files))
    corpus = read_corpus(lay_out(files), label_from_name=True)
    assert places(corpus)[::60] == ["test:no", "test:yes", "train:no", "train:yes"]


def test_one_file_of_texts_beside_its_labels(lay_out):
    assert (
        pairs(read_corpus(lay_out({"notes.txt": lines(TEXTS), "labels.txt": lines(LABELS)})))
        == ROWS
    )


def test_the_same_table_in_two_formats_is_not_read_twice(lay_out):
    with pytest.raises(CorpusError, match="may hold the same rows"):
        read_corpus(lay_out({"train.csv": TABLE, "train.tsv": TABLE}))


def test_a_file_of_labels_that_are_all_withheld(lay_out):
    marks = {"a": [0, 1] * 6, "b": [1, 0] * 6}
    files = {
        "train.csv": table(id=range(12), text=TEXTS, **marks),
        "test.csv": table(id=range(12), text=TEXTS),
        "test_labels.csv": table(id=range(12), a=[-1] * 12, b=[-1] * 12),
    }
    assert read_corpus(lay_out(files)).labels == [None] * 12 + ["b", "a"] * 6
