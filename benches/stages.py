"""Nanoseconds a word for each stage of `transform`, on one thread.

    python -m benches.stages [PARQUET]

A step's time is what it adds to a run of the steps before it.
"""

import functools
import sys
import time

import numpy as np

from benches import corpora
from fastbow import Vectorizer
from fastbow._support.workspace import Program, borrow_workspace
from fastbow._tokenize.splitter import splitting_steps
from fastbow.kernels.emit import NO_COUNTS, emit_rows
from fastbow.vectorizer import engine_of

STEPS = ["standardize", "split", "look up", "ids to columns", "emit"]
ROUNDS = 15


def fastest(functions):
    """The least time of each, with rounds taken in turn, so that all meet the same noise."""
    times = np.empty((ROUNDS, len(functions)))
    for round_, index in np.ndindex(times.shape):
        start = time.perf_counter()
        result = functions[index]()
        times[round_, index] = time.perf_counter() - start
        del result
    return times.min(axis=0)


def profile(texts, ngrams):
    options = {"tokenizer": "keras", "ngrams": ngrams, "output_mode": "multi_hot"}
    one = Vectorizer(max_tokens=20_000, threads=1, **options).fit(texts)
    two = Vectorizer(vocabulary=one.get_vocabulary(), threads=2, **options)
    engine = engine_of(one)
    scanner, columns = engine.scanner, engine._learned.encoder(engine.scanner).columns
    emitting = emit_rows(scanner.widths, columns.size, columns.oov, False, NO_COUNTS)
    steps = [*splitting_steps(engine.settings.tokenizer), *columns.steps, emitting]
    jobs = list(scanner.blocks(texts))

    def run(count):
        with borrow_workspace() as workspace:
            for job in jobs:
                workspace.run(Program(steps[:count]), job.spans, None, scanner.block_bytes)

    locating, *so_far, whole, both = fastest(
        [
            lambda: sum(job.rows for job in scanner.blocks(texts)),
            *(functools.partial(run, count + 1) for count in range(len(steps))),
            lambda: one.transform(texts),
            lambda: two.transform(texts),
        ]
    )
    return {
        "locate and encode": locating,
        **dict(zip(STEPS, np.diff(so_far, prepend=0), strict=True)),
        "allocate and join": whole - so_far[-1] - locating,
        "total": whole,
        "total on two threads": both,
    }


def main(texts):
    words = Vectorizer(tokenizer="keras", hash_bins=1).statistics(texts).words
    columns = [profile(texts, ngrams) for ngrams in (1, 2)]
    print("| Stage, ns a word | Unigrams | Bigrams |\n| --- | --- | --- |")
    for stage in columns[0]:
        print(f"| {stage} |", *(f"{column[stage] / words * 1e9:.2f} |" for column in columns))


if __name__ == "__main__":
    main(corpora.load(*sys.argv[1:]).texts)
