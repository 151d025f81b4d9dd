"""Keras's `standardize` and `split`: what the kernels can do, and the callables ahead of them."""

import importlib.util
from typing import Any, NamedTuple

import keras
import numpy as np

from fastbow import Tokenizer
from fastbow._engine import as_arrow, located, standardized_as_keras
from fastbow.keras._interop import in_graph, is_tf, to_array, without_last_axis
from fastbow.keras.layer import presplit
from fastbow.keras.layer.flat import Flat

STANDARDIZERS = ("lower_and_strip_punctuation", "lower", "strip_punctuation")
SPLITTERS = {"whitespace": "words", "character": "characters"}


class Splitter(NamedTuple):
    standardize: Any
    split: Any
    encoding: str
    widths: tuple[int, ...]

    @property
    def in_kernels(self) -> bool:
        return isinstance(self.split, str)

    def tokenizer(self) -> Tokenizer:
        if not self.in_kernels:
            return Tokenizer(rule="keras", split="tokenized")
        return Tokenizer(
            rule="keras",
            split=SPLITTERS[self.split],
            lowercase=self._does("lower"),
            punctuation=not self._does("strip_punctuation"),
        )

    def documents(self, inputs: Any) -> Flat:
        """Run the user's callables, in the graph if there is one."""
        if callable(self.standardize):
            inputs = self.standardize(self._as_argument(inputs, on_every_backend=False))
        if self.split is None:
            return Flat.of_words(inputs)
        if self.in_kernels:
            return Flat.of_texts(inputs)
        if in_graph(inputs):
            return Flat.of_words(self.split(self.standardized_in_graph(without_last_axis(inputs))))
        texts = without_last_axis(np.asarray(to_array(inputs), dtype=object))
        standardized = self._standardized(texts.ravel()).to_numpy(zero_copy_only=False)
        texts = standardized.reshape(texts.shape)
        return Flat.of_words(self.split(self._as_argument(texts, on_every_backend=True)))

    def for_engine(self, strings: Any, row_splits: Any = None, sizes: Any = None) -> Any:
        """The arrays of a `Flat`, as the vectorizer reads them."""
        if row_splits is None:
            return strings
        strings = as_arrow(strings) if sizes is None else presplit.cut(strings, sizes)
        strings = self._standardized(strings) if self.split is None else strings
        return presplit.terms(strings, row_splits, self.widths)

    def standardized_in_graph(self, strings: Any) -> Any:
        import tensorflow as tf

        if self._does("lower"):
            strings = tf.strings.lower(strings)
        if self._does("strip_punctuation"):
            strings = tf.strings.regex_replace(strings, "[[:punct:]]+", "")
        return strings

    def _does(self, step: str) -> bool:
        return isinstance(self.standardize, str) and step in self.standardize

    def _standardized(self, strings: Any) -> Any:
        """For strings that the kernels will not split, and so will take as they are."""
        steps = self._does("lower"), self._does("strip_punctuation")
        return standardized_as_keras(located(strings), *steps).to_arrow()

    def _as_argument(self, inputs: Any, *, on_every_backend: bool) -> Any:
        """As in Keras, a tensor or a NumPy array of `str`. Without TensorFlow, always the array."""
        if in_graph(inputs):
            return inputs
        wants_tensor = on_every_backend or keras.backend.backend() == "tensorflow"
        if wants_tensor and (is_tf(inputs, "Tensor") or is_tf(inputs, "RaggedTensor")):
            return inputs
        strings = np.asarray(to_array(inputs), dtype=object)
        texts = as_arrow(strings.ravel()).to_numpy(zero_copy_only=False)
        if wants_tensor and importlib.util.find_spec("tensorflow"):
            import tensorflow as tf

            return tf.constant(texts.reshape(strings.shape), tf.string)
        decoded = [text.decode(self.encoding) for text in texts]
        return np.array(decoded, dtype=str).reshape(strings.shape)
