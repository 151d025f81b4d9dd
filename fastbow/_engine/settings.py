"""A vectorizer's arguments, checked."""

import dataclasses
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from fastbow._encode.weighting import IDF_FORMULAS, NORMS
from fastbow._fit.selection import Selection
from fastbow._support import limits
from fastbow._support.limits import one_of, whole_number
from fastbow._support.resources import default_limit, parse_size
from fastbow._support.threads import lazy
from fastbow._tokenize.options import RULES, widths_of
from fastbow.tokenizer import Tokenizer

PADDING_TOKEN, OOV_TOKEN = "", "[UNK]"
K1, B = 1.5, 0.75
OUTPUT_MODES = ("count", "multi_hot", "tf_idf", "bm25", "int")

_PLAIN_TOKENIZERS = {rule: Tokenizer(rule=rule) for rule in RULES}
_MOST_K1 = 10**6
_MACHINE_SETTINGS = ("threads", "memory_limit", "progress")  # they change no result


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `Vectorizer`. Here `ngrams` is always a tuple of widths, and `memory_limit` bytes."""

    tokenizer: Tokenizer
    ngrams: tuple[int, ...]
    max_tokens: int | None
    output_mode: str
    output_sequence_length: int | None
    ragged: bool
    hash_bins: int | None
    min_df: int | float
    max_df: int | float
    oov: bool
    norm: str | None
    sublinear_tf: bool
    idf: str
    k1: float
    b: float
    missing: str
    threads: int | None
    memory_limit: int | None
    progress: bool

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """`oov=None` takes the default, and `k1`, `b` and `missing` may be left out."""
        given = {"k1": K1, "b": B, "missing": "error", **given}
        tokenizer = given["tokenizer"]
        if not isinstance(tokenizer, Tokenizer):
            one_of("tokenizer, if it is not a fastbow.Tokenizer,", tokenizer, RULES)
            given["tokenizer"] = _PLAIN_TOKENIZERS[tokenizer]
        given["ngrams"] = widths_of(given["ngrams"])
        for name, choices in (
            ("output_mode", OUTPUT_MODES),
            ("norm", NORMS),
            ("idf", IDF_FORMULAS),
            ("missing", ("error", "empty")),
        ):
            one_of(name, given[name], choices)
        if given["oov"] is None:
            # Elsewhere the column would outweigh all others, and make unrelated rows alike.
            mode, as_keras = given["output_mode"], given["tokenizer"].rule == "keras"
            given["oov"] = mode == "int" or (as_keras and mode != "bm25")
        for name, high in (("k1", _MOST_K1), ("b", 1)):
            if not (isinstance(given[name], (float, Real)) and 0 <= float(given[name]) <= high):
                raise ValueError(f"{name} must be from 0 to {high:,}, not {given[name]!r}.")
            given[name] = float(given[name])
        for name in ("ragged", "oov", "sublinear_tf", "progress"):
            one_of(name, given[name], (False, True))
            given[name] = bool(given[name])
        for name, low, high in (
            ("max_tokens", 1, limits.MAX_FEATURES),
            ("hash_bins", 1, limits.MAX_FEATURES),
            ("output_sequence_length", 0, limits.MAX_SEQUENCE_LENGTH),
            ("threads", 1, limits.MAX_THREADS),
        ):
            if given[name] is not None:
                given[name] = whole_number(name, given[name], low, high)
        for name in ("min_df", "max_df"):
            given[name] = _document_frequency(name, given[name])
        if given["memory_limit"] is not None:
            given["memory_limit"] = parse_size(given["memory_limit"])
        given["oov"] &= given["hash_bins"] is None
        return cls(**given)

    def __post_init__(self) -> None:
        if self.output_mode != "int" and (self.ragged or self.output_sequence_length is not None):
            raise ValueError('output_sequence_length and ragged need output_mode="int".')
        if self.output_mode == "int" and (self.norm or self.sublinear_tf):
            raise ValueError('norm and sublinear_tf do not apply to output_mode="int".')
        if self.output_mode == "bm25" and (self.sublinear_tf or self.idf != "keras"):
            raise ValueError('sublinear_tf and idf do not apply to output_mode="bm25".')
        if self.output_mode != "bm25" and (self.k1, self.b) != (K1, B):
            raise ValueError('k1 and b need output_mode="bm25".')
        if self.hash_bins is not None and (self.max_tokens is not None or self.filters_terms):
            raise ValueError("Hashing has no vocabulary for max_tokens, min_df or max_df to limit.")
        if self.max_tokens is not None and self.max_tokens < len(self.reserved):
            raise ValueError(f"max_tokens must leave room for the reserved tokens {self.reserved}.")
        if type(self.min_df) is type(self.max_df) and self.min_df > self.max_df:
            raise ValueError(f"min_df ({self.min_df}) is above max_df ({self.max_df}).")

    @property
    def reserved(self) -> list[str]:
        """The tokens of the first columns."""
        return reserved_tokens(self.output_mode, self.oov)

    @property
    def has_idf(self) -> bool:
        return self.output_mode in ("tf_idf", "bm25")

    @property
    def filters_terms(self) -> bool:
        return repr((self.min_df, self.max_df)) != "(1, 1.0)"

    @property
    def memory(self) -> int:
        """The bytes that a fit may take."""
        return self.memory_limit or default_limit()

    @lazy
    def selection(self) -> Selection:
        most = None if self.max_tokens is None else self.max_tokens - len(self.reserved)
        return Selection(most, self.min_df, self.max_df, OOV_TOKEN.encode() if self.oov else b"")

    def arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def result_arguments(self) -> dict[str, Any]:
        """The arguments that results depend on."""
        return {k: v for k, v in self.arguments().items() if k not in _MACHINE_SETTINGS}


def reserved_tokens(output_mode: str, oov: bool = True) -> list[str]:
    return [PADDING_TOKEN] * (output_mode == "int") + [OOV_TOKEN] * oov


def _document_frequency(name: str, value: Any) -> int | float:
    if isinstance(value, Integral):
        return whole_number(name, value, 1, 2**62)
    if isinstance(value, Real) and 0 <= float(value) <= 1:
        return float(value)
    raise ValueError(
        f"{name} must be a number of documents or a share from 0.0 to 1.0, not {value!r}."
    )
