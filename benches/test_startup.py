"""A new process imports, loads and transforms; with the compile cache warm, and empty."""

import os
import subprocess
import sys

import pytest

from fastbow import Vectorizer

LOAD = "import sys, fastbow; fastbow.Vectorizer.load(sys.argv[1]).transform(['a good film'])"
FIT = """
import fastbow
fastbow.Vectorizer(ngrams=2, max_tokens=9, output_mode="tf_idf").fit_transform(["a café"] * 999)
"""


@pytest.mark.parametrize("cache", ["warm", "empty"])
@pytest.mark.parametrize("work", ["load and transform", "fit and transform"])
def test_new_process(race, corpus, work, cache, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "vectorizer"
    Vectorizer(ngrams=2, max_tokens=20_000).fit(corpus.texts).save(path)

    def start(_):
        folder = (
            {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))} if cache == "empty" else {}
        )
        code = LOAD if work.startswith("load") else FIT
        subprocess.run([sys.executable, "-c", code, path], env=os.environ | folder, check=True)

    race(
        f"new process, {work}",
        f"fastbow, {cache} cache",
        start,
        [],
        rounds=5 if cache == "warm" else 1,
    )
