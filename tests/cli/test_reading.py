"""The reading flags, through the commands."""

import io
import json
import sys
from pathlib import Path

from fastbow.cli import main
from tests.classify.samples import sample
from tests.corpus.samples import LABELS, TEXTS, lines


def test_a_command_says_what_it_read(fastbow, write):
    write("a.csv", title=TEXTS, body=TEXTS, topic=LABELS, author="ab" * 6)
    said = fastbow("inspect a.csv").err
    assert "a.csv: Read 12 rows; text from 'body'; label from 'topic'; classes (3): 'pests'" in said
    assert "Left out the text in 'title'" in said
    assert fastbow("vectorize a.csv").err.count("Read 12 rows") == 1


def test_a_repeated_label_flag_takes_every_column(fastbow, write):
    write("a.csv", text=TEXTS, rude=[0, 1] * 6, late=[1, 1, 0] * 4)
    assert "classes (2): 'late', 'rude'" in fastbow("inspect a.csv --label rude --label late").err


def test_several_inputs_and_a_file_of_labels(fastbow):
    Path("texts").write_text(lines(TEXTS))
    Path("labels").write_text(lines(LABELS))
    assert "Read 12 rows; classes (3)" in fastbow("inspect texts --label-file labels").err
    assert fastbow("vectorize texts texts --json").json["rows"] == 24


def test_bad_lines_go_to_their_own_file(fastbow):
    Path("a.jsonl").write_text('{"text": "a"}\n{"text": \n{"text": "b"}\n')
    assert "line 2 is not valid JSON" in fastbow("vectorize a.jsonl").err
    assert "bad lines set aside: 1" in fastbow("vectorize a.jsonl --bad-lines bad").err
    assert Path("bad").read_text() == '{"text":\n'
    assert "would overwrite" in fastbow("inspect a.jsonl --bad-lines a.jsonl").err


def test_piped_text_is_not_read_in_the_code_page(fastbow, write, monkeypatch, capsys):
    texts, labels = sample()
    texts = [
        f"{text} {'снег' if x == labels[0] else 'дождь'}"
        for text, x in zip(texts, labels, strict=True)
    ]
    write("a.csv", text=texts, label=labels)
    fastbow("train a.csv -o model")
    piped = io.BufferedReader(io.BytesIO("снег".encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped, encoding="cp1252", errors="replace"))
    assert main(["explain", "model", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == fastbow("explain model снег --json").json
