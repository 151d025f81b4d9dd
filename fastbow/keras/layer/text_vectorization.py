"""A drop-in for `keras.layers.TextVectorization`."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, NamedTuple

import keras
import numpy as np
from scipy.sparse import csr_array

from fastbow import Vectorizer
from fastbow._engine import Documents, reserved_tokens
from fastbow._support.threads import ForkSafeLock
from fastbow.keras._interop import holds_texts, in_graph, to_array
from fastbow.keras._keras_internals import TextLayer, was_given_vocabulary
from fastbow.keras.layer import adapting, stock, tensors
from fastbow.keras.layer.arguments import Arguments

if TYPE_CHECKING:
    from fastbow.keras.layer.graph import Twin


@keras.saving.register_keras_serializable(package="fastbow")
class TextVectorization(TextLayer):
    """`keras.layers.TextVectorization` on fastbow's kernels: the same arguments and results.

    1. Callables given as `standardize` or `split` run first, in the graph if there is one.
    2. A `Vectorizer` does the rest. A graph calls back to it once for each large batch.
    3. A twin of TensorFlow operations takes a graph's small batches, and all of a SavedModel's.

    docs/keras.md lists the differences from Keras.
    """

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: Any = "lower_and_strip_punctuation",
        split: Any = "whitespace",
        ngrams: Any = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Any = None,
        idf_weights: Any = None,
        sparse: bool = False,
        ragged: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        has_input_vocabulary = kwargs.pop("has_input_vocabulary", vocabulary is not None)
        kwargs.pop("vocabulary_size", None)
        super().__init__(has_input_vocabulary, name=name, **kwargs)
        self._arguments = Arguments(
            max_tokens=max_tokens,
            standardize=standardize,
            split=split,
            ngrams=ngrams,
            output_mode=output_mode,
            output_sequence_length=output_sequence_length,
            pad_to_max_tokens=pad_to_max_tokens,
            sparse=sparse,
            ragged=ragged,
            encoding=encoding,
        ).checked()
        self._vectorizer: Vectorizer | None = None
        self._counter: Vectorizer | None = None  # Between `update_state` and `finalize_state`.
        self._twin: Twin | None = None
        self._state_lock = ForkSafeLock()
        if vocabulary is not None:
            self.set_vocabulary(vocabulary, idf_weights)
        elif idf_weights is not None:
            raise ValueError("`idf_weights` needs a `vocabulary`.")

    # Learning and setting the vocabulary

    def adapt(self, data: Any, batch_size: int | None = None, steps: int | None = None) -> None:
        """Learn the vocabulary from a container of texts, or from up to `steps` of a stream.

        A stream is a `tf.data.Dataset` or any iterable. It yields texts, batches of texts, or
        tuples that start with either. As in Keras, `batch_size` has no effect.
        """
        self._check_adaptable()
        self.reset_state()
        is_stream = not (holds_texts(data) or isinstance(data, list | tuple))
        vectorizer = self._arguments.vectorizer(progress=not is_stream)
        if is_stream:
            texts: Any = map(self._for_engine, adapting.batches_of_texts(data, steps))
        elif isinstance(data, str | bytes) or hasattr(data, "columns"):
            texts = data  # The vectorizer explains these mistakes.
        else:
            data = to_array(data)
            if self._arguments.split is None and np.ndim(data) == 1:
                data = np.asarray(data)[:, None]
            texts = self._for_engine(data)
        self._use(vectorizer.fit(texts))

    def update_state(self, data: Any) -> None:
        self._check_adaptable()
        with self._state_lock:
            counter = self._counter = self._counter or self._arguments.vectorizer()
        counter.partial_fit(self._for_engine(data))

    def finalize_state(self) -> None:
        if self._counter is not None:
            # A vectorizer of the chosen terms alone, so that the counts of the rest can go.
            terms = self._counter.get_vocabulary()
            self._use(self._arguments.vectorizer(terms, self._counter.idf_weights))
        self.reset_state()

    def reset_state(self) -> None:
        self._counter = None

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Use these terms, or those of a file with one on each line, in this order."""
        self._use(self._arguments.vectorizer(vocabulary, idf_weights))

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[str]:
        terms = self._terms()[0 if include_special_tokens else len(self._reserved()) :]
        encoding, errors = self._arguments.encoding, "surrogateescape"
        return [term.encode(errors=errors).decode(encoding, errors) for term in terms]

    def vocabulary_size(self) -> int:
        if self._vectorizer is None:
            return len(self._reserved())
        return self._vectorizer.num_features - self._arguments.hidden_ids

    def _reserved(self) -> list[str]:
        return reserved_tokens(self._arguments.output_mode)

    def _terms(self) -> list[str]:
        if self._vectorizer is None:
            return self._reserved()
        return self._vectorizer.get_vocabulary()[self._arguments.hidden_ids :]

    def _check_adaptable(self) -> None:
        if was_given_vocabulary(self):
            raise ValueError(f"Cannot adapt layer '{self.name}', which was given a `vocabulary`.")

    def _use(self, vectorizer: Vectorizer) -> None:
        arguments, width = self._arguments, self._format().width
        new_width = vectorizer.num_features - arguments.hidden_ids
        if width not in (None, new_width) and not arguments.pad_to_max_tokens:
            raise RuntimeError(
                f"The output of layer '{self.name}' is {width} wide and cannot become {new_width} "
                "wide. Make a new layer, or set `pad_to_max_tokens=True`."
            )
        with self._state_lock:
            if self._twin is not None:
                self._twin.retire()
            self._vectorizer, self._twin = vectorizer, None

    # Calling

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        # Keras walks through a list item by item, several times over.
        if isinstance(inputs, list | tuple | str | bytes):
            inputs = to_array(inputs)
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs: Any) -> Any:
        form = self._format()
        if self._arguments.split is None:
            form = form._replace(one_term=self._has_one_term(getattr(inputs, "shape", (None,))))
        if form.mode != "int" and form.width is None:
            self._fitted()
        documents = self._arguments.splitter.documents(inputs)

        def look_up(*arrays: Any) -> tuple[np.ndarray, ...]:
            return tensors.to_parts(self._transform(*arrays), form)

        if in_graph(documents.arrays[0]):
            from fastbow.keras.layer.graph import parts_in_graph

            twin = None if self._vectorizer is None else self._graph_twin()
            parts = parts_in_graph(look_up, twin, documents.arrays, form)
        elif keras.backend.backend() == "tensorflow":
            parts = list(look_up(*documents.arrays))
        else:
            return tensors.to_backend(self._transform(*documents.arrays), documents, form)
        return tensors.to_tensorflow(parts, documents, form)

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        form, shape = self._format(), tuple(input_shape)
        if self._arguments.split is None or len(shape) > 1:
            shape = shape[:-1]
        if form.mode not in tensors.BAG_MODES and not self._has_one_term(input_shape):
            shape = (*shape, None if form.ragged else form.length)
        return shape if form.mode == "int" else (*shape, form.width)

    def _has_one_term(self, input_shape: Any) -> bool:
        """Keras gives no axis of terms to an unsplit scalar, nor to a column made one-hot."""
        arguments = self._arguments
        if arguments.split is not None or arguments.splitter.widths.count(1) != 1:
            return False
        is_column = len(input_shape) > 1 and input_shape[-1] == 1
        if arguments.output_mode == "one_hot" and is_column:
            return True
        return len(input_shape) == 0 and arguments.output_sequence_length is None

    def compute_output_spec(self, inputs: Any) -> keras.KerasTensor:
        form = self._format()
        return keras.KerasTensor(
            self.compute_output_shape(inputs.shape),
            form.dtype,
            sparse=form.sparse,
            ragged=form.ragged and self._arguments.split is not None,
        )

    def _format(self) -> tensors.Format:
        arguments, width = self._arguments, None
        if arguments.output_mode != "int":
            if arguments.pad_to_max_tokens:
                width = arguments.max_tokens
            elif self._vectorizer is not None:
                width = self.vocabulary_size()
        return tensors.Format(
            arguments.output_mode,
            width,
            arguments.output_sequence_length,
            arguments.sparse,
            arguments.has_ragged_ids,
        )

    def _fitted(self) -> Vectorizer:
        if self._vectorizer is None:
            raise RuntimeError(
                f"Layer '{self.name}' has no vocabulary. Call `adapt` or `set_vocabulary` first."
            )
        return self._vectorizer

    def _for_engine(self, data: Any) -> Any:
        splitter = self._arguments.splitter
        return splitter.for_engine(*splitter.documents(data).arrays)

    def _transform(self, *arrays: Any) -> Any:
        return self._arguments.transform(self._fitted(), *arrays)

    # Saving and converting

    def get_config(self) -> dict[str, Any]:
        """The vocabulary is part of the config, where JSON keeps every term exactly."""
        idf = None if self._vectorizer is None else self._vectorizer.idf_weights
        return {
            **keras.layers.Layer.get_config(self),
            **{field.name: getattr(self._arguments, field.name) for field in fields(Arguments)},
            "vocabulary": None if self._vectorizer is None else self._terms(),
            "idf_weights": None if idf is None else idf.tolist(),
            "vocabulary_size": self.vocabulary_size(),
            "has_input_vocabulary": was_given_vocabulary(self),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TextVectorization":
        if isinstance(config.get("vocabulary"), str):
            raise ValueError("A saved layer holds its terms, and may not name a file to read.")
        return cls(
            **{
                key: keras.saving.deserialize_keras_object(value)
                if isinstance(value, dict) and key != "dtype"
                else value
                for key, value in config.items()
            }
        )

    @classmethod
    def from_keras(cls, layer: keras.layers.TextVectorization) -> "TextVectorization":
        """A layer with the settings, vocabulary and idf of one of Keras's."""
        return cls(**stock.config_of(layer))

    def to_keras(self) -> keras.layers.TextVectorization:
        """Keras's own layer with these settings, vocabulary and idf."""
        return stock.from_config(self.get_config())

    def _graph_twin(self) -> "Twin":
        from fastbow.keras.layer.graph import Twin

        with self._state_lock:
            if self._twin is None:
                self._twin = Twin(self._arguments, self._fitted())
            return self._twin

    def _lookup_tables(self) -> dict[str, Any]:
        return {} if self._vectorizer is None else {"table": self._graph_twin().table}


class LayerBags(NamedTuple):
    """A layer with today's vocabulary, giving sparse matrices as a `Vectorizer` does."""

    arguments: Arguments
    vectorizer: Vectorizer
    width: int | None

    @classmethod
    def of(cls, layer: TextVectorization) -> "LayerBags":
        return cls(layer._arguments, layer._fitted(), layer._format().width)

    def transform(self, texts: Documents) -> Any:
        splitter, arrays = self.arguments.splitter, [texts]
        if callable(splitter.standardize) or not splitter.in_kernels:
            column = np.array(texts.read_all(), object)[:, None]
            arrays = list(splitter.documents(column).arrays)
        bags = self.arguments.transform(self.vectorizer, *arrays)
        if isinstance(bags, csr_array):
            bags.resize(texts.rows, self.width)
        return bags
