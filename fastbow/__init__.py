"""Raw text to bag-of-n-gram features and a trained classifier, fast and exact."""

import concurrent.futures.thread  # noqa: F401  SciPy needs it, and it cannot load during shutdown
import importlib
from typing import TYPE_CHECKING, Any

from fastbow.errors import (
    CorpusError,
    CorpusNote,
    DataWarning,
    NotFittedError,
    SavedFileError,
    UnsupportedPatternError,
)

if TYPE_CHECKING:
    from fastbow._warm_up import warm_up
    from fastbow.classify import TextClassifier
    from fastbow.corpus import read_corpus
    from fastbow.tokenizer import Tokenizer
    from fastbow.vectorizer import Ragged, Statistics, Vectorizer

__version__ = "0.2.0"
__all__ = [
    "CorpusError",
    "CorpusNote",
    "DataWarning",
    "NotFittedError",
    "Ragged",
    "SavedFileError",
    "Statistics",
    "TextClassifier",
    "Tokenizer",
    "UnsupportedPatternError",
    "Vectorizer",
    "read_corpus",
    "warm_up",
]

# Names load on first use, so that `import fastbow` needs no extra and takes no time.
_HOMES = {
    "Ragged": "vectorizer",
    "Statistics": "vectorizer",
    "TextClassifier": "classify",
    "Tokenizer": "tokenizer",
    "Vectorizer": "vectorizer",
    "read_corpus": "corpus",
    "warm_up": "_warm_up",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastbow' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"fastbow.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
