"""What bulk scoring needs: batches, kept fields, saved columns, bad lines, and the limits."""

import csv
import gzip
import json
import subprocess
import sys
import tracemalloc

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from fastbow import CorpusError
from fastbow._support import limits
from fastbow.corpus import _delimited, _dialects, _json_records, _streams, read_batches
from tests.corpus.samples import LABELS, ROWS, TEXTS, json_lines, lines, pairs, table, written


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 1000)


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
    rows, text = 100_000, "wordy" * 200
    write(pd.DataFrame({"text": [text] * rows, "label": "x"}), tmp_path / name)
    sizes, in_arrow, before = [], 0, pa.total_allocated_bytes()
    tracemalloc.start()
    for batch in read_batches(tmp_path / name, batch_size=1000):
        sizes.append(len(batch))
        in_arrow = max(in_arrow, pa.total_allocated_bytes() - before)
    in_python = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [1000] * 100
    assert max(in_python, in_arrow) < rows * len(text) / 2


def test_regular_files_are_parsed_by_arrow_alone(read, monkeypatch, small_blocks):
    monkeypatch.delattr(_delimited._Parser, "_in_python")
    monkeypatch.delattr(_json_records._Parser, "_in_python")
    rows = [(f'{text}\n"{text}"', label) for text, label in ROWS] * 20
    assert pairs(read(written([("text", "label"), *rows]))) == rows
    records = ({"in": {"text": t, "at": [n]}, "label": x} for n, (t, x) in enumerate(rows))
    assert pairs(read(json_lines(records), "a.jsonl", keep=True)) == rows


def test_kept_fields_have_their_types_and_values(read, small_blocks):
    record = {"id": 7, "text": "a", "day": "2024-01-02", "at": {"x": [0.5], "ok": True}, "no": None}
    content = json_lines([record] * 50)
    assert read(content, "a.jsonl", label=False, keep=True).fields.to_pylist() == [record] * 50
    assert read(content, "a.jsonl", label=False, keep=["at.x", "ID"]).fields[0][0].as_py() == [0.5]
    assert read("id,text\n007,a\n", keep="id").fields.to_pylist() == [{"id": "007"}]


@pytest.mark.parametrize("keep", [True, ["v"]])
@pytest.mark.parametrize(
    "values",
    [(1, "one"), (1, 10**20), (0.5, 2**60 + 1), (0.5, True), ({"a": 1}, {"b": 2}), (None, 1)],
)
def test_a_kept_field_that_changes_late(lay_out, small_blocks, values, keep):
    first, late = values
    content = json_lines({"text": "a", "v": v} for v in [first] * 200 + [late])
    *_, last = read_batches(lay_out({"a.jsonl": content}) / "a.jsonl", label=False, keep=keep)
    found = last.fields["v"][-1].as_py()
    found = json.loads(found) if last.fields["v"].type == pa.json_() else found
    assert repr(found) in (repr(late), repr({"a": None, "b": 2}))


def test_records_as_they_were_written(read):
    written = ['{"text":"a","n":1.10}', '{ "x": 1, "text": "\\u00e9" }']
    corpus = read("\r\n\r\n".join(written), "a.jsonl", keep=True, raw_json=True)
    assert (corpus.json_lines.to_pylist(), corpus.rows) == (written, [1, 3])


def test_columns_that_nobody_asked_for_are_not_converted(read, tmp_path):
    never = pa.array([2**31 - 1] * 12, pa.date32())
    meta = pa.StructArray.from_arrays([never, pa.array(LABELS)], ["until", "label"])
    pyarrow.parquet.write_table(
        pa.table({"text": TEXTS, "date": never, "meta": meta}), tmp_path / "a"
    )
    corpus = read((tmp_path / "a").read_bytes(), keep="date")
    assert pairs(corpus) == ROWS
    assert corpus.fields["date"].chunk(0) == never


def test_what_was_read(read):
    corpus = read(table(Title=TEXTS, Body=TEXTS, Topic=LABELS, split=["train", "dev"] * 6))
    assert corpus.reading.columns == {"text": ["Body"], "label": ["Topic"]}
    assert str(corpus.reading) == (
        "Read 12 rows; text from 'Body'; label from 'Topic'; classes (3): 'pests', 'water', "
        "'frost'; splits (2): 'train', 'validation'.\nLeft out the text in 'Title'. See --text."
    )


def test_saved_columns(read):
    saved = {"saved_columns": {"text": ["subject", "body"]}, "label": False}
    assert read("text,Body,Subject\nx,b,s\n", **saved).texts == ["s\nb"]
    for content in ("text,body\nx,b\n", "body\nb\n", written(ROWS)):
        with pytest.raises(CorpusError, match=r"'subject', which the model was trained on.*--text"):
            read(content, **saved)
    assert read("text,body\nx,b\n", text="body", **saved).texts == ["b"]
    assert read(lines(TEXTS), "a.txt", **saved).texts == TEXTS


