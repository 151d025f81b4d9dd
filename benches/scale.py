"""Large and awkward input: time and peak memory, each case in its own process. Linux only.

python -m benches.scale [--corpus PARQUET] [--only limit tenfold awkward dask]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benches import corpora, peak
from fastbow import Vectorizer
from fastbow.vectorizer import engine_of

OPTIONS = {"ngrams": 2, "max_tokens": 20_000, "progress": False}


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def growing(texts, size):
    """Batches of text whose vocabulary keeps growing.

    In each pass over the texts, a tenth of the words are replaced by others from the corpus, which
    makes new bigrams, and one in 300 by a word never seen before.
    """
    rng = np.random.default_rng(0)
    chunks = [
        pc.split_pattern(pa.array(texts[n : n + 2000]), " ") for n in range(0, len(texts), 2000)
    ]
    while True:
        for chunk in chunks:
            words = chunk.flatten()
            new = pa.array(rng.integers(10**9, size=len(words) // 300)).cast(pa.string())
            picks = np.arange(len(words))
            picks[rng.integers(len(words), size=len(words) // 10)] = rng.integers(
                len(words), size=len(words) // 10
            )
            picks[rng.integers(len(words), size=len(new))] = len(words) + np.arange(len(new))
            mixed = pa.ListArray.from_arrays(
                chunk.offsets, pa.concat_arrays([words, new]).take(picks)
            )
            yield (batch := pc.binary_join(mixed, " "))
            if (size := size - batch.nbytes) <= 0:
                return


def write(path, batches):
    with pa.ipc.new_stream(path, pa.schema({"text": pa.string()})) as file:
        for batch in batches:
            file.write(pa.record_batch({"text": batch}))


def read(path):
    return (batch["text"] for batch in pa.ipc.open_stream(pa.OSFile(path)))


def fit_stream(path, memory_limit):
    seconds, vectorizer = timed(Vectorizer(**OPTIONS, memory_limit=memory_limit).fit, read(path))
    return seconds, peak.resident("VmHWM"), vectorizer.get_vocabulary()


def stream_peak(path, batches):
    stream = (batch for _, batch in zip(range(batches), read(path), strict=False))
    rows = sum(m.shape[0] for m in Vectorizer(ngrams=2, hash_bins=2**20).transform_batches(stream))
    return rows, peak.resident("VmHWM")


def limit(texts, folder):
    path = str(folder / "texts.arrow")
    write(path, growing(texts, 2 * 10**9))
    results = {size: peak.in_new_process(fit_stream, path, size) for size in (None, "500MB")}
    assert results[None][2] == results["500MB"][2]
    for size, (seconds, memory, _) in results.items():
        print(f"fit 2 GB, memory_limit={size}: {seconds:.1f} s, peak {memory / 1e6:,.0f} MB")
    for batches in (25, 250):
        rows, memory = peak.in_new_process(stream_peak, path, batches)
        print(f"transform_batches, {rows:,} texts: peak {memory / 1e6:,.0f} MB")


def tenfold(texts, folder):
    size = corpora.size_of(texts)
    for factor in (1, 10):
        many = [text for batch in growing(texts, factor * size) for text in batch.to_pylist()]
        vectorizer, size_now = Vectorizer(**OPTIONS), corpora.size_of(many)
        for method in (vectorizer.fit, vectorizer.transform):
            seconds = min(timed(method, many)[0] for _ in range(3))
            print(f"{method.__name__}, {factor}×: {seconds / size_now * 1e9:.2f} ns a byte")


def awkward(texts, folder):
    prose = " ".join(texts)
    cases = {
        "a 200 MB document": lambda n: [
            (prose * (200_000_000 // len(prose) + 1))[: 20_000_000 * n]
        ],
        "a 50 MB word, twice": lambda n: ["x" * 5_000_000 * n] * 2,
        "10 million empty documents": lambda n: [""] * 1_000_000 * n,
        "3 million words with equal ends": lambda n: [
            f"{'a' * 16}{i}{'z' * 16}" for i in range(300_000 * n)
        ],
        "3 million distinct trigrams": lambda n: [
            " ".join(map(str, range(i * 100, i * 100 + 102))) for i in range(3000 * n)
        ],
    }
    for name, make in cases.items():
        vectorizer = Vectorizer(**{**OPTIONS, "ngrams": 3})
        vectorizer.fit_transform(make(1))
        tenth, whole = (timed(vectorizer.fit_transform, make(tenths))[0] for tenths in (1, 10))
        print(f"{name}: {whole:.2f} s, {whole / tenth:.1f}× the time of a tenth of it")


def dask(texts, folder):
    from distributed import Client

    import fastbow.dask

    batches = list(growing(texts, 4 * 10**8))
    paths = [str(folder / f"{part}.parquet") for part in range(4)]
    for part, path in enumerate(paths):
        pq.write_table(pa.table({"text": pa.chunked_array(batches[part::4])}), path)
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        fastbow.dask.fit(Vectorizer(hash_bins=9, output_mode="tf_idf"), paths, client=client)
        fitting, vectorizer = timed(
            lambda: fastbow.dask.fit(Vectorizer(**OPTIONS), paths, client=client)
        )
        writing, _ = timed(
            lambda: fastbow.dask.write_shards(vectorizer, paths, folder / "out", client=client)
        )
    assert vectorizer.get_vocabulary() == Vectorizer(**OPTIONS).fit(batches).get_vocabulary()
    counts = engine_of(Vectorizer(**OPTIONS, threads=1)).count(batches[::4])
    shuffled = 4 * sum(part.nbytes for part in counts.parts())
    print(f"Dask, 400 MB on 2 cores: fit {fitting:.1f} s, shards {writing:.1f} s")
    print(f"counts shuffled: {shuffled / 1e6:,.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (limit, tenfold, awkward, dask)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](corpora.load(arguments.corpus).texts, Path(scratch))
