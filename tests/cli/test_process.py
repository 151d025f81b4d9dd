"""The command as a process: signals, standard error and pipes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "fastbow"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft(fastbow, number):
    Path("out.npz").write_text("earlier")
    line = "vectorize - --format lines --hash-bins 8 -o out.npz"
    with subprocess.Popen(
        [*COMMAND, *line.split()],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"more than a pipe holds\n" * 20_000)  # so it is at work
        process.stdin.flush()
        process.send_signal(number)
        # The pipe is closed too: Python handles no signal between the steps of a buffered read.
        assert process.communicate()[1].endswith(b"Interrupted.\n")
        assert process.returncode == 128 + number
    assert sorted(os.listdir()) == ["data.csv", "out.npz"]
    assert Path("out.npz").read_text() == "earlier"


def test_what_native_code_says_is_seen(monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    program = (
        "import os, fastbow.cli.vectorize as command; from fastbow.cli import run_as_process;"
        "command.run = lambda _: os.write(2, b'last words') and os._exit(9); run_as_process()"
    )
    done = subprocess.run([sys.executable, "-c", program, "vectorize", "-"], capture_output=True)
    assert (done.returncode, done.stderr) == (9, b"last words")


def test_predict_does_not_wait_for_pandas(fastbow):
    fastbow("train data.csv -o model --test-size 0")
    line = "predict model data.csv --keep-all --json"
    timed = [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()]
    done = subprocess.run(timed, capture_output=True, text=True)
    assert done.stdout == fastbow(line).out != ""
    assert "pyarrow.lib" in done.stderr
    assert "pandas.core" not in done.stderr


def test_a_pipe_is_utf8_whatever_the_code_page(fastbow, write, monkeypatch):
    write("a.csv", text=["żółć café", "tea time"] * 9, label=["ż", "t"] * 9)
    assert fastbow("train a.csv -o model --test-size 0").status == 0
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = subprocess.run(
        [*COMMAND, "explain", "model", "--json"], input="żółć".encode(), capture_output=True
    )
    assert [term for term, _ in json.loads(done.stdout)["terms"]][:1] == ["żółć"]


@pytest.mark.parametrize(("flag", "keras"), [("", None), ("--no-keras", False)])
def test_warm_up(fastbow, monkeypatch, flag, keras):
    calls = []
    monkeypatch.setattr("fastbow.cli.warm_up.warm_up", lambda **options: calls.append(options))
    assert list(fastbow(f"warm-up --json {flag}").json) == ["seconds"]
    assert calls == [{"keras": keras}]
