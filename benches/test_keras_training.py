"""`dense_head` beside the same model behind Keras's layer, on the current backend."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from fastbow import Vectorizer
from fastbow.keras import batches, dense_head

BACKEND = keras.backend.backend()
FEATURES, BINS, UNITS, BATCH_SIZE, TEXTS = 20_000, 2**20, 64, 64, 25_000
BAGS = {"tokenizer": "keras", "ngrams": 2, "output_mode": "multi_hot"}
OURS = ["fastbow", "fastbow, 2^20 bins"]
# A callback that watches each batch keeps the head on the backend, as a GPU does.
OURS += [f"{who}, on the backend" for who in OURS]
KERAS = ["Keras, dense", *["Keras, sparse", "Keras, in model"] * (BACKEND == "tensorflow")]


@pytest.fixture(scope="session")
def shuffled(corpus):
    """Texts, label numbers, and which rows are for training."""
    if corpus.labels is None:
        pytest.skip("the corpus has no labels")
    rows = np.random.default_rng(0).permutation(len(corpus.texts))
    is_training = np.arange(len(rows)) < 0.8 * len(rows)
    if corpus.splits and "test" in corpus.splits:
        is_training = np.array(corpus.splits)[rows] != "test"
    labels = np.unique(np.array(corpus.labels)[rows], return_inverse=True)[1]
    return np.array(corpus.texts, object)[rows], labels, is_training


@pytest.fixture(scope="session")
def job(shuffled):
    texts, labels = list(shuffled[0][:TEXTS]), shuffled[1][:TEXTS]
    vectorizer = Vectorizer(max_tokens=FEATURES, **BAGS).fit(texts)
    # Loads each kernel, and starts the backend, for both sides.
    for who in ("fastbow", "fastbow, 2^20 bins", "Keras, dense"):
        epoch(*set_up(who, Vectorizer(**BAGS).fit(["a"]), ["a", "b"], np.arange(2), bins=2))
    return vectorizer, texts, labels


def set_up(who, vectorizer, texts, labels, dropout=0.5, bins=BINS):
    """A compiled model, its data, and its callbacks."""
    vectorizer = Vectorizer(hash_bins=bins, **BAGS) if "bins" in who else vectorizer
    width, classes = vectorizer.num_features, int(labels.max()) + 1
    if who.startswith("fastbow"):
        head = dense_head(width, classes, units=UNITS, dropout=dropout)
        watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)
        data = batches(vectorizer, texts, labels, batch_size=BATCH_SIZE)
        return head, data, [watcher] * ("backend" in who)

    sparse = who == "Keras, sparse"
    layer = keras.layers.TextVectorization(
        ngrams=2, output_mode="multi_hot", sparse=sparse, vocabulary=vectorizer.get_vocabulary()
    )
    data = tf.data.Dataset.from_tensor_slices((texts, labels)).batch(BATCH_SIZE)
    front = [keras.Input((), dtype="string"), layer]
    if who != "Keras, in model":
        data = data.map(lambda x, y: (layer(x), y), num_parallel_calls=tf.data.AUTOTUNE)
        front = [keras.Input((width,), sparse=sparse)]
    model = keras.Sequential(
        [
            *front,
            keras.layers.Dense(UNITS, "relu"),
            keras.layers.Dropout(dropout),
            keras.layers.Dense(classes, "softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model, data.prefetch(tf.data.AUTOTUNE), []


def epoch(model, data, callbacks):
    return model.fit(data, shuffle=False, callbacks=callbacks, verbose=0).history["loss"][0]


def test_fifty_steps_give_the_same_loss(job):
    vectorizer, texts, labels = job
    first = vectorizer, texts[: 50 * BATCH_SIZE], labels[: 50 * BATCH_SIZE]
    ours, theirs = (set_up(who, *first, dropout=0) for who in ("fastbow", "Keras, dense"))
    theirs[0].set_weights(ours[0].get_weights())
    difference = abs(epoch(*ours) - epoch(*theirs))
    print(f"The losses differ by {difference:.1e}")
    assert difference < 1e-4


@pytest.fixture(scope="session")
def models(job):
    return {who: set_up(who, *job) for who in OURS + KERAS}


@pytest.mark.parametrize("which", ["first", "later"])
def test_epoch(race, job, models, which):
    """Every side is set against Keras at 20,000 features. A first epoch includes compiling."""
    sides = {who: functools.partial(trained, side) for who, side in models.items()}
    race.in_turn(f"{which} epoch, {BACKEND}", sides, job[1], rounds=1 if which == "first" else 2)


def trained(side, _):
    return epoch(*side)


def test_short_trial(race, job):
    """A new model, three epochs of 1,000 texts, and its score."""

    def trial(who, texts):
        model, data, _ = set_up(who, job[0], texts, job[2][: len(texts)])
        model.fit(data, epochs=3, shuffle=False, verbose=0)
        model.evaluate(data, verbose=0)

    sides = {who: functools.partial(trial, who) for who in ["fastbow", *KERAS]}
    race.in_turn(f"short trial, {BACKEND}", sides, job[1][:1000], rounds=2)


def embedding_bag(texts, labels):
    """An epoch of the same model in plain PyTorch, on features that are made beforehand."""
    import torch

    matrix, labels = Vectorizer(hash_bins=BINS, **BAGS).transform(texts), torch.tensor(labels)
    columns, starts = torch.tensor(matrix.indices), torch.tensor(matrix.indptr)
    bag = torch.nn.EmbeddingBag(BINS, UNITS, mode="sum", sparse=True)
    torch.nn.init.xavier_uniform_(bag.weight)
    last = torch.nn.Linear(UNITS, int(labels.max()) + 1)
    rest = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Dropout(0.5), last)
    optimizers = torch.optim.SparseAdam(bag.parameters()), torch.optim.Adam(rest.parameters())

    def run(_):
        for first in range(0, len(texts), BATCH_SIZE):
            splits = starts[first : first + BATCH_SIZE + 1]
            logits = rest(bag(columns[splits[0] : splits[-1]], splits[:-1] - splits[0]))
            torch.nn.functional.cross_entropy(logits, labels[first : first + BATCH_SIZE]).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    return run


def test_beside_embedding_bag(race, job):
    pytest.importorskip("torch")
    who = "fastbow, 2^20 bins"
    sides = {who: functools.partial(trained, set_up(who, *job))}
    sides["EmbeddingBag, SparseAdam"] = embedding_bag(*job[1:])
    race.in_turn(f"epoch at 2^20 bins, {BACKEND}", sides, job[1], rounds=2)


def test_lazy_accuracy(shuffled):
    """Test accuracy after each epoch at 2^20 bins, for about 1,000 steps. Run it with -s."""
    texts, labels, is_training = shuffled
    vectorizer = Vectorizer(hash_bins=BINS, ngrams=2, output_mode="multi_hot")
    test = batches(vectorizer, texts[~is_training], labels[~is_training])
    options = {"validation_data": test, "verbose": 0}
    for name, lazy in {"LazyAdam": True, "Adam": False}.items():
        head = dense_head(BINS, int(labels.max()) + 1, lazy=lazy, seed=0)
        data = batches(vectorizer, texts[is_training], labels[is_training], shuffle=True, seed=0)
        scores = head.fit(data, epochs=max(1000 // len(data), 1), **options).history["val_accuracy"]
        print(f"\n{name}:", *(f"{score:.2%}" for score in scores))
        assert scores[-1] > np.bincount(labels).max() / len(labels)
