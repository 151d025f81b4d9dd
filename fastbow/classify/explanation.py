"""Why a model says what it says."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastbow._engine import encode
from fastbow.classify.decision import by_class
from fastbow.classify.model import Model
from fastbow.vectorizer import engine_of

_COMMON_TERMS = 5000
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
    # The vocabulary is ranked by frequency, after its reserved tokens.
    vectorizer = model.vectorizer
    common = vectorizer.get_vocabulary()[
        len(engine_of(vectorizer).settings.reserved) : _COMMON_TERMS
    ]
    # A phrase with a mark in it, such as "great .", only repeats what its word says.
    terms = [term for term in common if not _PHRASE_WITH_MARK.search(term)]
    texts = list(map(encode, terms))
    pushes = by_class(model.scores(texts) - model.scores([""]))
    return {
        name: [terms[i] for i in np.argsort(-column, kind="stable")[:top] if column[i] > 0]
        for name, column in zip(names, pushes.T, strict=True)
    }
