"""The arguments of Keras's `TextVectorization`: their checks, and the vectorizer they describe."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fastbow import Vectorizer
from fastbow._engine import widths_of
from fastbow._support.limits import one_of
from fastbow.keras._interop import is_tf
from fastbow.keras.layer import presplit
from fastbow.keras.layer.callables import SPLITTERS, STANDARDIZERS, Splitter
from fastbow.keras.layer.tensors import BAG_MODES

_MODE_ALIASES = {"binary": "multi_hot", "tf-idf": "tf_idf"}


@dataclass
class Arguments:
    max_tokens: int | None
    standardize: Any
    split: Any
    ngrams: Any
    output_mode: str
    output_sequence_length: int | None
    pad_to_max_tokens: bool
    sparse: bool
    ragged: bool
    encoding: str

    def checked(self) -> "Arguments":
        """Refuse what Keras refuses. The vectorizer checks the arguments that it shares."""
        mode = _MODE_ALIASES.get(self.output_mode, self.output_mode)
        one_of("output_mode", mode, ("int", "one_hot", *BAG_MODES))
        if not callable(self.standardize):
            one_of("standardize", self.standardize, (*STANDARDIZERS, None))
        if not callable(self.split):
            one_of("split", self.split, (*SPLITTERS, None))
        problems = {
            "`sparse` and `ragged` need the TensorFlow backend. For sparse input on this one, "
            "see `fastbow.keras.batches`.": (self.sparse or self.ragged)
            and keras.backend.backend() != "tensorflow",
            '`sparse` does not go with output_mode="int".': self.sparse and mode == "int",
            '`ragged` needs output_mode="int".': self.ragged and mode != "int",
            "`output_sequence_length` must not be set if `output_mode` is not 'int'.": mode != "int"
            and self.output_sequence_length is not None,
            "`pad_to_max_tokens` needs `max_tokens`.": self.pad_to_max_tokens
            and self.max_tokens is None,
            "`max_tokens` must be greater than 1.": self.max_tokens is not None
            and self.max_tokens <= 1,
        }
        for message, found in problems.items():
            if found:
                raise ValueError(message)
        ngrams = tuple(self.ngrams) if isinstance(self.ngrams, list) else self.ngrams
        checked = replace(self, output_mode=mode, ngrams=ngrams)
        checked.vectorizer()
        return checked

    def __post_init__(self) -> None:
        widths = widths_of(self.ngrams)
        self.splitter = Splitter(self.standardize, self.split, self.encoding, widths)

    @property
    def hidden_ids(self) -> int:
        """One-hot rows are made from ids, which have a padding id before Keras's first column."""
        return int(self.output_mode == "one_hot")

    @property
    def has_ragged_ids(self) -> bool:
        if self.output_mode == "one_hot":
            return keras.backend.backend() == "tensorflow" and not self.sparse
        return self.ragged

    def vectorizer(self, vocabulary: Any = None, idf_weights: Any = None, **extra: Any) -> Any:
        if idf_weights is not None and self.output_mode != "tf_idf":
            raise ValueError('`idf_weights` needs output_mode="tf_idf".')
        if vocabulary is not None:
            if idf_weights is None and self.output_mode == "tf_idf":
                raise ValueError('With output_mode="tf_idf", a vocabulary needs `idf_weights`.')
            vocabulary = _terms(vocabulary)
        mode = "int" if self.hidden_ids else self.output_mode
        # For words that are already split, `presplit` joins, cuts and pads.
        shaping: dict[str, Any] = {"ragged": mode == "int"}
        if self.splitter.in_kernels:
            shaping = {
                "ngrams": self.ngrams,
                "output_sequence_length": self.output_sequence_length,
                "ragged": self.has_ragged_ids,
            }
        return Vectorizer(
            tokenizer=self.splitter.tokenizer(),
            max_tokens=self.max_tokens and self.max_tokens + self.hidden_ids,
            output_mode=mode,
            oov=True,
            vocabulary=vocabulary,
            idf_weights=None if idf_weights is None else np.asarray(idf_weights),
            **shaping,
            **extra,
        )

    def transform(self, vectorizer: Vectorizer, *arrays: Any) -> Any:
        """The engine's result for the arrays of a `Flat`."""
        documents = self.splitter.for_engine(*arrays)
        if self.splitter.in_kernels or self.output_mode in BAG_MODES:
            return vectorizer.transform(documents)
        ids = presplit.ids(vectorizer, documents, self.output_sequence_length)
        return ids if self.has_ragged_ids else ids.to_padded(self.output_sequence_length)


def _terms(vocabulary: Any) -> list[Any]:
    if isinstance(vocabulary, str | os.PathLike):
        if not os.path.isfile(vocabulary):
            raise ValueError(f"The vocabulary file {vocabulary} does not exist.")
        # Only LF ends a line: a term may hold what `splitlines` takes for a break.
        content = Path(vocabulary).read_bytes().decode("utf-8-sig", "surrogateescape")
        lines = content.replace("\r\n", "\n").rstrip("\n")
        terms = lines.split("\n") if lines else []
    elif isinstance(vocabulary, set | frozenset | dict):
        raise TypeError("A vocabulary is a list of terms in the order of their ids, or a path.")
    else:
        terms = list(vocabulary.numpy() if is_tf(vocabulary, "Tensor") else vocabulary)
    if not terms:
        raise ValueError("Cannot set an empty vocabulary.")
    return terms
