"""The layer inside a TensorFlow graph: a callback to the kernels, or a twin of plain operations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fastbow import Vectorizer
from fastbow._engine import encode
from fastbow.keras._keras_internals import is_exporting_to_onnx
from fastbow.keras._tf_internals import bare_variable, forbid_saving, in_save_context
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
            self._limit = bare_variable(tf.int32)
        self._set_limit(_CALLBACK_BYTES // terms_a_word**2)

    def _set_limit(self, size: int) -> None:
        with tf.init_scope(), tf.device("CPU:0"):
            tf.raw_ops.AssignVariableOp(resource=self._limit, value=tf.constant(size))

    def is_quicker(self, texts: Any) -> Any:
        limit = tf.raw_ops.ReadVariableOp(resource=self._limit, dtype=tf.int32)
        limit.set_shape(())
        return tf.reduce_sum(tf.strings.length(texts)) <= limit

    def retire(self) -> None:
        """The layer has a new vocabulary, which graphs traced so far reach by their callback."""
        self._set_limit(-1)

    def parts(self, arrays: Any, form: Format) -> list[Any]:
        """The tensors that `Format.parts` describes, for the arrays of a `Flat`."""
        splitter = self._splitter
        if (splitter.split, splitter.widths) == ("whitespace", (1,)) and not form.ragged:
            return self._of_single_words(splitter.standardized_in_graph(arrays[0]), form)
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
            splits = (
                tf.concat([ids.row_splits, ids.row_splits[-1:]], 0)
                if form.sparse
                else ids.row_splits
            )
            return self._bags(ids.values, splits, form)
        if not form.ragged:
            return [ids.to_tensor(shape=[None, form.length])]
        ids = ids if form.length is None else ids[:, : form.length]
        return [ids.values, ids.row_splits]

    def _of_single_words(self, texts: Any, form: Format) -> list[Any]:
        """Here Keras has little to do, and each operation that is saved shows."""
        places, words, shape = tf.raw_ops.StringSplitV2(input=texts, sep="")
        ids = self.table.lookup(words)
        if form.mode in BAG_MODES:
            return self._bags(ids, _row_splits(places, shape, form.sparse), form)
        shape = shape if form.length is None else tf.maximum(shape, [0, form.length])
        padded = tf.raw_ops.SparseToDense(
            sparse_indices=places,
            output_shape=shape,
            sparse_values=ids,
            default_value=np.int64(0),
            validate_indices=False,
        )
        return [padded if form.length is None else padded[:, : form.length]]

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
        return words, _row_splits(places, shape, False)

    def _bags(self, ids: Any, splits: Any, form: Format) -> list[Any]:
        """Sparse bags need one more row, an empty one: their operation refuses a batch of none."""
        counting = {
            "values": ids,
            "weights": tf.zeros([0]),
            "binary_output": form.mode == "multi_hot",
        }
        idf, width = self._idf, form.width or 0
        idf = None if idf is None else np.pad(idf, (0, width - len(idf)))
        if not form.sparse:
            size = np.int64(width)
            bags = tf.raw_ops.RaggedBincount(splits=splits, size=size, **counting)
            return [bags if idf is None else bags * idf]
        indices, values, shape = tf.raw_ops.RaggedCountSparseOutput(
            splits=splits, minlength=form.width, **counting
        )
        values = values if idf is None else values * tf.gather(idf, indices[:, 1])
        return [indices, values, shape - [1, 0]]


def _row_splits(places: Any, shape: Any, more_rows: int) -> Any:
    """Of a split's words, without `searchsorted`, which TFLite lacks."""
    size, weights = shape[0] + (1 + more_rows), np.empty(0, np.int64)
    counts = tf.raw_ops.DenseBincount(input=places[:, 0], size=size, weights=weights)
    return tf.cumsum(counts, exclusive=True)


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
