"""Genres from train/validation/test folders: the usual Keras recipe with the layer swapped in.

    python examples/genres.py [FOLDER]

FOLDER holds train/, validation/ and test/, each with a subfolder of text files for each genre.
Without one, the script makes up a few lyrics.
"""

import random
import sys
import tempfile
from pathlib import Path

import keras
import tensorflow as tf

import fastbow
from fastbow.keras import TextVectorization  # in place of keras.layers.TextVectorization

WORDS = {
    "blues": "morning trouble river lonesome freight rain",
    "country": "truck porch whiskey dirt boots hometown",
    "disco": "dance floor fever lights groove tonight",
}


def make_up_lyrics(root):
    rng = random.Random(0)
    for split, songs in {"train": 100, "validation": 20, "test": 20}.items():
        for genre, words in WORDS.items():
            (folder := Path(root, split, genre)).mkdir(parents=True)
            choices = f"{words} oh baby you my heart love the in all night long".split()
            for song in range(songs):
                (folder / f"{song}.txt").write_text(" ".join(rng.choices(choices, k=30)))
    return root


with tempfile.TemporaryDirectory() as scratch:
    corpus = fastbow.read_corpus(sys.argv[1] if len(sys.argv) > 1 else make_up_lyrics(scratch))
genres = sorted(set(corpus.labels))
train, validation, test = map(corpus.part, ("train", "validation", "test"))

layer = TextVectorization(max_tokens=20_000, ngrams=2, output_mode="multi_hot")
layer.adapt(train.texts)


def dataset(part):
    rows = tf.data.Dataset.from_tensor_slices((part.texts, list(map(genres.index, part.labels))))
    return rows.shuffle(len(part), seed=0).batch(32).map(lambda text, label: (layer(text), label))


keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((layer.vocabulary_size(),)),
        keras.layers.Dense(32, "relu"),
        keras.layers.Dropout(0.5),
        keras.layers.Dense(len(genres), "softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
stop = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
model.fit(
    dataset(train),
    validation_data=dataset(validation),
    epochs=10,
    callbacks=[stop],
    shuffle=False,
    verbose=0,
)
print(f"Keras with fastbow's layer: {model.evaluate(dataset(test), verbose=0)[1]:.1%}")

# The same job in one call.
classifier = fastbow.TextClassifier()
classifier.fit(train.texts, train.labels, validation=(validation.texts, validation.labels))
print(f"TextClassifier: {classifier.score(test.texts, test.labels):.1%}")
