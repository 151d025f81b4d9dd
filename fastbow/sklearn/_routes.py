"""Which steps of scikit-learn's analyzer the kernels take over, with the same results."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.feature_extraction import text

from fastbow._engine import (
    DEFAULT_PATTERN,
    Documents,
    Encoder,
    Scanner,
    Terms,
    Weighting,
    items_of,
    locate,
    only_block,
    unwrapped,
)
from fastbow._support.limits import MAX_WIDTH
from fastbow._support.threads import thread_count
from fastbow.sklearn._sklearn_private import NGRAM_METHODS, allowed_threads
from fastbow.tokenizer import Tokenizer

_KNOWN_PARAMETERS = {
    *("input", "encoding", "decode_error", "strip_accents", "lowercase", "preprocessor"),
    *("tokenizer", "token_pattern", "stop_words", "ngram_range", "analyzer", "binary", "dtype"),
    *("max_df", "min_df", "max_features", "vocabulary", "n_features", "alternate_sign"),
    *("norm", "use_idf", "smooth_idf", "sublinear_tf"),
}
_NEWER_DEFAULTS = {
    name: repr(parameter.default)
    for stock in (text.CountVectorizer, text.TfidfVectorizer, text.HashingVectorizer)
    for name, parameter in inspect.signature(stock).parameters.items()
    if name not in _KNOWN_PARAMETERS
}
_WHOLE_ANALYZER = {"build_analyzer", "decode", *NGRAM_METHODS}
_METHODS = ("build_preprocessor", "build_tokenizer", *_WHOLE_ANALYZER)
_methods_of = operator.attrgetter(*_METHODS)
_STOCK_METHODS = _methods_of(text.CountVectorizer)

_SPLITS = {"word": "words", "char": "characters", "char_wb": "characters_within_words"}
_ACCENTS: dict[str | None, bool | str] = {None: False, "unicode": True, "ascii": "ascii"}
_MATRIX_KINDS = {"sparray": "csr_array", "spmatrix": "csr_matrix"}
_STRING_TYPES = ("string", "large_string", "string_view", "String")
_TOKENS_AT_ONCE = 2**15


class Route(NamedTuple):
    """Python runs the analyzer as far as `last_step`, and `scanner` does the rest."""

    last_step: str | None  # "preprocessor", "tokenizer" or "analyzer"
    scanner: Scanner


def newer_parameters(estimator: Any) -> list[str]:
    """The parameters of a later scikit-learn that are off their defaults."""
    given = vars(estimator)
    return [n for n, usual in _NEWER_DEFAULTS.items() if n in given and repr(given[n]) != usual]


def overridden_methods(estimator: Any) -> set[str]:
    """The steps of the analyzer that a subclass, or the object itself, has replaced."""
    methods, own = _methods_of(type(estimator)), vars(estimator).keys() & _METHODS
    if methods == _STOCK_METHODS:
        return own
    return own | {n for n, a, b in zip(_METHODS, methods, _STOCK_METHODS, strict=True) if a != b}


def routes(estimator: Any) -> Iterator[Route]:
    """The routes that the settings allow, fastest first. The texts can still close one."""
    overridden, analyzer = overridden_methods(estimator), estimator.analyzer
    try:
        low, high = estimator.ngram_range
        usual = 1 <= low <= high <= MAX_WIDTH
    except (TypeError, ValueError):
        usual = False
    reads_files_itself = estimator.input == "file" and overridden & _WHOLE_ANALYZER
    if not usual or reads_files_itself or newer_parameters(estimator):
        return
    if isinstance(analyzer, str) and analyzer in _SPLITS and not overridden & _WHOLE_ANALYZER:
        pattern: str | None = DEFAULT_PATTERN
        stop_words = None
        if analyzer == "word":
            pattern = None if "build_tokenizer" in overridden else _pattern(estimator)
            if estimator.stop_words is not None:
                estimator.build_analyzer()  # for its errors and warnings
                stop_words = frozenset(estimator.get_stop_words())
        step, folding = None, (estimator.lowercase, estimator.strip_accents)
        own_steps = estimator.preprocessor is not None or callable(estimator.strip_accents)
        if own_steps or "build_preprocessor" in overridden:
            step, folding = "preprocessor", (False, None)
        if pattern and (scanner := _scanner(analyzer, low, high, stop_words, pattern, *folding)):
            yield Route(step, scanner)
            return
        if analyzer == "word" and (scanner := _scanner("tokenized", low, high, stop_words)):
            yield Route("tokenizer", scanner)
    if scanner := _scanner("tokenized", 1, 1):
        yield Route("analyzer", scanner)


def _pattern(estimator: Any) -> Any:
    """A regular expression for the estimator's words; None if its tokenizer is Python code."""
    if estimator.tokenizer is None:
        return estimator.token_pattern
    return r"\S+" if estimator.tokenizer is str.split else None


