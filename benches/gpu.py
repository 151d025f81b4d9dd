"""`dense_head` beside stock `Dense` and Adam, on whichever device the backend finds.

    KERAS_BACKEND=jax python -m benches.gpu [--corpus FILE.parquet] [--batch-size 64 1024]

It runs on JAX and PyTorch, with no TensorFlow. So stock Keras also gets its features from fastbow,
as dense batches that four threads make. It runs only at 20,000 terms: at 2^20 bins a dense batch of
64 texts is 268 MB. "Waiting" is the share of an epoch that goes when every batch is on the device.
"""

import argparse
import math
import time

import keras
import numpy as np

from benches import corpora
from fastbow import Vectorizer
from fastbow.keras import batches, dense_head


class Batches(keras.utils.PyDataset):
    def __init__(self, count, make, **options):
        super().__init__(**options)
        self.count, self.make = count, make

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def dense_batches(vectorizer, texts, labels, size):
    def make(index):
        rows = slice(index * size, (index + 1) * size)
        return vectorizer.transform(texts[rows]).toarray(), labels[rows]

    return Batches(math.ceil(len(texts) / size), make, workers=4)


def on_device(data):
    kept = [keras.tree.map_structure(keras.ops.convert_to_tensor, batch) for batch in data]
    return Batches(len(kept), kept.__getitem__)


def epoch_times(model, data, epochs):
    """From the end of one epoch to the end of the next, on the backend even on a CPU."""
    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    keras.Sequential.fit(model, data, epochs=epochs + 1, callbacks=clock, shuffle=False, verbose=0)
    return list(np.diff(ends))


def measure(vectorizer, texts, labels, size, options):
    """The median epoch of each side, taken in turn."""
    head = dense_head(vectorizer.num_features, int(labels.max()) + 1, seed=0)
    data = batches(vectorizer, texts, labels, batch_size=size)
    sides = {"fastbow": (head, data), "fed from the device": (head, on_device(data))}
    if vectorizer.get_params()["hash_bins"] is None:
        stock = head.to_keras()
        stock.compile("adam", head.loss, metrics=["accuracy"])
        sides["Keras"] = stock, dense_batches(vectorizer, texts, labels, size)
        losses = (
            model.test_on_batch(*each[0])[0] for model, each in (sides["Keras"], (head, data))
        )
        np.testing.assert_allclose(*losses, rtol=1e-3)  # A GPU's dense products keep fewer bits.
    times = {who: [] for who in sides}
    for _ in range(options.rounds):
        for who, side in sides.items():
            times[who] += epoch_times(*side, options.epochs)
    return {who: np.median(each) for who, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus", metavar="PARQUET", help="has the columns text and label")
    parser.add_argument("--batch-size", type=int, nargs="+", default=[64, 1024])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=2, help="timed in each round, after one more")
    options = parser.parse_args()
    if keras.backend.backend() not in ("jax", "torch"):
        parser.error("set KERAS_BACKEND to jax or torch")

    corpus = corpora.load(options.corpus)
    order = np.random.default_rng(0).permutation(len(corpus.texts))[:25_000]
    texts = [corpus.texts[row] for row in order]
    labels = np.unique(np.array(corpus.labels)[order], return_inverse=True)[1].astype(np.int32)
    print(f"{len(texts):,} texts, {keras.backend.backend()} on {keras.ops.zeros(()).device}")
    print(
        "| Batch | Width | Epoch | Keras at 20,000 | Ratio | Waiting |", "|---" * 6 + "|", sep="\n"
    )
    for size in options.batch_size:
        seconds = {}
        for columns in ({"max_tokens": 20_000}, {"hash_bins": 2**20}):
            vectorizer = Vectorizer(ngrams=2, output_mode="multi_hot", **columns).fit(texts)
            seconds |= measure(vectorizer, texts, labels, size, options)
            ours, theirs = seconds["fastbow"], seconds["Keras"]
            print(
                f"| {size:,} | {vectorizer.num_features:,} | {ours:.3f} s | {theirs:.3f} s "
                f"| {theirs / ours:.1f}× | {1 - seconds['fed from the device'] / ours:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
