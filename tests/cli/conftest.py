import csv
import io
import json
import sys
from typing import NamedTuple

import pytest

from fastbow.cli import main
from tests.classify.samples import sample


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def csv(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))


@pytest.fixture
def write():
    def write(name, **columns):
        with open(name, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])

    return write


@pytest.fixture
def fastbow(tmp_path, monkeypatch, capsys, write):
    """Runs the command in a folder that holds data.csv."""
    monkeypatch.chdir(tmp_path)
    texts, labels = sample(noise=0.1)
    write("data.csv", text=texts, label=labels)

    def run(line, *more, stdin=""):
        piped = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode())))
        monkeypatch.setattr(sys, "stdin", piped)
        return Result(main([*line.split(), *more]), *capsys.readouterr())

    return run
