"""Scores to calibrated probabilities, and those to decisions.

A model gives one score for each class, or a single score, for the second class, if there are two.
"""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastbow.classify._data.labels import Labels
from fastbow.classify._data.notes import examples
from fastbow.classify._data.states import checked


@dataclass(frozen=True)
class Decision:
    """Probabilities are the softmax, or the sigmoids, of `slope * scores + offset`.

    With many labels one sigmoid fits the mass of absent ones and misses the few that matter, so
    it is blended with an isotonic `curve` of (scores, probabilities), as far as the data allows.
    """

    multi_label: bool
    slope: float = 1.0
    offset: float = 0.0
    curve: Sequence[Sequence[float]] = ((0.0,), (0.5,))
    curve_share: float = 0.0
    threshold: Any = 0.5  # or one for each label; as fitted, for the best F1; None if not known
    at_least_one: bool = False

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores.astype(np.float64) + self.offset

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self.logits(scores)
        if self.multi_label:
            curved = np.interp(scores, self.curve[0], self.curve[1])
            return self.curve_share * curved + (1 - self.curve_share) * sigmoid(logits)
        if scores.shape[1] == 1:
            return sigmoid(by_class(logits))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True), out=logits)
        return odds / odds.sum(axis=1, keepdims=True)

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        if self.multi_label:
            chosen = probabilities > self.threshold
            if self.at_least_one:
                empty = np.flatnonzero(~chosen.any(axis=1))
                chosen[empty, probabilities[empty].argmax(axis=1)] = True
            return chosen
        if probabilities.shape[1] == 2:
            return (probabilities[:, 1] > self.threshold).astype(np.intp)
        return probabilities.argmax(axis=1)

    def of(self, scores: np.ndarray) -> np.ndarray:
        """`chosen`, from scores. Among many classes the likeliest needs no softmax."""
        if scores.shape[1] > 1 and not self.multi_label:
            return scores.argmax(axis=1)
        return self.chosen(self.probabilities(scores))

    def at(self, threshold: Any, labels: Labels) -> "Decision":
        """The decision for a value of `TextClassifier`'s argument."""
        check_threshold(threshold, labels)
        if threshold is None and not self.multi_label:
            return replace(self, threshold=0.5)
        if isinstance(threshold, numbers.Real):
            return replace(self, threshold=float(threshold), at_least_one=False)
        if self.threshold is None:
            raise ValueError("This file has only the threshold that it was saved with. Fit again.")
        if not isinstance(threshold, Mapping):
            return self
        fitted = np.broadcast_to(self.threshold, len(labels.classes))
        cuts = [float(threshold.get(*each)) for each in zip(labels.names, fitted, strict=True)]
        return replace(self, threshold=cuts, at_least_one=False)

    @classmethod
    def from_json(cls, settings: dict[str, Any], labels: Labels) -> "Decision":
        self = cls(**settings)
        scores, shares = checked(np.array(self.curve, float), float, 2, None)
        checked(np.array([self.slope, self.offset]), np.number, 2)
        cuts = np.array(0.5 if self.threshold is None else self.threshold)
        shares = np.hstack([shares, self.curve_share, cuts])
        if not (
            self.multi_label == labels.multi_label
            and cuts.shape in ((), labels.classes.shape * self.multi_label)
            and (np.diff(scores) >= 0).all()
            and ((shares >= 0) & (shares <= 1)).all()
        ):
            raise ValueError("the calibration or the threshold is out of range")
        return self


def check_threshold(threshold: Any, labels: Labels) -> None:
    if threshold is None:
        return
    if labels.outputs > 1 and not labels.multi_label:
        raise ValueError("A threshold needs two classes, or several labels for each text.")
    cuts = [] if isinstance(threshold, str) and threshold == "f1" else [threshold]
    if isinstance(threshold, Mapping) and labels.multi_label:
        if unknown := sorted(set(threshold).difference(labels.names), key=repr):
            raise ValueError(f"threshold has labels that the data lacks: {examples(unknown)}.")
        cuts = list(threshold.values())
    for cut in cuts:
        if not (isinstance(cut, numbers.Real) and 0 < float(cut) < 1):
            raise ValueError(f"threshold must be 'f1' or between 0 and 1, not {cut!r}.")


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """SciPy's takes longer to import than a model to load."""
    return 1 / (1 + np.exp(np.minimum(-logits, 700)))


def by_class(scores: np.ndarray) -> np.ndarray:
    """Scores with a column for each class, also where one score serves two."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
