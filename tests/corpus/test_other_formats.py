"""JSON, Parquet, lines, Arrow, compression and standard input."""

import gzip
import io
import json
import sys

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from fastbow.corpus import CorpusError, CorpusNote, _streams, read_corpus
from fastbow.corpus._streams import whole_lines
from tests.corpus.samples import ROWS, json_lines, pairs

FRAME = pd.DataFrame(
    {"Review": ["café for £5, please", "null", "a\u2028b"], "Class": ["01", "x", "01"]}
)
RECORDS = FRAME.to_dict("records")
ROCK = "The café costs £5 and isn’t worth it, so we sing in the street"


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
        *(FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")),
        "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS),
    ],
)
def test_json(lay_out, content, encoding):
    assert_is_the_frame(read_corpus(lay_out({"data": content.encode(encoding)}) / "data"))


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
def test_bad_json(lay_out, content, cause):
    with pytest.raises(CorpusError, match=cause):
        read_corpus(lay_out({"a.json": content}) / "a.json")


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
def test_fasttext(lay_out, content, labels):
    corpus = read_corpus(lay_out({"a.txt": content}) / "a.txt")
    assert (corpus.texts, corpus.labels) == (["one two", "three"], labels)


def test_plain_lines_keep_their_commas(lay_out):
    lines = ["Well, it was fine", "", '"No, thanks," he said', "[Verse 1], again"]
    path = lay_out({"a.txt": "\n".join(lines)}) / "a.txt"
    assert read_corpus(path).texts == [line for line in lines if line]
    assert read_corpus(path, keep_empty=True).texts == lines


@settings(derandomize=True)
@given(st.lists(st.text("a\r\n\u2028", max_size=4)))
def test_lines_do_not_depend_on_where_the_pieces_end(pieces):
    assert [
        line for block in whole_lines(map(str.encode, pieces)) for line in block.splitlines(True)
    ] == "".join(pieces).encode().splitlines(True)


def test_folder_of_documents(lay_out):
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
        corpus = read_corpus(lay_out(files))
    assert list(zip(corpus.texts, corpus.labels, corpus.splits, strict=True)) == [
        ("la\nla", "pop", "train"),
        (ROCK, "rock", "train"),
        ("unlabelled", None, "test"),
        ("na na", "pop", "validation"),
    ]
    assert corpus.rows[1] == "Train/rock/album/7"


def test_folder_of_tables(lay_out):
    files = {
        "README.md": "about",
        "train.csv": FRAME.to_csv(),
        "test/0.parquet": FRAME.to_parquet(),
    }
    corpus = read_corpus(lay_out(files))
    assert_is_the_frame(corpus.part("train"))
    assert_is_the_frame(corpus.part("test"))


@pytest.mark.parametrize("name", ["a", "a.csv.{}"])
@pytest.mark.parametrize("codec", ["gz", "bz2", "xz", "zst", "zip"])
def test_compressions(read, tmp_path, codec, name):
    path = tmp_path / f"packed.csv.{codec}"
    if codec == "zip":
        FRAME.to_csv(path)
    else:
        with xopen(path, "wb", threads=0) as file:
            file.write(FRAME.to_csv().encode())
    assert_is_the_frame(read(path.read_bytes(), name.format(codec)))
    with pytest.raises(CorpusError, match="damaged or cut short"):
        read(path.read_bytes()[:-25], name.format(codec))


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("kind", [pa.string_view(), pa.dictionary(pa.int8(), pa.string())])
def test_arrow_files(read, writer, kind):
    table, sink = pa.table({k: pa.array(list(FRAME[k]), kind) for k in FRAME}), io.BytesIO()
    with writer(sink, table.schema) as file:
        file.write_table(table, max_chunksize=2)
    assert_is_the_frame(read(sink.getvalue(), "a"))


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.parquet"])
def test_dotted_paths(read, name):
    records = [
        {"in": {"a": {"words": text}}, "votes": [{"says": [label]}], "user.name": "ann"}
        for text, label in ROWS
    ]
    content = {
        "a.json": json.dumps(records),
        "a.jsonl": json_lines(records),
        "a.parquet": pd.DataFrame(records).to_parquet(),
    }[name]
    for label in ("votes.says", "votes.0.says.0"):
        corpus = read(content, name, text="in.a.words", label=label, group="user.name")
        assert (pairs(corpus), corpus.groups) == (ROWS, ["ann"] * 12)
    with pytest.raises(CorpusError, match=r"'in\.b'.*'in\.a\.words', 'votes\.says'"):
        read(content, name, text="in.b")


def test_an_object_of_splits(read):
    corpus = read(json.dumps({"train": ROWS, "dev": ROWS[:3]}), "a.json")
    assert (pairs(corpus.part("train")), len(corpus.part("validation"))) == (ROWS, 3)


@pytest.mark.parametrize("join", [json_lines, json.dumps])
def test_a_label_that_first_appears_late(read, join):
    content = join([{"text": "a"}] * 1200 + [{"text": "b", "label": "x"}])
    with pytest.raises(CorpusError, match=r"record 1201.*--label"):
        read(content, "a.json")
    assert read(content, "a.json", label="label").labels == [None] * 1200 + ["x"]
    with pytest.raises(CorpusError, match="no record has 'lable'"):
        read(content, "a.json", label="lable")


@pytest.mark.parametrize("join", [json_lines, json.dumps])
def test_json_as_python_writes_it(read, monkeypatch, join):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 50)
    records = [{"id": 10**20, "text": "cut \ud83d", "label": x} for x in (1, float("nan"), 2)] * 9
    corpus = read(join(records), "a.json")
    assert (corpus.texts, corpus.labels) == (["cut \ufffd"] * 27, [1, None, 2] * 9)


@pytest.mark.parametrize(
    "content",
    ["@relation a\n@attribute b {x,y}\n@data\nx,y\nx,y", "<?xml ?><a/>", "| text |\n|---|\n| a |"],
)
def test_other_formats_are_not_taken_for_lines(read, content):
    with pytest.raises(CorpusError, match="as CSV"):
        read(content, "a")
