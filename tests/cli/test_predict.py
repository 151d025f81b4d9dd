"""Bulk scoring: what is kept, what is answered, and how it is written."""

import csv
import datetime
import decimal
import io
import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

from fastbow import TextClassifier
from fastbow._bulk.answers import Answered
from fastbow._bulk.writers import text_lines
from tests.classify.samples import multi_label_sample, sample

TEXTS = ["soup and bread", "the coach, the team", "zzz"]


@pytest.fixture(scope="module")
def classifier():
    return TextClassifier().fit(*sample())


@pytest.fixture
def predict(fastbow, classifier):
    classifier.save("model")
    return lambda line, *more, **piped: fastbow(f"predict model {line}", *more, **piped)


def write_records(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))


def records_in(result):
    assert result.status == 0, result.err
    return list(map(json.loads, result.out.splitlines()))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.parquet", pd.read_parquet),
        ("out.csv.gz", pd.read_csv),
        ("OUT.TSV.XZ", lambda name: pd.read_csv(name, sep="\t", compression="xz")),
        ("out.jsonl.bz2", lambda name: pd.read_json(name, lines=True)),
        ("out.jsonl.zst", lambda name: pd.read_json(pa.input_stream(name), lines=True)),
    ],
)
def test_the_name_chooses_the_format(predict, classifier, name, read):
    for number in (1, 2):
        write_records(f"{number}.jsonl", [{"id": number, "text": text} for text in TEXTS])
    assert predict(f"1.jsonl 2.jsonl --keep id --batch-size 2 -o {name}").status == 0
    written = read(name)
    assert list(written) == ["row", "id", "label", "probability"]
    assert written["id"].tolist() == [1, 1, 1, 2, 2, 2]
    assert written["row"][3] == "2.jsonl:1"
    assert written["label"].tolist() == classifier.predict(TEXTS * 2).tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o out.xlsx", "Name a .parquet"),
        ("-o out.parquet.gz", "Name a .parquet"),
        ("--only cooking", "not one of the classes"),
        ("--min-probability 80", "from 0 to 1"),
        ("--keep nothing", "nothing"),
        ("--scheduler 127.0.0.1:1", "name a new folder"),
    ],
)
def test_refusals(predict, flags, message):
    result = predict(f"data.csv {flags}")
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_top_min_probability_and_only(predict, classifier):
    piped = {"stdin": "\n".join(TEXTS)}
    shares = classifier.predict_proba(TEXTS)
    rows = records_in(predict("--json --top 2 --min-probability 0.7", **piped))
    assert [row["label"] for row in rows] == ["food", "sport", None]
    order = np.argsort(-shares)[:, :2]
    assert [row["top_labels"] for row in rows] == classifier.classes_[order].tolist()
    assert rows[2]["top_probabilities"] == pytest.approx(shares[2, order[2]], abs=1e-6)
    unsure = predict("--top 9 --min-probability 0.7", **piped).csv[2]
    assert (unsure["label"], unsure["top_labels"].count("|")) == ("", 2)
    assert [row["row"] for row in predict("--only sport --min-probability .7", **piped).csv] == [
        "2"
    ]
    assert predict("--only food -o none.parquet", stdin=TEXTS[1]).status == 0
    assert pq.read_table("none.parquet").shape == (0, 3)


def test_several_labels(fastbow):
    texts, labels = multi_label_sample()
    TextClassifier().fit(texts, labels).save("model")
    piped, wanted = {"stdin": "\n".join(texts[:30])}, labels[0][0]
    rows = records_in(fastbow("predict model --json", **piped))
    cut = float(np.median([share for row in rows for share in row["probability"]]))
    sure = [
        [name for name, share in zip(row["label"], row["probability"], strict=True) if share >= cut]
        for row in rows
    ]
    only = records_in(
        fastbow(f"predict model --json --only {wanted} --min-probability {cut}", **piped)
    )
    assert [row["label"] for row in only] == [names for names in sure if wanted in names] != []


def test_json_records_stay_as_they_were_written(predict):
    lines = [
        '{"text":"soup","n":123456789012345678901234567890,"x":1.10,"d":"2020-01-01"}',
        '{"n": [1, "é"], "text": "coach", "inner": {"label": 1} }',
    ]
    Path("a.jsonl").write_text("\n".join(lines), "utf-8")
    written = predict("a.jsonl --keep-all --json").out.splitlines()
    assert [line[: len(old) - 1] for line, old in zip(written, lines, strict=True)] == [
        line[:-1] for line in lines
    ]
    assert [json.loads(line)["label"] for line in written] == ["food", "sport"]


def test_a_kept_field_never_loses_its_name(predict):
    row = predict("data.csv --keep-all").csv[0]
    assert list(row) == ["text", "label", "predicted_label", "predicted_probability"]
    write_records("a.jsonl", [{"text": "soup"}, {"text": "soup", "label": 1}])
    assert records_in(predict("a.jsonl --keep-all --json"))[1]["label"] == 1
    assert "--prefix" in predict("a.jsonl --keep-all --json --batch-size 1").err
    assert records_in(predict("a.jsonl --keep-all --json --prefix my_"))[0]["my_label"] == "food"


