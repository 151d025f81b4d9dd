"""Whole programs, start to exit: what the layer alone gains, and what the head adds."""

import functools
import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

TEXTS = 25_000


@pytest.mark.parametrize("program", ["bigrams", "tf-idf", "embedding"])
def test_script(race, corpus, program, tmp_path):
    if corpus.labels is None:
        pytest.skip("the corpus has no labels")
    rows = random.Random(0).sample(range(len(corpus.texts)), min(len(corpus.texts), TEXTS))
    table = pa.table({"text": corpus.texts, "label": corpus.labels}).take(rows)
    pyarrow.parquet.write_table(table, path := tmp_path / "texts.parquet")

    def run(who, _):
        command = [sys.executable, "-m", "benches.keras_scripts", program, who, path]
        environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
        done = subprocess.run(
            command, capture_output=True, check=True, env=environment, cwd=Path(__file__).parents[1]
        )
        return float(done.stdout.split()[-1])

    names = {"fastbow, the layer alone": "layer", "Keras": "Keras"}
    if program != "embedding":
        names["fastbow, with the head"] = "head"
    sides = {name: functools.partial(run, who) for name, who in names.items()}
    accuracy = race.in_turn(f"script, {program}", sides, table["text"].to_pylist(), rounds=1)
    print(accuracy)
    assert accuracy == pytest.approx(dict.fromkeys(accuracy, accuracy["Keras"]), abs=0.02)
