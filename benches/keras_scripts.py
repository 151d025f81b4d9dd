"""Programs after the manner of Keras's text tutorials, for timing from start to exit.

python -m benches.keras_scripts PROGRAM {Keras,layer,head} FILE.parquet
"""

import sys

import keras
import numpy as np
import pyarrow.parquet
import tensorflow as tf
from keras import layers

EPOCHS, BATCH_SIZE = 3, 32


def without_breaks(texts):
    texts = tf.strings.regex_replace(tf.strings.lower(texts), "<br />", " ")
    return tf.strings.regex_replace(texts, "[[:punct:]]", "")


def dense_layers():
    return [layers.Dense(16, "relu"), layers.Dropout(0.5)]


def pooling_layers():
    return [layers.Embedding(10_000, 16), layers.GlobalAveragePooling1D(), layers.Dropout(0.2)]


PROGRAMS = {
    "bigrams": ({"max_tokens": 20_000, "ngrams": 2, "output_mode": "multi_hot"}, dense_layers),
    "tf-idf": ({"max_tokens": 20_000, "ngrams": 2, "output_mode": "tf_idf"}, dense_layers),
    "embedding": (
        {"max_tokens": 10_000, "output_sequence_length": 250, "standardize": without_breaks},
        pooling_layers,
    ),
}


def main(program, who, path):
    if who == "Keras":
        from keras.layers import TextVectorization
    else:
        from fastbow.keras import TextVectorization, batches, dense_head

    columns = pyarrow.parquet.read_table(path).to_pydict()
    texts, labels = columns["text"], np.unique(columns["label"], return_inverse=True)[1]
    cut, classes = len(texts) * 4 // 5, int(labels.max()) + 1
    parts = (texts[:cut], labels[:cut]), (texts[cut:], labels[cut:])
    options, body = PROGRAMS[program]
    keras.utils.set_random_seed(0)
    layer = TextVectorization(**options)
    layer.adapt(tf.data.Dataset.from_tensor_slices(parts[0][0]).batch(BATCH_SIZE))

    def dataset(texts, labels):
        if who == "head":
            return batches(layer, texts, labels, batch_size=BATCH_SIZE)
        rows = tf.data.Dataset.from_tensor_slices((texts, labels)).batch(BATCH_SIZE)
        rows = rows.map(lambda x, y: (layer(x), y), num_parallel_calls=tf.data.AUTOTUNE)
        return (rows.cache() if program == "embedding" else rows).prefetch(tf.data.AUTOTUNE)

    if who == "head":
        model = dense_head(layer.vocabulary_size(), classes, units=16)
    else:
        model = keras.Sequential([*body(), layers.Dense(classes, "softmax")])
        model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(dataset(*parts[0]), epochs=EPOCHS, shuffle=False, verbose=0)
    print(model.evaluate(dataset(*parts[1]), verbose=0)[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