def test_kept_fields_keep_their_types(predict):
    table = pa.table(
        {
            "text": TEXTS[:2],
            "big": pa.array([2**64 - 1, None], pa.uint64()),
            "share": pa.array([1.0, -np.inf], pa.float32()),
            "price": [decimal.Decimal("-1.50"), None],
            "day": [datetime.date(2020, 1, 2), None],
            "kind": pa.array(["007", "=a"]).dictionary_encode(),
            "tags": [["a", None], None],
            "meta": [{"ok": True}, None],
            "raw": [b"\xff", None],
        }
    )
    pq.write_table(table, "a.parquet")
    assert predict("a.parquet --keep-all -o out.parquet").status == 0
    assert pq.read_table("out.parquet").select(table.column_names) == pq.read_table("a.parquet")
    first, second = predict("a.parquet --keep-all --json").out.splitlines()
    assert first.startswith(
        '{"text": "soup and bread", "big": 18446744073709551615, "share": 1.0, "price": -1.50, '
        '"day": "2020-01-02", "kind": "007", "tags": ["a", null], "meta": {"ok": true}, '
        '"raw": "/w==", "label": "food"'
    )
    assert list(json.loads(second).values())[1:9] == [None, -np.inf, None, None, "=a", *[None] * 3]
    first, second = (list(row.values()) for row in predict("a.parquet --keep-all").csv)
    assert first[2:9] == [
        "1.0",
        "-1.50",
        "2020-01-02",
        "007",
        '["a", null]',
        '{"ok": true}',
        "/w==",
    ]
    assert second[:6] == [TEXTS[1], "", "-Infinity", "", "", "'=a"]


def test_times_keep_their_nanoseconds_at_any_depth():
    kinds = {"when": pa.timestamp("ns"), "hour": pa.time64("ns"), "took": pa.duration("ns")}
    times = {name: pa.array([1001], kind) for name, kind in kinds.items()}
    inner = pa.ListArray.from_arrays([0, 1], pa.table(times).to_struct_array().chunk(0))
    expected = {"when": "1970-01-01 00:00:00.000001001", "hour": "00:00:00.000001001"}
    expected["took"] = "1001"
    assert json.loads(written_as("jsonl", **times, inner=inner)) == expected | {"inner": [expected]}


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "csv"])
def test_only_takes_rows_of_any_type(predict, ending):
    texts = [TEXTS[1], TEXTS[0], TEXTS[0], TEXTS[1]]
    kinds = pl.Series(list("abca"), dtype=pl.Categorical)
    frame = pl.DataFrame({"text": texts, "meta": [{"tags": [t]} for t in "wxyz"], "kind": kinds})
    frame.write_ipc("a.arrow")  # with string views
    assert predict(f"a.arrow --keep-all --only food -o out.{ending}").status == 0
    read = {"parquet": pl.read_parquet, "jsonl": pl.read_ndjson, "csv": pl.read_csv}[ending]
    written = read(f"out.{ending}")
    assert written.select("text", "kind").rows() == [(TEXTS[0], "b"), (TEXTS[0], "c")]
    assert written["meta"][1] in ({"tags": ["y"]}, '{"tags": ["y"]}')


def test_kept_fields_keep_their_order(predict):
    write_records("a.jsonl", [{"id": 1, "text": "soup", "day": 2}])
    assert list(predict("a.jsonl --keep-all -o -").csv[0])[:3] == ["id", "text", "day"]


def test_fields_that_change_along_the_way(predict):
    parts = [
        {"a": None, "b": 1, "c": 1, "d": {"x": 1}, "e": {}},
        {"a": "one", "b": 1.5, "c": "one", "d": {"y": "two"}},
        {"late": True},
    ]
    for number, part in enumerate(parts):
        write_records(f"{number}.jsonl", [{"text": "soup", **part}] * 2)
    assert predict("0.jsonl 1.jsonl 2.jsonl --keep-all -o out.parquet").status == 0
    written = {name: cells[::2] for name, cells in pq.read_table("out.parquet").to_pydict().items()}
    assert [written[name] for name in ("a", "b", "c", "d", "e", "late")] == [
        [None, "one", None],
        [1, 1.5, None],
        ["1", '"one"', None],
        [{"x": 1, "y": None}, {"x": None, "y": "two"}, None],
        ["{}", None, None],
        [None, None, True],
    ]
    assert "'late' first appears" in predict("0.jsonl 2.jsonl --keep-all -o out.csv").err
    assert not Path("out.csv").exists()


def written_as(kind, **columns):
    batch = Answered({name: pa.array(cells) for name, cells in columns.items()}, {})
    return "".join(line for lines in text_lines([batch], kind) for line in lines.to_pylist())


