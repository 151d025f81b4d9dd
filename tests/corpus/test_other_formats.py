"""JSON, Parquet, lines, folders, standard input, and streaming."""

import gzip
import io
import json
import sys
import tracemalloc

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbow.corpus import CorpusError, CorpusNote, read_batches, read_corpus
from fastbow.corpus._streams import whole_lines

pytestmark = pytest.mark.filterwarnings("ignore::fastbow.corpus.CorpusNote")

FRAME = pd.DataFrame(
    {"Review": ["café for £5, please", "null", "a\u2028b"], "Class": ["01", "x", "01"]}
)
RECORDS = FRAME.to_dict("records")
ROCK = "The café costs £5 and isn’t worth it, so we sing in the street"


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def assert_is_the_frame(corpus):
    assert (corpus.texts, corpus.labels) == (list(FRAME.Review), list(FRAME.Class))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS, ensure_ascii=False),
        json.dumps(RECORDS, indent=2),
        json.dumps({"version": 1, "data": RECORDS}, indent=2),
        json.dumps(FRAME.to_dict("list")),
        FRAME.to_json(),
        "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS),
    ],
)
def test_json(tmp_path, content, encoding):
    assert_is_the_frame(read_corpus(lay_out(tmp_path, {"data": content.encode(encoding)}) / "data"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"text": "a"}\n\n{"text": }\n', "line 3 is not valid JSON"),
        ('[{"text": "a"}, {"text": "b"', "after record 1"),
        ('[{"text": "a"}, {"Text": "b"}]', "could each be the text"),
        ('[{"text": "a"}, {"id": 2}]', "record 2 has no 'text'"),
        ('[{"text": ["a"]}]', "row 1 is not a string"),
        ('[{"text": "a", "label": [[1]]}]', "row 1 is nested"),
    ],
)
def test_bad_json(tmp_path, content, cause):
    with pytest.raises(CorpusError, match=cause):
        read_corpus(lay_out(tmp_path, {"a.json": content}) / "a.json")


@pytest.mark.parametrize("form", ["{}\n", "[{}]"])
def test_half_an_emoji_is_one_replaced_character(tmp_path, form):
    content = form.format(json.dumps({"text": "cut \ud83d"}))
    assert read_corpus(lay_out(tmp_path, {"a": content}) / "a").texts[0] in ("cut \ufffd", "cut ?")


def test_parquet_keeps_types_and_splits(tmp_path):
    frame = {
        "text": ["a", None, "c"],
        "labels": [[1, 2], [], None],
        "split": ["Train", "dev", None],
    }
    pd.DataFrame(frame).to_parquet(tmp_path / "a.parquet")
    with pytest.warns(CorpusNote, match="Empty texts: 1. The first is in row 2"):
        corpus = read_corpus(tmp_path / "a.parquet")
    assert (corpus.texts, corpus.labels) == (["a", "", "c"], [[1, 2], [], None])
    assert corpus.splits == ["train", "validation", None]
    assert corpus.part("train").texts == ["a"]


@pytest.mark.parametrize(
    "content", [FRAME.to_parquet(), gzip.compress(FRAME.to_csv().encode())], ids=["parquet", "gzip"]
)
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert_is_the_frame(read_corpus("-"))


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("__label__01 one two\r\n\r\nthree __label__b\r\n", ["01", "b"]),
        ("__label__a __label__b one two\n__label__b\tthree", [["a", "b"], ["b"]]),
    ],
)
def test_fasttext(tmp_path, content, labels):
    corpus = read_corpus(lay_out(tmp_path, {"a.txt": content}) / "a.txt")
    assert (corpus.texts, corpus.labels) == (["one two", "three"], labels)


def test_plain_lines_keep_their_commas(tmp_path):
    lines = ["Well, it was fine", "", '"No, thanks," he said', "[Verse 1], again"]
    path = lay_out(tmp_path, {"a.txt": "\n".join(lines)}) / "a.txt"
    assert read_corpus(path).texts == [line for line in lines if line]
    assert read_corpus(path, keep_empty=True).texts == lines


@settings(derandomize=True)
@given(st.lists(st.text("a\r\n\u2028", max_size=4)))
def test_lines_do_not_depend_on_where_the_pieces_end(pieces):
    assert [
        line for block in whole_lines(map(str.encode, pieces)) for line in block.splitlines(True)
    ] == "".join(pieces).encode().splitlines(True)


def test_folder_of_documents(tmp_path):
    files = {
        "README.md": "about",
        "Train/pop/1.txt": "la\r\nla".encode("utf-16"),
        "Train/pop/.ipynb_checkpoints/1-checkpoint.txt": "copy",
        "Train/pop/._1.txt": "resource fork",
        "Train/pop/cover.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        "Train/rock/album/7": ROCK.encode("cp1252"),
        "Train/rock/Thumbs.db": "x",
        "Train/urls.txt": "not a document",
        "val/pop/2.TXT": "na na",
        "test/3.txt": "unlabelled",
    }
    with pytest.warns(CorpusNote, match="Skipped 3 files"):
        corpus = read_corpus(lay_out(tmp_path, files))
    assert list(zip(corpus.texts, corpus.labels, corpus.splits, strict=True)) == [
        ("la\nla", "pop", "train"),
        (ROCK, "rock", "train"),
        ("unlabelled", None, "test"),
        ("na na", "pop", "validation"),
    ]
    assert corpus.rows[1] == "Train/rock/album/7"


def test_folder_of_tables(tmp_path):
    files = {
        "README.md": "about",
        "train.csv": FRAME.to_csv(),
        "test/0.parquet": FRAME.to_parquet(),
    }
    corpus = read_corpus(lay_out(tmp_path, files))
    assert_is_the_frame(corpus.part("train"))
    assert_is_the_frame(corpus.part("test"))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda frame, path: frame.to_csv(path)),
        ("a.json", lambda frame, path: frame.to_json(path, orient="records")),
        ("a.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("a.parquet", lambda frame, path: frame.to_parquet(path)),
    ],
)
def test_batches_hold_a_small_part_of_the_file(tmp_path, name, write):
    rows, text = 80_000, "wordy" * 200
    write(pd.DataFrame({"text": [text] * rows, "label": "x"}), tmp_path / name)
    tracemalloc.start()
    sizes = [len(batch) for batch in read_batches(tmp_path / name, batch_size=500)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [500] * 160
    assert peak < rows * len(text) / 2
