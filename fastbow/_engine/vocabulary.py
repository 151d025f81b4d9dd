"""What a vectorizer knows about its columns, learned or given."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastbow._encode.weighting import IDF_FORMULAS, bm25_idf
from fastbow._engine.settings import OOV_TOKEN, PADDING_TOKEN, Settings
from fastbow._fit.term_counts import Extent, TermCounts
from fastbow._input.terms import Terms, decode, encode


@dataclass(frozen=True)
class Vocabulary:
    terms: Terms | None  # without the reserved tokens; None for hashing
    idf: np.ndarray | None = None  # float32, one for each column
    document_frequencies: np.ndarray | None = None  # int64, one for each column
    mean_length: float | None = None  # for BM25: the n-grams of a fitted document

    @classmethod
    def learned(cls, chosen: TermCounts, extent: Extent, settings: Settings) -> "Vocabulary":
        frequencies = np.concatenate([np.zeros(len(settings.reserved), np.int64), chosen.documents])
        return cls(chosen.terms).with_frequencies(frequencies, extent, settings)

    @classmethod
    def given(cls, tokens: list[str] | None, idf: Any, settings: Settings) -> "Vocabulary":
        """`tokens` may start with reserved ones, of any output mode; `idf` has one for each."""
        if idf is not None and settings.output_mode != "tf_idf":
            raise ValueError('idf_weights need output_mode="tf_idf".')
        if settings.hash_bins is not None:
            if tokens is not None:
                raise ValueError("Give either vocabulary or hash_bins, not both.")
            return cls(None, None if idf is None else _checked_idf(idf, settings.hash_bins))
        if tokens is None:
            raise ValueError("idf_weights need a vocabulary, or hash_bins.")
        if settings.filters_terms:
            raise ValueError("min_df and max_df do not apply to a given vocabulary.")
        padded = tokens[:1] == [PADDING_TOKEN]
        has_oov = settings.oov and starts_with_oov(tokens)
        terms = tokens[padded + has_oov :]
        if PADDING_TOKEN in terms:
            raise ValueError(f"Entry {tokens.index('', padded)} of the vocabulary is empty.")
        if settings.max_tokens and len(settings.reserved) + len(terms) > settings.max_tokens:
            raise ValueError(
                f"The vocabulary has {len(terms):,} terms and {len(settings.reserved)} reserved "
                f"tokens, more than max_tokens={settings.max_tokens:,}."
            )
        if idf is not None:
            idf = _checked_idf(idf, len(tokens))[int(padded) :]
            if settings.oov and not has_oov:
                idf = _with_oov_weight(idf)
        return cls(Terms.of(terms), idf)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], settings: Settings) -> "Vocabulary":
        """Check all that kernels will rely on."""
        terms = None if settings.hash_bins else Terms.checked(arrays["terms"], arrays["offsets"])
        size = cls(terms).size(settings)
        idf = _checked_idf(arrays["idf"], size) if "idf" in arrays else None
        frequencies = arrays.get("document_frequencies")
        if frequencies is not None and (frequencies.shape, frequencies.dtype) != (
            (size,),
            np.int64,
        ):
            raise ValueError("the document frequencies do not match the columns")
        mean_length = None
        if settings.output_mode == "bm25" and idf is not None:
            mean_length = float(arrays["mean_length"][0])
            if not 0 <= mean_length < np.inf:
                raise ValueError(f"the mean length is {mean_length}")
        return cls(terms, idf, frequencies, mean_length)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"idf": self.idf, "document_frequencies": self.document_frequencies}
        if self.mean_length is not None:
            arrays.update(mean_length=np.array([self.mean_length]))
        if self.terms is not None:
            arrays.update(terms=self.terms.content, offsets=self.terms.offsets)
        return {name: array for name, array in arrays.items() if array is not None}

    def size(self, settings: Settings) -> int:
        return len(settings.reserved) + (settings.hash_bins or len(self.terms or ()))

    def with_frequencies(
        self, frequencies: np.ndarray, extent: Extent, settings: Settings
    ) -> "Vocabulary":
        if not settings.has_idf:
            return Vocabulary(self.terms, None, frequencies)
        is_bm25 = settings.output_mode == "bm25"
        formula = bm25_idf if is_bm25 else IDF_FORMULAS[settings.idf]
        idf = formula(extent.documents, frequencies[len(settings.reserved) :]).astype(np.float32)
        idf = _with_oov_weight(idf) if settings.oov else idf
        mean_length = extent.ngrams / max(extent.documents, 1) if is_bm25 else None
        return Vocabulary(self.terms, idf, frequencies, mean_length)


def _with_oov_weight(idf: np.ndarray) -> np.ndarray:
    return np.insert(idf, 0, idf.mean(dtype=np.float64) if len(idf) else 0)


def starts_with_oov(tokens: list[str]) -> bool:
    return tokens[:1] == [OOV_TOKEN] or tokens[:2] == [PADDING_TOKEN, OOV_TOKEN]


def checked_tokens(tokens: Any) -> list[str]:
    if isinstance(tokens, str | bytes | set | frozenset | Mapping) or not isinstance(
        tokens, Iterable
    ):
        raise TypeError(
            f"vocabulary must be a list of terms in column order, not a {type(tokens).__name__}."
        )
    strings = []
    for index, token in enumerate(tokens):
        if not isinstance(token, str | bytes):
            raise TypeError(f"Entry {index} of the vocabulary is {token!r}, not str or bytes.")
        strings.append(decode(encode(token)))
    if len(set(strings)) < len(strings):
        raise ValueError(f"The vocabulary repeats {Counter(strings).most_common(1)[0][0]!r}.")
    return strings


def _checked_idf(idf: Any, size: int) -> np.ndarray:
    weights = np.array(idf, np.float32)
    if weights.shape != (size,):
        raise ValueError(f"idf_weights must have shape ({size},), not {weights.shape}.")
    if not np.isfinite(weights).all():
        raise ValueError(f"Entry {np.isfinite(weights).argmin()} of idf_weights is not finite.")
    return weights
