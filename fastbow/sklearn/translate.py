"""From scikit-learn's parameters and documents to the engine's, where the results are the same."""

import functools
import io
import operator
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.feature_extraction.text import CountVectorizer

from fastbow._engine import (
    DEFAULT_PATTERN,
    Columns,
    Documents,
    Encoder,
    Scanner,
    Weighting,
    unwrapped,
)
from fastbow._support.limits import MAX_WIDTH
from fastbow.tokenizer import Tokenizer

FLOAT_DTYPES = (np.float64, np.float32)
WIDE_DTYPES = (*FLOAT_DTYPES, np.int64, np.int32)

_HOOKS = (
    "build_analyzer",
    "build_preprocessor",
    "build_tokenizer",
    "decode",
    "_word_ngrams",
    "_char_ngrams",
    "_char_wb_ngrams",
)
_hooks_of = operator.attrgetter(*_HOOKS)
_STOCK_HOOKS = _hooks_of(CountVectorizer)
_SPLITS = {"word": "words", "char": "characters", "char_wb": "characters_within_words"}
_ACCENTS: dict[str | None, bool | str] = {None: False, "unicode": True, "ascii": "ascii"}
_MATRIX_KINDS = {"sparray": "csr_array", "spmatrix": "csr_matrix"}
_SHORTEST_PADDED_WORD = 3
_STRING_TYPES = ("string", "large_string", "string_view", "String")
_PYTHON_STRINGS = {str, np.str_}
_REMEMBERED_SETTINGS = 16
_valid_settings: set[tuple[type, str]] = set()


def validate(estimator: Any) -> None:
    """scikit-learn's check of the parameters, which outlasts a small fit: once for each setting."""
    setting = (
        type(estimator),
        repr(list(map(vars(estimator).get, estimator._parameter_constraints))),
    )
    if setting not in _valid_settings and not sklearn.get_config()["skip_parameter_validation"]:
        estimator._validate_params()
        if len(_valid_settings) >= _REMEMBERED_SETTINGS:
            _valid_settings.clear()
        _valid_settings.add(setting)


def scanner_for(estimator: Any) -> Scanner | None:
    """None if the parameters, or a subclass's methods, need scikit-learn's own analyzer."""
    if _hooks_of(type(estimator)) != _STOCK_HOOKS or not vars(estimator).keys().isdisjoint(_HOOKS):
        return None
    in_words, stop_words = estimator.analyzer == "word", None
    if estimator.preprocessor is not None or (in_words and estimator.tokenizer is not None):
        return None
    if in_words and estimator.stop_words is not None:
        estimator.build_analyzer()  # for its errors and warnings
        stop_words = frozenset(estimator.get_stop_words())
    try:
        low, high = estimator.ngram_range
        pattern = estimator.token_pattern if in_words else DEFAULT_PATTERN
        folding = estimator.lowercase, estimator.strip_accents
        return _scanner(estimator.analyzer, low, high, *folding, pattern, stop_words)
    except (KeyError, TypeError, ValueError):
        return None


@functools.lru_cache(_REMEMBERED_SETTINGS, typed=True)
def _scanner(
    analyzer: str,
    low: int,
    high: int,
    lowercase: bool,
    strip_accents: str | None,
    pattern: str,
    stop_words: frozenset[str] | None,
) -> Scanner | None:
    # Under "char_wb", a word shorter than every width counts whole; no n-gram rule gives that.
    if not 1 <= low <= high <= MAX_WIDTH or (analyzer == "char_wb" and low > _SHORTEST_PADDED_WORD):
        return None
    tokenizer = Tokenizer(
        rule="sklearn",
        split=_SPLITS[analyzer],
        lowercase=lowercase,
        strip_accents=_ACCENTS[strip_accents],
        pattern=pattern,
        stop_words=stop_words,
    )
    return Scanner(tokenizer, tuple(range(low, high + 1)))


class Corpus(NamedTuple):
    scanner: Scanner
    blocks: list[Documents]
    rows: int

    def matrix(self, columns: Columns, weighting: Weighting, dtype: Any) -> Any:
        kind = _MATRIX_KINDS[sklearn.get_config()["sparse_interface"]]
        return Encoder(self.scanner, columns).matrix(self.blocks, self.rows, weighting, dtype, kind)


def read(estimator: Any, documents: Any) -> tuple[Corpus | None, Any]:
    """The corpus, if kernels can take it; and documents to hand to scikit-learn if not.

    Errors, empty input and lone surrogates are all left to scikit-learn.
    """
    scanner = None if isinstance(documents, str) else scanner_for(estimator)
    if scanner is None:
        return None, documents
    texts = documents if type(documents) is list else unwrapped(documents)
    if estimator.input != "content" or not _is_string_column(texts):
        texts = documents = list(documents)
        if estimator.input != "content" or not _are_strings(texts):
            texts = [estimator.decode(document) for document in documents]
            if estimator.input == "file":
                documents = (io.StringIO(text, newline="") for text in texts)
            if not _are_strings(texts):
                return None, documents
    try:
        blocks = list(scanner.blocks(texts))
    except ValueError:
        return None, documents
    return Corpus(scanner, blocks, len(texts)) if blocks else None, documents


def _is_string_column(texts: Any) -> bool:
    """Whether it is an Arrow or Polars column whose type admits only strings."""
    return str(getattr(texts, "type", None) or getattr(texts, "dtype", "")) in _STRING_TYPES


def _are_strings(items: Any) -> bool:
    return _PYTHON_STRINGS.issuperset(map(type, items))
