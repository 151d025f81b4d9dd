"""Why a model says what it says."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastbow._engine import encode, located
from fastbow.classify._fitting.decision import by_class
from fastbow.classify._models.protocol import Model

_SCORES_AT_ONCE = 2**22
_PHRASE_WITH_MARK = re.compile(r"^\W | \W$| \W ")


@dataclass(frozen=True)
class Explanation:
    """`terms` pairs words and phrases with their push on the label's log-odds, strongest first."""

    label: Any
    probability: float
    terms: list[tuple[str, float]]

    def __str__(self) -> str:
        lines = [f"{push:+7.2f}  {term!r}" for term, push in self.terms]
        return "\n".join([f"{self.label!r} ({self.probability:.1%})", *lines])


def explanation(
    label: Any, probability: float, terms: list[str], pushes: np.ndarray, top: int | None
) -> Explanation:
    strongest = np.argsort(-np.abs(pushes), kind="stable")[:top]
    return Explanation(label, probability, [(terms[i], float(pushes[i])) for i in strongest])


def top_terms(model: Model, names: list[Any], top: int) -> dict[Any, list[str]]:
    # A phrase with a mark in it, such as "great .", only repeats what its word says.
    terms = [term for term in model.common_terms() if not _PHRASE_WITH_MARK.search(term)]
    of_nothing, step = model.scores(located([""])), _SCORES_AT_ONCE // len(names) + 1
    pushes, best = np.empty((len(names), 0), np.float32), np.empty((len(names), 0), int)
    for first in range(0, len(terms), step):
        more = by_class(
            model.scores(located(map(encode, terms[first : first + step]))) - of_nothing
        ).T
        pushes = np.hstack([pushes, more])
        best = np.hstack([best, np.broadcast_to(first + np.arange(more.shape[1]), more.shape)])
        order = np.argsort(-pushes, kind="stable")[:, :top]
        pushes, best = (np.take_along_axis(each, order, 1) for each in (pushes, best))
    return {
        name: [terms[i] for i in row[pushing > 0]]
        for name, row, pushing in zip(names, best, pushes, strict=True)
    }