@pytest.mark.parametrize(
    ("name", "head", "good", "bad"),
    [
        ("a.csv", b"text,n\n", b'"a, b",1\n', [b"a,b,c\n", b'"open,1\n', b"\xff,1\n", b"one\n"]),
        (
            "a.jsonl",
            b"",
            b'{"text": "a, b"}\n',
            [b'{"text": "cut\n', b"{}\n", b'"\xff"\n', b"null\n"],
        ),
        ("a.jsonl", b"", b'{"text": "a, b"}\n', [b'{"text": ["a"]}\n', b"[" * 100_000 + b"\n"]),
        ("a.txt", b"", b"a, b\n", [b"\xff\n"]),
    ],
    ids=["csv", "json", "nested", "lines"],
)
@pytest.mark.parametrize("between", [1, 300])
def test_bad_lines_are_set_aside_on_request(read, small_blocks, name, head, good, bad, between):
    content = head + (good * between).join([b"", *bad, b""])
    with pytest.raises(CorpusError, match="--bad-lines"):
        read(content, name, encoding="utf-8", label=False)
    aside = []
    corpus = read(content, name, label=False, on_bad_line=aside.append)
    assert corpus.texts == ["a, b"] * between * (len(bad) + 1)
    assert (sorted(aside), corpus.reading.bad_lines) == (sorted(bad), len(bad))
    assert corpus.rows[-1] == content.count(b"\n")


def test_a_bad_first_line(read):
    aside = []
    content = '{"text": "cut\n' + json_lines([{"text": "a"}] * 2)
    assert read(content, "a.jsonl", on_bad_line=aside.append).rows == [2, 3]


def test_the_csv_modules_limit_is_left_alone(tmp_path):
    (tmp_path / "a.csv").write_text(f'label,text\na,5" {"long " * 50_000}\n')
    program = (
        "import csv, sys; csv.field_size_limit(1234); import fastbow;"
        "print(len(fastbow.read_corpus(sys.argv[1]).texts[0]), csv.field_size_limit())"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.csv"])
    assert output.split() == [b"250003", b"1234"]
    assert csv.field_size_limit() != _dialects.own_csv.field_size_limit()


@pytest.mark.parametrize(
    ("name", "start"), [("a.txt", ""), ("a.csv", "text\n"), ("a.json", '["'), ("a.json", '{"a": "')]
)
def test_a_line_past_the_limit_is_not_read_to_its_end(read, monkeypatch, small_blocks, name, start):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 10_000)
    cut_short = gzip.compress(start.encode() + b"x" * 5_000_000)[:-10]
    with pytest.raises(CorpusError, match="past the limit of 10,000 bytes"):
        read(cut_short, name)


@pytest.mark.parametrize(
    "content",
    [
        "[" * 100_000,
        '{"a":' * 20_000,
        '{"a": ' * 900 + "1" + "}" * 900,
        json.dumps({f"k{n}": {f"j{n}": n} for n in range(5000)}),
        json.dumps({f"k{n}": {f"{n}": n} for n in range(5000)}),
        json_lines({f"k{n}": n, "x" * 9000: 1} for n in range(300)),
        json_lines([{"text": ["x" * 99_000] * 9}] * 2),
    ],
    ids=range(7),
)
def test_odd_json_gets_a_short_message_in_little_memory(read, content):
    tracemalloc.start()
    with pytest.raises(CorpusError) as refusal:
        read(content, "a.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(str(refusal.value)) < 2000
    assert peak < 50_000_000


def test_keys_that_keep_changing(read):
    content = json_lines({"text": "a", f"key{n}": 1} for n in range(20_000))
    corpus = read(content, "a.jsonl")
    assert (len(corpus), corpus.labels) == (20_000, None)
    with pytest.raises(CorpusError, match="over 2,000 different keys"):
        read(content, "a.jsonl", keep=True)


def test_saved_numbers_of_columns_do_not_pick_an_id(read):
    saved = {"saved_columns": {"text": ["2"]}, "label": False}
    assert read(written(zip(TEXTS, range(12), strict=True)), **saved).texts == TEXTS
    assert read(written(zip(TEXTS[::-1], TEXTS, range(12), strict=True)), **saved).texts == TEXTS


def test_partitions_are_kept_with_json_lines(lay_out):
    folder = lay_out({"day=1/a.jsonl": '{"text": "a"}\n'})
    [batch] = read_batches(folder, keep=True, raw_json=True)
    assert batch.fields.to_pylist() == [{"text": "a", "day": "1"}]


def test_json_lines_with_a_long_first_record_stream(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 300_000)
    assert len(read(json_lines([{"text": "word " * 40_000}] * 3), "a.jsonl")) == 3
