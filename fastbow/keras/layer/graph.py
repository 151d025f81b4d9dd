"""The layer inside a TensorFlow graph: a callback to the kernels, or a twin of plain operations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fastbow import Vectorizer
from fastbow._engine import encode
from fastbow.keras._keras_internals import is_exporting_to_onnx
from fastbow.keras._tf_internals import forbid_saving, in_save_context
from fastbow.keras.layer.arguments import Arguments
from fastbow.keras.layer.tensors import BAG_MODES, Format

# Even an empty callback costs as much as the twin does on this many bytes of single words.
_CALLBACK_BYTES = 2**15
_UNSAVEABLE = (
    "This function was traced with fastbow's TextVectorization as a Python callback, which a "
    "SavedModel cannot hold. Use `model.export`, or save a `tf.function` that has an "
    "`input_signature`, or convert the layer with `to_keras()`."
)
_NOT_FOR_ONNX = (
    "ONNX cannot hold fastbow's TextVectorization, which would be a Python callback there. Export "
    "the model that comes after the layer (for a head, `head.to_keras()`), and feed it the "
    "layer's output. For Keras's own layer in its place, see `layer.to_keras()`."
)


class Twin:
    """The layer's work in TensorFlow operations, of which it needs far fewer than Keras does."""

    def __init__(self, arguments: Arguments, vectorizer: Vectorizer) -> None:
        self._splitter, self._idf = arguments.splitter, vectorizer.idf_weights
        terms = list(map(encode, vectorizer.get_vocabulary()))
        ids = np.arange(len(terms))
        if arguments.output_mode in BAG_MODES:  # An empty term is not counted.
            terms, ids = [*terms, b""], np.append(ids, -1)
        terms_a_word = len(self._splitter.widths) * (4 if arguments.split == "character" else 1)
        with tf.init_scope(), tf.device("CPU:0"):
            pairs = tf.lookup.KeyValueTensorInitializer(tf.constant(terms), ids.astype(np.int64))
            self.table = tf.lookup.StaticHashTable(pairs, terms.index(b"[UNK]"))
            # A table, as a distribution strategy would take charge of a variable.
            self._limit = tf.lookup.experimental.MutableHashTable(
                tf.int32, tf.int32, _CALLBACK_BYTES // terms_a_word**2, checkpoint=False
            )

    def is_quicker(self, texts: Any) -> Any:
        return tf.reduce_sum(tf.strings.length(texts)) <= self._limit.lookup(0)

    def retire(self) -> None:
        """The layer has a new vocabulary, which graphs traced so far reach by their callback."""
        with tf.init_scope():
            self._limit.insert(0, -1)

    def parts(self, arrays: Any, form: Format) -> list[Any]:
        """The tensors that `Format.parts` describes, for the arrays of a `Flat`."""
        terms, splits = self._words(*arrays)
        if self._splitter.widths != (1,):
            terms, splits = tf.raw_ops.StringNGrams(
                data=terms,
                data_splits=splits,
                ngram_widths=self._splitter.widths,
                separator=" ",
                left_pad="",
                right_pad="",
                pad_width=0,
                preserve_short_sequences=False,
            )
        ids = tf.RaggedTensor.from_row_splits(self.table.lookup(terms), splits, validate=False)
        if form.mode in BAG_MODES:
            if not self._splitter.in_kernels:
                ids = tf.ragged.boolean_mask(ids, ids >= 0)
            return self._bags(ids, form)
        if not form.ragged:
            return [ids.to_tensor(shape=[None, form.length])]
        ids = ids if form.length is None else ids[:, : form.length]
        return [ids.values, ids.row_splits]

    def _words(self, strings: Any, splits: Any = None) -> tuple[Any, Any]:
        splitter = self._splitter
        if not callable(splitter.split):
            strings = splitter.standardized_in_graph(strings)
        if splits is not None:
            return strings, tf.cast(splits, tf.int64)
        if splitter.split == "character":
            splits, points = tf.raw_ops.UnicodeDecode(input=strings, input_encoding="UTF-8")
            each = tf.range(splits[-1] + 1)
            return tf.raw_ops.UnicodeEncode(
                input_values=points, input_splits=each, output_encoding="UTF-8"
            ), splits
        places, words, shape = tf.raw_ops.StringSplitV2(input=strings, sep="")
        return words, tf.searchsorted(places[:, 0], tf.range(shape[0] + 1), out_type=tf.int64)

    def _bags(self, ids: Any, form: Format) -> list[Any]:
        counting = {
            "values": ids.values,
            "weights": tf.zeros([0]),
            "binary_output": form.mode == "multi_hot",
        }
        idf, width = self._idf, form.width or 0
        idf = None if idf is None else np.pad(idf, (0, width - len(idf)))
        if not form.sparse:
            size = np.int64(width)
            bags = tf.raw_ops.RaggedBincount(splits=ids.row_splits, size=size, **counting)
            return [bags if idf is None else bags * idf]
        # One more row, which is empty: this operation refuses a batch of none.
        splits = tf.concat([ids.row_splits, ids.row_splits[-1:]], 0)
        indices, values, shape = tf.raw_ops.RaggedCountSparseOutput(
            splits=splits, minlength=form.width, **counting
        )
        values = values if idf is None else values * tf.gather(idf, indices[:, 1])
        return [indices, values, shape - [1, 0]]


def parts_in_graph(
    look_up: Callable[..., Any], twin: Twin | None, arrays: Any, form: Format
) -> list[Any]:
    """`look_up(*arrays)` by the quicker way. There is no twin before there is a vocabulary."""
    if is_exporting_to_onnx():
        raise ValueError(_NOT_FOR_ONNX)
    types, shapes = zip(*form.parts, strict=True)

    def call_back() -> list[Any]:
        return tf.numpy_function(look_up, list(arrays), list(types))

    with tf.device("CPU:0"):
        # Once a graph has split the words, handing them over costs more than the kernels save.
        if twin and (len(arrays) > 1 or in_save_context()):
            parts = twin.parts(arrays, form)
        elif twin:
            forbid_saving(_UNSAVEABLE)
            parts = tf.cond(twin.is_quicker(arrays[0]), lambda: twin.parts(arrays, form), call_back)
        else:
            forbid_saving(_UNSAVEABLE)
            parts = call_back()
    parts = tf.nest.flatten(parts)  # `cond` unwraps a list of one.
    for part, shape in zip(parts, shapes, strict=True):
        part.set_shape(shape)
    return parts