@functools.lru_cache(16, typed=True)
def _scanner(
    split: str,
    low: int,
    high: int,
    stop_words: frozenset[str] | None = None,
    pattern: str = DEFAULT_PATTERN,
    lowercase: bool = False,
    strip_accents: str | None = None,
) -> Scanner | None:
    try:
        tokenizer = Tokenizer(
            rule="sklearn",
            split=_SPLITS.get(split, split),
            lowercase=lowercase,
            strip_accents=_ACCENTS[strip_accents],
            pattern=pattern,
            stop_words=stop_words,
        )
        return Scanner(tokenizer, tuple(range(low, high + 1)), whole_short_words=split == "char_wb")
    except (KeyError, TypeError, ValueError):
        return None


class KernelInput(NamedTuple):
    scanner: Scanner
    blocks: list[Documents]
    rows: int

    @property
    def threads(self) -> int:
        """No more than scikit-learn's own loops may use."""
        return min(allowed_threads(), thread_count(None)) if not only_block(self.blocks) else 1

    def matrix(self, encoder: Encoder, weighting: Weighting, dtype: Any) -> Any:
        kind = _MATRIX_KINDS[sklearn.get_config().get("sparse_interface", "spmatrix")]
        if (threads := self.threads) != encoder.threads:
            encoder = Encoder(self.scanner, encoder.columns, threads)
        return encoder.matrix(self.blocks, self.rows, weighting, dtype, kind)


class _Declined(list[Any]):
    """Documents that no route took. scikit-learn's methods call ours, which must not try again."""


class _FileContent(NamedTuple):
    """A file that can be read more than once."""

    content: str | bytes

    def read(self) -> str | bytes:
        return self.content


def prepare(estimator: Any, documents: Any) -> tuple[KernelInput | None, Any]:
    """The documents for the kernels, if a route takes them; and for scikit-learn, if none does.

    Errors, empty input and lone surrogates are all left to scikit-learn.
    """
    if isinstance(documents, str | _Declined):
        return None, documents
    tried = False
    for step, scanner in routes(estimator):
        column = documents if type(documents) is list else unwrapped(documents)
        in_place = step is None and estimator.input == "content" and _is_string_column(column)
        if not (in_place or tried):
            documents = items_of(documents)
            if estimator.input == "file":
                documents = [_FileContent(file.read()) for file in documents]
        tried = True
        with suppress(TypeError, ValueError):
            made = (
                scanner.blocks(column) if in_place else _blocks(estimator, documents, step, scanner)
            )
            if blocks := list(made):
                return KernelInput(scanner, blocks, len(documents)), documents
    return None, _Declined(documents) if tried else documents


def _blocks(
    estimator: Any, documents: Any, step: str | None, scanner: Scanner
) -> Iterable[Documents]:
    """Run the steps that are Python's. Raises an error if kernels cannot take the result."""
    if step == "analyzer":
        return _token_blocks(estimator.build_analyzer(), documents, scanner, spaces=True)
    if step is None and estimator.input == "content" and _are_strings(documents):
        return scanner.blocks(documents)
    texts = map(estimator.decode, documents)
    if step is not None:
        texts = map(estimator.build_preprocessor(), texts)
    if step == "tokenizer":
        # Kernels could not tell the word "a b" from the bigram of "a" and "b".
        return _token_blocks(estimator.build_tokenizer(), texts, scanner, spaces=False)
    if not _are_strings(strings := list(texts)):
        raise TypeError("Kernels take only strings.")
    return scanner.blocks(strings)


def _token_blocks(
    split: Callable[[Any], Any], documents: Iterable[Any], scanner: Scanner, *, spaces: bool
) -> Iterator[Documents]:
    """Many tokens are copied as they come: their strings would take ten times the text's room."""
    tokens: list[str] = []
    ends: list[int] = []
    for document in documents:
        tokens += split(document)
        ends.append(len(tokens))
        if len(tokens) > _TOKENS_AT_ONCE:
            block = _located(tokens, ends, spaces)
            copied = Terms.copy_of(block).documents()
            yield from scanner.blocks(copied._replace(token_ends=block.token_ends))
            tokens, ends = [], []
    yield from scanner.blocks(_located(tokens, ends, spaces))


def _located(tokens: list[str], ends: list[int], spaces: bool) -> Documents:
    joined = "".join(tokens)  # refuses all but strings
    if not all(tokens) or (not spaces and " " in joined):
        raise ValueError("Kernels cannot take these tokens.")
    return locate(tuple(tokens), 0, np.array(ends, np.int64))


def _is_string_column(texts: Any) -> bool:
    """Whether it is an Arrow or Polars column whose type admits only strings."""
    return str(getattr(texts, "type", None) or getattr(texts, "dtype", "")) in _STRING_TYPES


def _are_strings(items: Any) -> bool:
    return {str, np.str_}.issuperset(map(type, items))
