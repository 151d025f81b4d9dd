"""Nanoseconds a word for each stage of `transform`, on one thread, beside a plain copy.

python -m benches.stages [PARQUET]
"""

import sys
import time
from collections import Counter
from unittest import mock

import numpy as np

from benches import corpora
from fastbow import Vectorizer

STAGES = {
    "conversion": ["_input.documents.locate_strings", "_input.documents.encode_strings"],
    "standardize": ["_tokenize.splitter.copy_bytes_as_keras"],
    "split": ["_tokenize.splitter.split_words"],
    "lookup": ["kernels.lookup.find_ngrams", "_encode.columns.ids_to_columns"],
    "emit": ["_encode.encoder.emit_rows"],
    "allocate and join": ["_encode.joining.Output.append"],
}


def fastest(function):
    times = []
    for _ in range(9):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def profile(vectorizer, texts):
    spent = Counter()

    def timed(stage, function):
        def call(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            spent[stage] += time.perf_counter() - start
            return result

        return call

    for stage, targets in STAGES.items():
        for target in targets:
            patch = mock.patch(f"fastbow.{target}")
            patch.new = timed(stage, getattr(patch.getter(), patch.attribute))
            patch.start()
    start = time.perf_counter()
    vectorizer.transform(texts)
    total = time.perf_counter() - start
    mock.patch.stopall()
    return {**spent, "Python between kernels": total - spent.total(), "total": total}


def main(texts):
    columns = []
    for ngrams in (1, 2):
        options = {"tokenizer": "keras", "ngrams": ngrams, "output_mode": "multi_hot"}
        one = Vectorizer(max_tokens=20_000, threads=1, **options).fit(texts)
        two = Vectorizer(vocabulary=one.get_vocabulary(), threads=2, **options)
        stages = min((profile(one, texts) for _ in range(9)), key=lambda spent: spent["total"])
        both = fastest(lambda two=two: two.transform(texts))
        columns.append(
            {**stages, "two threads": both, "of which hand-off": both - stages["total"] / 2}
        )
    words = one.statistics(texts).words
    print("| Stage, ns a word | Unigrams | Bigrams |\n| --- | --- | --- |")
    for stage in columns[0]:
        print(f"| {stage} |", *(f"{column[stage] / words * 1e9:.2f} |" for column in columns))
    content = np.frombuffer("".join(texts).encode(), np.uint8)
    print(f"| copying the text to new memory | {fastest(content.copy) / words * 1e9:.2f} | |")


if __name__ == "__main__":
    main(corpora.load(*sys.argv[1:]).texts)
