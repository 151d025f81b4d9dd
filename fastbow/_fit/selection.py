"""Choose a vocabulary from counts: the most frequent first, and among equals the highest bytes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastbow._fit.ngram_counts import NgramCounts
from fastbow._fit.term_counts import TermCounts

_FLOORS = (64, 8, 3, 2, 1)


class Selection(NamedTuple):
    most_terms: int | None
    min_df: int | float  # documents, or a share of them
    max_df: int | float
    excluded: bytes  # a reserved token, or b""

    def shortlist(self, totals: TermCounts, documents: int) -> TermCounts:
        """The best of sorted totals, still sorted."""
        low, high = (df * documents if isinstance(df, float) else df for df in self[1:3])
        indices = totals.within(low, high)
        if self.excluded and (reserved := totals.terms.find(self.excluded)) >= 0:
            indices = indices[indices != reserved]
        if self.most_terms is not None and len(indices) > self.most_terms:
            occurrences = totals.occurrences[indices]
            cut = nth_largest(occurrences, self.most_terms + 1)
            kept = occurrences > cut
            ties = np.flatnonzero(occurrences == cut)
            kept[ties[len(ties) - (self.most_terms - np.count_nonzero(kept)) :]] = True
            indices = indices[kept]
        return totals if len(indices) == len(totals) else totals.take(indices)

    def combine(self, shortlists: Sequence[TermCounts], documents: int) -> TermCounts:
        """One shortlist from several that share no term."""
        if len(shortlists) == 1:
            return shortlists[0]
        return self.shortlist(TermCounts.concatenate(shortlists).totals(), documents)

    def choose(self, counts: NgramCounts, threads: int | None) -> TermCounts:
        """The vocabulary, in column order."""
        return ranked(self.best(counts, threads))

    def best(self, counts: NgramCounts, threads: int | None) -> TermCounts:
        """The shortlist of all of `counts`."""
        shortlists: list[TermCounts] = []
        documents = counts.extent.documents

        def keep(shortlist: TermCounts) -> None:
            shortlists.append(shortlist)
            if self.most_terms is not None and sum(map(len, shortlists)) > 8 * self.most_terms:
                shortlists[:] = [self.combine(shortlists, documents)]

        counts.reduce(lambda totals: self.shortlist(totals, documents), keep, threads)
        return self.combine(shortlists, documents)


def nth_largest(counts: np.ndarray, place: int) -> int:
    """Counted from 1. Most counts are equal and small, on which `np.partition` is slow."""
    for floor in _FLOORS:
        if np.count_nonzero(is_high := counts >= floor) >= place:
            return int(np.sort(counts[is_high])[-place])
    return 0


def ranked(shortlist: TermCounts) -> TermCounts:
    return shortlist.take(shortlist.occurrences.argsort(kind="stable")[::-1])
