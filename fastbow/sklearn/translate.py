"""From scikit-learn's parameters and documents to the engine's, where the results are the same."""

import functools
import io
from typing import Any

import numpy as np
import sklearn
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer

from fastbow.columns import Columns
from fastbow.documents import Documents
from fastbow.encoder import Encoder
from fastbow.limits import MAX_WIDTH
from fastbow.scanner import Scanner
from fastbow.tokenizer import Tokenizer
from fastbow.weighting import Weighting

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
_SPLITS = {"word": "words", "char": "characters", "char_wb": "characters_within_words"}
_ACCENTS = {None: False, "unicode": True, "ascii": "ascii"}
_SHORTEST_PADDED_WORD = 3
_STRING_TYPES = ("str", "string", "string[pyarrow]", "large_string", "string_view")


def scanner_for(estimator: Any) -> Scanner | None:
    """None if the parameters, or a subclass's methods, need scikit-learn's own analyzer."""
    kind, own = type(estimator), vars(estimator)
    if any(getattr(kind, h) is not getattr(CountVectorizer, h) or h in own for h in _HOOKS):
        return None
    in_words = estimator.analyzer == "word"
    if estimator.preprocessor is not None or (in_words and estimator.tokenizer is not None):
        return None
    estimator.build_analyzer()  # for its errors and warnings
    try:
        word_options = {}
        if in_words:
            stop_words = frozenset(estimator.get_stop_words() or ())
            word_options = {"pattern": estimator.token_pattern, "stop_words": stop_words}
        return _scanner(
            *estimator.ngram_range,
            split=_SPLITS[estimator.analyzer],
            lowercase=estimator.lowercase,
            strip_accents=_ACCENTS[estimator.strip_accents],
            **word_options,
        )
    except (KeyError, TypeError, ValueError):
        return None


@functools.lru_cache(maxsize=16)
def _scanner(low: int, high: int, **options: Any) -> Scanner | None:
    # Under "char_wb", a word shorter than every width counts whole; no n-gram rule gives that.
    within_words = options["split"] == _SPLITS["char_wb"]
    if not 1 <= low <= high <= MAX_WIDTH or (within_words and low > _SHORTEST_PADDED_WORD):
        return None
    return Scanner(Tokenizer(rule="sklearn", **options), tuple(range(low, high + 1)))


class Corpus:
    document_frequencies: np.ndarray  # of the vocabulary that was learned from it

    def __init__(self, scanner: Scanner, blocks: list[Documents]) -> None:
        self.scanner, self.blocks = scanner, blocks
        self.rows = sum(block.rows for block in blocks)

    def matrix(self, columns: Columns, weighting: Weighting, dtype: Any) -> Any:
        matrix = Encoder(self.scanner, columns).matrix(self.blocks, self.rows, weighting, dtype)
        return (
            matrix if sklearn.get_config()["sparse_interface"] == "sparray" else csr_matrix(matrix)
        )


def read(estimator: Any, documents: Any) -> tuple[Corpus | None, Any]:
    """The corpus, if kernels can take it; and documents to hand to scikit-learn if not.

    Errors, empty input and lone surrogates are all left to scikit-learn.
    """
    scanner = None if isinstance(documents, str) else scanner_for(estimator)
    if scanner is None:
        return None, documents
    texts = documents
    item_type = str(getattr(documents, "dtype", getattr(documents, "type", ""))).lower()
    if estimator.input != "content" or item_type not in _STRING_TYPES:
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
    return Corpus(scanner, blocks) if blocks else None, documents


def _are_strings(items: Any) -> bool:
    return set(map(type, items)) <= {str, np.str_}
