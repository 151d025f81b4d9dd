import html.parser
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fastbow import TextClassifier
from fastbow.classify import _scorer
from fastbow.cli import flags
from tests.classify.samples import multi_label_sample, sample

COMMAND = [sys.executable, "-m", "fastbow"]


def test_train_evaluate_explain(fastbow, write):
    trained = fastbow("train data.csv -o model --json").json
    assert (trained["training"]["rows"], trained["test"]["rows"]) == (150, 30)
    assert trained["test"]["accuracy"] > 0.7
    evaluated = fastbow("evaluate model data.csv")
    assert "150 of the 150 evaluated texts are also among the training texts" in evaluated.err
    assert "Majority baseline" in evaluated.out
    write("new.csv", text=["soup and bread", "the coach", "a goal"], label=["food"] * 2 + ["sport"])
    [mistake] = fastbow("evaluate model new.csv --json").json["mistakes"]
    assert (mistake["row"], mistake["text"], mistake["predicted"]) == (3, "the coach", "sport")
    assert fastbow("explain model --json", "soup for the coach at dinner").json["label"] == "food"
    assert "soup" in fastbow("explain model --label sport", stdin="soup").out


def test_duplicates_groups_and_times_decide_the_test_rows(fastbow, write):
    texts, labels = sample(100, 2)
    write("twice.csv", text=texts + [text.upper() for text in texts], label=labels * 2)
    assert fastbow("train twice.csv -o m --json").json["test"]["seen_in_training"] == 0
    days = [f"{2000 + row}-01-01" for row in range(100)]
    flipped = labels[:80] + labels[80:][::-1]
    write("a.csv", text=texts, label=flipped, who=[row // 25 for row in range(100)], day=days)
    assert fastbow("train a.csv -o m --json --group who").json["test"]["rows"] == 25
    latest = fastbow("train a.csv -o m --json --time day").json["test"]
    assert (latest["rows"], latest["accuracy"]) == (20, 0)


def test_the_datas_own_split_is_kept(fastbow, write):
    texts, labels = sample(100)
    splits = ["train"] * 60 + ["val"] * 25 + ["test"] * 15
    write("a.csv", text=texts, label=["", *labels[1:]], split=splits)
    result = fastbow("train a.csv -o m --json")
    assert "no label: 1. The first is 2" in result.err
    training = result.json["training"]
    assert (training["rows"], training["validation_rows"], result.json["test"]["rows"]) == (
        59,
        25,
        15,
    )
    assert fastbow("evaluate m a.csv --json").json["rows"] == 15
    assert (
        fastbow("train a.csv -o m --json --no-split --test-size 0").json["training"]["rows"] == 99
    )


def test_a_model_remembers_its_columns(fastbow, write):
    texts, labels = multi_label_sample()
    write("a.csv", title=texts, body=["bad kor"] * 300, topics=map(";".join, labels))
    fastbow("train a.csv -o m --text title --text body --label topics --label-separator ;")
    assert fastbow("evaluate m a.csv --json").json["accuracy"] > 0.9
    assert fastbow("predict m a.csv").csv[0]["label"] == "|".join(labels[0])
    assert json.loads(fastbow("predict m --json", stdin=texts[0]).out)["label"] == labels[0]


def test_columns_that_train_chose_are_kept_and_needed(fastbow, write):
    texts, labels = sample()
    write("a.csv", review=texts, label=labels)
    fastbow("train a.csv -o m")
    write("b.csv", text=["bad kor mis"] * 150, review=texts, label=labels)
    assert fastbow("evaluate m b.csv --json").json["accuracy"] == 1
    assert fastbow("train a.csv -o m --test b.csv --json").json["test"]["accuracy"] == 1
    for command in ("evaluate", "predict"):
        result = fastbow(f"{command} m data.csv")
        assert (result.status, "'review'" in result.err) == (1, True)
        assert fastbow(f"{command} m data.csv --text text").status == 0


def test_the_saved_model_knows_the_newest_class_but_no_test_row_of_the_users(fastbow, write):
    texts, labels = map(
        list, zip(*sorted(zip(*sample(), strict=True), key=lambda r: r[1]), strict=True)
    )
    write("a.csv", text=texts[:120], label=labels[:120], day=range(120))
    result = fastbow("train a.csv -o m --time day")
    assert "trained on all 120 rows" in result.err
    assert "travel" in TextClassifier.load("m").classes_
    write("b.csv", text=texts, label=labels, split=["train"] * 100 + ["test"] * 50)
    fastbow("train b.csv -o m")
    assert "travel" not in TextClassifier.load("m").classes_


def test_a_file_past_the_memory_limit(fastbow, write):
    texts, labels = sample(3000)
    write("a.csv", text=[f"{text} " * 10 for text in texts], label=[None, *labels[1:]])
    found = fastbow("train a.csv -o m --memory-limit 16MB --threads 1 --json").json
    assert (found["training"]["rows"], found["test"]["accuracy"]) == (2999, 1)


def test_numbers_match_across_formats(fastbow, write):
    texts, _ = sample(60, 2)
    pd.DataFrame({"text": texts, "label": [0, 1] * 30}).to_parquet("a.parquet")
    write("a.csv", text=texts, label=[0, 1] * 30)
    fastbow("train a.parquet -o m")
    assert fastbow("evaluate m a.csv --json").json["accuracy"] == 1


def test_predict_keeps_a_row_for_each_row(fastbow):
    fastbow("train data.csv -o model")
    lines = "soup, bread\n\nthe coach, the team\n"
    rows = fastbow("predict model --batch-size 2 --probabilities", stdin=lines).csv
    assert [row["row"] for row in rows] == ["1", "2", "3"]
    expected = TextClassifier.load("model").predict_proba(lines.splitlines())
    assert [float(row["p(food)"]) for row in rows] == pytest.approx(expected[:, 0], abs=1e-6)
    assert (rows[0]["label"], rows[2]["label"]) == ("food", "sport")
    assert fastbow("predict model data.csv -o out.csv").status == 0
    assert len(pd.read_csv("out.csv")) == 150


def test_users_text_stays_text(fastbow, write):
    names = {"food": "=1+1", "sport": "<script>alert(1)</script>", "travel": "\x1b[2J[bold]-1"}
    texts, labels = sample(noise=0.3)
    texts = [f"@<img src=x onerror=alert(1)>\x1b]0;{{{{7*7}}}}\a {text}" for text in texts]
    write("a.csv", text=texts, label=map(names.get, labels))
    printed = "".join(
        result.out + result.err
        for result in (fastbow("train a.csv -o m --report r.html"), fastbow("inspect a.csv"))
    )
    assert "\x1b" not in printed
    assert r"\x1b[2J[bold]-1" in printed

    tags, words = [], []
    page = html.parser.HTMLParser()
    page.handle_starttag, page.handle_data = lambda *tag: tags.append(tag), words.append
    page.feed(Path("r.html").read_text(encoding="utf-8"))
    assert names["sport"] in words
    assert "script" not in dict(tags)
    assert {dict(attributes)["src"][:5] for tag, attributes in tags if tag == "img"} == {"data:"}

    rows = fastbow("predict m a.csv --with-text").csv
    assert "'=1+1" in {row["label"] for row in rows}
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train nowhere.csv -o m", "No such file"),
        ("train data.csv -o data.csv", "would overwrite"),
        ("train data.csv -o no/m", "does not exist"),
        ("train data.csv -o m --label genre", "The columns are 'text', 'label'"),
        ("train data.csv -o m --label label --time label", "time of row 2"),
        ("train data.csv -o m --format lines", "no labels"),
        ("train data.csv -o m --test-size 2", "between 0 and 1"),
        ("train data.csv -o m --test-size 0 --report r.html", "needs test rows"),
        ("predict data.csv data.csv", "not a fastbow classifier"),
        ("vectorize data.csv --memory-limit lots", "lots"),
        ("embed data.csv", "Say what you want"),
    ],
)
def test_user_errors_are_one_line(fastbow, line, message):
    result = fastbow(line)
    assert (result.status, result.out) == (1, "")
    [error] = [line for line in result.err.splitlines() if not line.startswith("note: ")]
    assert message in error
    assert os.listdir() == ["data.csv"]


