"""A vectorizer's fitted state. Fitting swaps in a new one, so an interruption changes nothing."""

from typing import Any

import numpy as np

from fastbow._encode.columns import Columns, HashColumns, VocabularyColumns
from fastbow._encode.encoder import Encoder
from fastbow._encode.weighting import Weighting
from fastbow._engine.settings import Settings
from fastbow._engine.vocabulary import Vocabulary
from fastbow._fit.fixed_columns import ColumnCounts
from fastbow._fit.ngram_counts import NgramCounts
from fastbow._support.threads import lazy
from fastbow._tokenize.scanner import Scanner
from fastbow.errors import NotFittedError


class Learned:
    """A finished vocabulary, or counts from which one is chosen when it is first needed."""

    def __init__(
        self,
        settings: Settings,
        base: Vocabulary | None,
        counts: NgramCounts | ColumnCounts | None = None,
    ) -> None:
        self._settings, self._base, self._counts = settings, base, counts
        self._encoder: Encoder | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Learned, (self._settings, self._base, self._counts)

    @property
    def has_columns(self) -> bool:
        return self._base is not None or self._counts is not None

    def require_counts(self) -> Any:
        """The counts so far, or None if no text has been seen."""
        base = self._base
        if self._counts is None and base and not (base.idf is base.document_frequencies is None):
            raise ValueError(
                "This vectorizer no longer has its full counts: it was loaded from a file, given "
                "idf_weights, or fitted with max_tokens, min_df or max_df. To add texts later, "
                "build it with partial_fit from the start, and keep it by pickling."
            )
        return self._counts

    def under(self, settings: Settings) -> "Learned":
        return Learned(settings, self._base, self._counts)

    def anew(self, counts: NgramCounts | ColumnCounts) -> "Learned":
        return Learned(
            self._settings, self._base if isinstance(counts, ColumnCounts) else None, counts
        )

    def plus(self, counts: NgramCounts | ColumnCounts) -> "Learned":
        so_far = self.require_counts()
        return self.anew(counts if so_far is None else so_far.merged(counts))

    @lazy
    def vocabulary(self) -> Vocabulary:
        if isinstance(self._counts, NgramCounts):
            chosen = self._settings.selection.choose(self._counts, self._settings.threads)
            return Vocabulary.learned(chosen, self._counts.extent, self._settings)
        if self._base is None:
            raise NotFittedError(
                "Call fit first, or give the vectorizer a vocabulary or hash_bins."
            )
        if self._counts is None:
            return self._base
        return self._base.with_frequencies(*self._counts, self._settings)

    @lazy
    def weighting(self) -> Weighting:
        settings, idf = self._settings, self.vocabulary.idf
        weighted, saturation = settings.has_idf, None
        if weighted and idf is None:
            other_way = ", or give idf_weights" * (settings.output_mode == "tf_idf")
            raise NotFittedError(f"{settings.output_mode} needs an idf: call fit first{other_way}.")
        if (mean_length := self.vocabulary.mean_length) is not None:
            k1, b = settings.k1, settings.b
            saturation = k1 * (1 - b), k1 * b / (mean_length or 1)
        return Weighting(
            binary=settings.output_mode == "multi_hot",
            sublinear=settings.sublinear_tf,
            by_length=weighted and settings.idf == "textbook",
            idf=np.array(idf if weighted else (), np.float64),
            norm=settings.norm,
            saturation=saturation,
        )

    def encoder(self, scanner: Scanner) -> Encoder:
        if self._encoder is None:
            settings, terms = self._settings, self.vocabulary.terms
            columns: Columns
            if terms is None:
                columns = HashColumns(scanner, settings.hash_bins or 0, len(settings.reserved))
            else:
                columns = VocabularyColumns(
                    scanner,
                    terms,
                    reserved=len(settings.reserved),
                    oov=settings.oov,
                    learned=isinstance(self._counts, NgramCounts),
                )
            self._encoder = Encoder(scanner, columns, settings.threads)
        return self._encoder
