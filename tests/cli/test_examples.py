import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def output_of(monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out

    return run


def percentages(pattern, output):
    return list(map(float, re.findall(rf"{pattern} +([\d.]+)%", output)))


def test_encodings_by_hand(output_of):
    output = output_of("encodings_by_hand.py")
    assert output.count("1.39") == 2  # In the matrix, and worked out by hand.


def test_genres(output_of):
    with_layer, in_one_call = percentages(":", output_of("genres.py"))
    assert min(with_layer, in_one_call) > 90


def test_sentiment(output_of):
    linear, recurrent = percentages("Accuracy", output_of("sentiment.py"))
    assert recurrent > 90 > linear
