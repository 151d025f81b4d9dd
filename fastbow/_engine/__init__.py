"""The engine's interface: all that `Vectorizer` and the adapters may use of the stages below it.

Most need only `Engine`. The scikit-learn classes, whose columns follow other rules, put the stages
together themselves.
"""

from fastbow._encode.columns import Columns, MurmurColumns, VocabularyColumns
from fastbow._encode.encoder import Encoder, Ragged
from fastbow._encode.statistics import Statistics
from fastbow._encode.weighting import IDF_FORMULAS, NORMS, Weighting
from fastbow._engine.engine import Engine
from fastbow._engine.exercise import warm_up_stages
from fastbow._engine.settings import Settings, reserved_tokens
from fastbow._engine.vocabulary import Vocabulary, checked_tokens, starts_with_oov
from fastbow._fit.counter import count_ngrams
from fastbow._fit.ngram_counts import NgramCounts
from fastbow._fit.selection import ranked
from fastbow._fit.term_counts import Extent, TermCounts
from fastbow._input.containers import Texts, as_arrow, count_in_memory, items_of, located, unwrapped
from fastbow._input.documents import Documents, concatenate, locate, only_block
from fastbow._input.terms import Terms, encode, offsets_of
from fastbow._tokenize.options import widths_of
from fastbow._tokenize.patterns import DEFAULT_PATTERN
from fastbow._tokenize.scanner import Scanner
from fastbow._tokenize.splitter import standardized_as_keras

__all__ = [
    "DEFAULT_PATTERN",
    "IDF_FORMULAS",
    "NORMS",
    "Columns",
    "Documents",
    "Encoder",
    "Engine",
    "Extent",
    "MurmurColumns",
    "NgramCounts",
    "Ragged",
    "Scanner",
    "Settings",
    "Statistics",
    "TermCounts",
    "Terms",
    "Texts",
    "Vocabulary",
    "VocabularyColumns",
    "Weighting",
    "as_arrow",
    "checked_tokens",
    "concatenate",
    "count_in_memory",
    "count_ngrams",
    "encode",
    "items_of",
    "locate",
    "located",
    "offsets_of",
    "only_block",
    "ranked",
    "reserved_tokens",
    "standardized_as_keras",
    "starts_with_oov",
    "unwrapped",
    "warm_up_stages",
    "widths_of",
]
