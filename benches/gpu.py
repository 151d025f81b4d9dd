"""Sparse batches into `dense_head`, against dense batches into stock `Dense`, on any device.

    KERAS_BACKEND=jax python -m benches.gpu [--corpus FILE.parquet] [--batch-size 1024]

It needs no TensorFlow. Both sides vectorize with fastbow while they train, so only the form of the
batches differs. Each side has its own process, because a device's peak memory cannot be reset.
"""

import argparse
import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import jax
import keras
import numpy as np

from benches import corpora
from fastbow import Vectorizer
from fastbow.keras import batches, dense_head


class DenseBatches(keras.utils.PyDataset):
    def __init__(self, vectorizer, texts, labels, batch_size):
        super().__init__()
        self.vectorizer, self.texts, self.labels, self.size = vectorizer, texts, labels, batch_size

    def __len__(self):
        return math.ceil(len(self.texts) / self.size)

    def __getitem__(self, index):
        rows = slice(index * self.size, (index + 1) * self.size)
        return self.vectorizer.transform(self.texts[rows]).toarray(), self.labels[rows]


def stock_copy(head, width):
    """The head's model and weights in stock layers, with stock Adam."""
    layers = [
        (keras.layers.Dense if layer.weights else type(layer)).from_config(layer.get_config())
        for layer in head.layers
    ]
    model = keras.Sequential([keras.Input((width,)), *layers])
    model.set_weights(head.get_weights())
    model.compile("adam", head.loss, metrics=["accuracy"])
    return model


def seconds_an_epoch(model, data, epochs=3):
    times = []
    for _ in range(epochs):
        start = time.perf_counter()
        model.fit(data, shuffle=False, verbose=0)
        times.append(time.perf_counter() - start)
    return np.median(times)


def seconds_without_input(model, data):
    """An epoch's steps on one batch that is already on the device: the time with no waiting."""
    batch = jax.device_put(data[0])
    return np.median(
        [seconds_an_epoch(model, (batch for _ in range(len(data))), epochs=1) for _ in range(3)]
    )


def measure(side, options):
    corpus = corpora.load(options.corpus)
    order = np.random.default_rng(0).permutation(len(corpus.texts))
    texts = [corpus.texts[row] for row in order]
    classes, labels = np.unique(np.array(corpus.labels)[order], return_inverse=True)
    vectorizer = Vectorizer(ngrams=2, max_tokens=options.features, output_mode="multi_hot")
    width = vectorizer.fit(texts).num_features

    model = dense_head(width, len(classes), units=options.units, seed=0)
    if side == "sparse":
        data = batches(vectorizer, texts, labels, batch_size=options.batch_size)
    else:
        model = stock_copy(model, width)
        data = DenseBatches(vectorizer, texts, labels, options.batch_size)
    loss = model.evaluate(data, steps=2, verbose=0)[0]
    seconds_an_epoch(model, data, epochs=1)  # Compiles.
    seconds = seconds_an_epoch(model, data)
    device = jax.local_devices()[0]
    peak = (device.memory_stats() or {}).get("peak_bytes_in_use")
    sent = sum(array.nbytes for batch in data for array in jax.tree.leaves(batch))
    waiting = max(0, 1 - seconds_without_input(model, data) / seconds)
    return loss, (
        f"| {side} | {device.device_kind} | {len(texts) / seconds:,.0f} | {sent / 1e6:,.0f} MB "
        f"| {f'{peak / 1e6:,.0f} MB' if peak else 'not reported'} | {waiting:.0%} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus", metavar="PARQUET", help="has the columns text and label")
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--features", type=int, default=20_000)
    parser.add_argument("--units", type=int, default=64)
    options = parser.parse_args()
    if keras.backend.backend() != "jax":
        parser.error("set KERAS_BACKEND=jax")

    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        losses, rows = zip(*pool.map(measure, ["sparse", "dense"], [options] * 2), strict=True)
    # A GPU's dense products round to fewer bits by default.
    np.testing.assert_allclose(*losses, rtol=1e-3, err_msg="The two models differ.")
    print("| Batches | Device | Documents a second | Sent an epoch | Device memory | Waiting |")
    print("|---" * 6 + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