def test_predict_streams_and_ctrl_c_keeps_the_earlier_output(fastbow):
    fastbow("train data.csv -o model")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*COMMAND, "predict", "model", "--format", "lines", "--batch-size", "1", "--json"]
    with subprocess.Popen(command, text=True, **pipes) as process:
        print("soup and bread", file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["label"] == "food"

    Path("out").write_text("earlier")

    def default_interrupt():  # A background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        [*command, "-o", "out"], text=True, preexec_fn=default_interrupt, **pipes
    ) as process:
        print("zzz", file=process.stdin, flush=True)
        assert "unknown" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "Interrupted.\n")
    assert Path("out").read_text() == "earlier"
    assert sorted(os.listdir()) == ["data.csv", "model", "out"]


def test_keras_model_trains_with_no_log_noise(fastbow, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    line = "train data.csv -o m --model conv --epochs 2 --embeddings cbow --report r.html"
    result = subprocess.run([*COMMAND, *line.split()], capture_output=True, text=True, check=True)
    greeting = "absl::InitializeLog|oneDNN|cudart_stub"  # which no log level hides
    noise = [line for line in result.stderr.splitlines() if not re.search(greeting, line)]
    assert [line for line in noise if not line.startswith(("note: ", "Read "))] == []
    for heading in ("Training curves", "Words cut off", "Embeddings cover"):
        assert heading in Path("r.html").read_text(encoding="utf-8")


def test_help_needs_no_library_and_commands_name_their_extra(fastbow):
    def without(modules, *line):
        program = (
            f"import sys; sys.modules.update(dict.fromkeys({modules}));"
            "from fastbow.cli import main; sys.exit(main())"
        )
        return subprocess.run(
            [sys.executable, "-c", program, *line], capture_output=True, text=True
        )

    assert "vectorize" in without(["numpy", "rich", "tqdm"], "--help").stdout
    for line in (["train", "data.csv", "-o", "m"], ["embed", "data.csv", "-o", "v"]):
        assert 'pip install ".[' in without(["gensim", "rich"], *line).stderr
    assert tuple(_scorer.MODELS) == flags.learning.MODELS