@given(st.lists(st.tuples(st.text('a1.-=@ ",\t\r\n\\\0é') | st.text(), st.floats()), min_size=1))
def test_any_cell_comes_back(rows):
    texts, numbers = map(list, zip(*rows, strict=True))
    lines = written_as("jsonl", text=texts, number=numbers).splitlines()
    assert repr([tuple(json.loads(line).values()) for line in lines]) == repr(rows)
    for kind, delimiter in (("csv", ","), ("tsv", "\t")):
        file = io.StringIO(written_as(kind, text=texts, number=numbers), newline="")
        _, *cells = csv.reader(file, delimiter=delimiter)
        assert repr([float(number) for _, number in cells]) == repr(numbers)
        for (cell, _), text in zip(cells, texts, strict=True):
            assert cell in (text, f"'{text}")
            if cell.lstrip().startswith(tuple("=+-@")):
                float(cell)


def test_the_formula_check_takes_linear_time(predict, write):
    """In quadratic time, this cell takes hours."""
    text = "-" + "1" * 2_000_000 + "x"
    write("a.csv", text=[text, "-1e3"])
    _, long, number = predict("a.csv --with-text").out.splitlines()
    assert long.endswith(f",'{text}")
    assert number.endswith(",-1e3")


def test_bad_lines_are_set_aside_and_counted(predict):
    Path("a.jsonl").write_text('{"text": "soup"}\n{"text": cut\n{"text": "coach"}\n')
    assert "line 2" in predict("a.jsonl").err
    result = predict("a.jsonl --bad-lines bad")
    assert [row["row"] for row in result.csv] == ["1", "3"]
    assert "bad lines set aside: 1" in result.err
    assert Path("bad").read_text() == '{"text": cut\n'


@pytest.mark.parametrize(
    "line",
    [
        "predict model in -o in/test.csv",
        "predict model in --bad-lines in/test.csv",
        "predict model data.csv in -o link",
        "train in -o in/test.csv",
        "train in -o m --report in/test.csv",
        "evaluate model in --report in/test.csv",
        "vectorize in -o in/test.csv",
        "vectorize in --save-vectorizer in/test.csv",
        "embed in -o in/test.csv",
    ],
)
def test_no_command_overwrites_a_file_of_its_input_folder(fastbow, predict, line):
    data = Path("data.csv").read_bytes()
    Path("in").mkdir()
    for name in ("train", "test"):
        Path("in", f"{name}.csv").write_bytes(data)
    Path("link").symlink_to("in/test.csv")
    result = fastbow(line)
    assert (result.status, Path("in/test.csv").read_bytes()) == (1, data)
    assert "would overwrite" in result.err


def test_missing_columns_of_the_model_are_an_error(fastbow, write):
    texts, labels = sample()
    write("a.csv", subject=texts, body=["hello there"] * len(texts), label=labels)
    fastbow("train a.csv -o m --text subject --text body")
    write("new.csv", body=TEXTS)
    result = fastbow("predict m new.csv")
    assert (result.status, result.out) == (1, "")
    assert "subject" in result.err
    assert fastbow("predict m new.csv --text body").csv[0]["label"] == "food"
    assert fastbow("predict m", stdin=TEXTS[0]).csv[0]["label"] == "food"


def die_once_while_writing(marker):
    from fastbow._bulk import writers

    write = writers.write_lines

    def write_and_die(lines, to):
        write(lines, to)
        if not os.path.exists(marker):
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)

    writers.write_lines = write_and_die


def test_a_cluster_equals_one_process_though_a_worker_is_lost(predict, tmp_path):
    for day in (2, 10):
        Path(f"in/day={day}").mkdir(parents=True)
        write_records(f"in/day={day}/a.jsonl", [{"id": day, "text": text} for text in TEXTS])
        with open(f"in/day={day}/a.jsonl", "a") as file:
            file.write(f"cut {day}\n")
    Path("in/day=2/0.jsonl").touch()
    line = "in --keep id --keep day --top 2 --batch-size 2"
    alone = predict(f"{line} --json --bad-lines alone.bad")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        client.run(die_once_while_writing, str(tmp_path / "killed"))
        shared = predict(
            f"{line} --bad-lines bad -o out.jsonl --scheduler", client.scheduler.address
        )
    assert shared.status == 0, shared.err
    assert "".join(path.read_text() for path in sorted(Path("out.jsonl").iterdir())) == alone.out
    assert [row["day"] for row in records_in(alone)] == ["2"] * 3 + ["10"] * 3
    assert Path("bad").read_text() == Path("alone.bad").read_text() == "cut 2\ncut 10\n"
    assert "Read 6 rows; text from 'text'; bad lines set aside: 2" in shared.err
    assert sorted(os.listdir("out.jsonl")) == ["part-00001.jsonl", "part-00002.jsonl"]
    assert Path("killed").exists()
    assert list(Path().glob(".*")) == []
