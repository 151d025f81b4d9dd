"""A new process imports, fits and transforms: with the compile cache warm, and empty."""

import compileall
import os
import pickle
import subprocess
import sys

import pytest

import fastbow

READ = "import pickle, sys; texts = pickle.load(open(sys.argv[1], 'rb')); ngrams = int(sys.argv[2])"
FASTBOW = """
import fastbow
options = {"ngrams": ngrams, "max_tokens": 20_000, "output_mode": "multi_hot"}
print(fastbow.Vectorizer(tokenizer="keras", **options).fit(texts).transform(texts).nnz)
"""
KERAS = """
from benches import peers
layer = peers.adapt(peers.keras_layer(ngrams=ngrams, max_tokens=20_000), texts)
print(sum(len(batch.values) for batch in peers.mapped(layer, 1024, texts)))
"""


@pytest.mark.parametrize(
    ("count", "ngrams"), [(None, 2), (None, 1), (100, 2)], ids=["bigrams", "unigrams", "few"]
)
def test_new_process(race, corpus, count, ngrams, tmp_path_factory):
    texts, path = corpus.texts[:count], tmp_path_factory.mktemp("texts") / "texts.pickle"
    path.write_bytes(pickle.dumps(texts))
    compileall.compile_dir(fastbow.__path__[0], quiet=1)  # as pip does, and did for the peer

    def start(code, **environment):
        command = [sys.executable, "-c", READ + code, path, str(ngrams)]
        return subprocess.run(command, env=os.environ | environment, capture_output=True).stdout

    sides = {
        "fastbow, empty cache": lambda _: start(
            FASTBOW, NUMBA_CACHE_DIR=str(tmp_path_factory.mktemp("cache"))
        ),
        "fastbow, warm cache": lambda _: start(FASTBOW),
        "Keras": lambda _: start(KERAS),
    }
    work = f"new process, {len(texts):,} texts, ngrams={ngrams}"
    entries = race.in_turn(work, sides, texts, rounds=2, prepare=len)
    assert len({int(output.split()[-1]) for output in entries.values()}) == 1
