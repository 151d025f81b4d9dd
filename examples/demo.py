"""From 25,000 raw film reviews to a trained classifier.

The reviews are those of Maas, Daly, Pham, Huang, Ng and Potts (ACL 2011).
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
from sklearn.model_selection import train_test_split

from fastbow import Vectorizer
from fastbow.keras import batches, dense_head

# Run as a script, this file sees only its own folder.
sys.path.insert(0, str(Path(__file__).parents[1]))
from benches.corpora import movie_reviews

SEED = 0


@contextmanager
def stage(name):
    start = time.perf_counter()
    yield
    print(f"{name:<44}{time.perf_counter() - start:6.2f} s")


def split(texts, labels, share):
    """`(texts, labels)` of a large part, and of a small one with the same mix of labels."""
    parts = train_test_split(texts, labels, test_size=share, stratify=labels, random_state=SEED)
    return parts[0::2], parts[1::2]


def main():
    with stage("Read and split the reviews"):
        rest, (test_texts, test_labels) = split(*movie_reviews(), 0.2)
        (texts, labels), validation = split(*rest, 0.1)

    with stage("Compile the kernels, or load them"):
        Vectorizer(ngrams=2, max_tokens=9, output_mode="multi_hot").fit_transform(texts[:9])

    vectorizer = Vectorizer(ngrams=2, max_tokens=20_000, output_mode="multi_hot")
    with stage(f"Fit the vocabulary on {len(texts):,} reviews"):
        vectorizer.fit(texts)
    with stage("Vectorize them once, to see the size"):
        features = vectorizer.transform(texts)

    with stage("Train, vectorizing again in each epoch"):
        model = dense_head(vectorizer.num_features, 2, units=64, dropout=0.5, seed=SEED)
        stopping = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
        history = model.fit(
            batches(vectorizer, texts, labels, shuffle=True, seed=SEED),
            validation_data=batches(vectorizer, *validation, batch_size=500),
            epochs=20,
            callbacks=[stopping],
            verbose=0,
        )
    with stage(f"Predict {len(test_texts):,} held-out reviews"):
        scores = model.predict(batches(vectorizer, test_texts, batch_size=500), verbose=0)

    accuracy = np.mean(scores.argmax(axis=1) == test_labels)
    majority = np.mean(np.bincount(labels).argmax() == test_labels)
    sparse_size = features.data.nbytes + features.indices.nbytes + features.indptr.nbytes
    dense_size = np.prod(features.shape) * features.dtype.itemsize
    print(f"\nEpochs: {len(history.epoch)}, of which number {stopping.best_epoch + 1} was kept")
    print(f"Features: {sparse_size / 1e6:,.0f} MB sparse, against {dense_size / 1e6:,.0f} MB dense")
    print(f"Held-out accuracy: {accuracy:.1%}, against {majority:.1%} for the majority class")


if __name__ == "__main__":
    main()
