"""Scores to calibrated probabilities, and those to decisions.

A model gives one score for each class, or a single score, for the second class, if there are two.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

_LABELS_TO_HALF_TRUST_A_CURVE = 200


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
    threshold: float = 0.5
    at_least_one: bool = False

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self.slope * scores.astype(np.float64) + self.offset
        if self.multi_label:
            curved = np.interp(scores, self.curve[0], self.curve[1])
            return self.curve_share * curved + (1 - self.curve_share) * expit(logits)
        if scores.shape[1] == 1:
            return expit(by_class(logits))
        return softmax(logits, axis=1)

    def targets(self, probabilities: np.ndarray) -> np.ndarray:
        if self.multi_label:
            chosen = probabilities > self.threshold
            if self.at_least_one:
                chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] = True
            return chosen
        if probabilities.shape[1] == 2:
            return (probabilities[:, 1] > self.threshold).astype(np.intp)
        return probabilities.argmax(axis=1)

    def calibrated(self, scores: np.ndarray, targets: np.ndarray) -> "Decision":
        """Fit to held-out scores: one temperature, or for multi-label data one shared curve."""
        if not self.multi_label:
            return replace(self, slope=_inverse_temperature(scores, targets))
        if targets.all() or not targets.any():
            return self
        line = LogisticRegression(solver="newton-cholesky")
        line.fit(scores.reshape(-1, 1).astype(np.float64), targets.ravel())
        if line.coef_.item() <= 0:
            return self
        steps = IsotonicRegression().fit(scores.ravel().astype(np.float64), targets.ravel())
        return replace(
            self,
            slope=line.coef_.item(),
            offset=line.intercept_.item(),
            curve=(steps.X_thresholds_.tolist(), steps.y_thresholds_.tolist()),
            curve_share=float(targets.sum() / (targets.sum() + _LABELS_TO_HALF_TRUST_A_CURVE)),
        )

    def with_best_f1(self, scores: np.ndarray, targets: np.ndarray) -> "Decision":
        """The threshold for the best F1 of all labels together, or of the rarer of two classes."""
        probabilities = self.probabilities(scores)
        if self.multi_label:
            return replace(self, threshold=_best_cut(targets.ravel(), probabilities.ravel()))
        rarer = int(targets.mean() <= 0.5)
        cut = _best_cut(targets == rarer, probabilities[:, rarer])
        return replace(self, threshold=cut if rarer else 1 - cut)


def by_class(scores: np.ndarray) -> np.ndarray:
    """Scores with a column for each class, also where one score serves two."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


class _GivenScores(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its output, so that scikit-learn can calibrate any scores."""

    def fit(self, scores: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> "_GivenScores":
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1)


def _inverse_temperature(scores: np.ndarray, targets: np.ndarray) -> float:
    logits = by_class(scores)
    classes = np.arange(logits.shape[1])
    # One imagined row of no clear class, as in Platt's method: without it, a holdout with no
    # errors would claim certainty. It also shows scikit-learn every class.
    typical = logits[np.argsort(logits.max(axis=1) - logits.min(axis=1))[len(logits) // 2]]
    logits = np.vstack([logits, np.tile(typical, (len(classes), 1))]).astype(np.float64)
    weights = np.concatenate([np.ones(len(targets)), np.full(len(classes), 1 / len(classes))])
    every_row = np.arange(len(logits))
    calibrator = CalibratedClassifierCV(
        _GivenScores(),
        method="temperature",
        cv=[(every_row, every_row)],
    ).fit(logits, np.concatenate([targets, classes]), sample_weight=weights)
    beta = float(calibrator.calibrated_classifiers_[0].calibrators[0].beta_)
    # scikit-learn takes the softmax of (-score, score), which is the sigmoid of twice the score.
    return 2 * beta if len(classes) == 2 else beta


def _best_cut(truth: np.ndarray, probabilities: np.ndarray) -> float:
    if not truth.any():
        return 0.5
    precision, recall, cuts = precision_recall_curve(truth, probabilities)
    f1 = 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    best = f1[:-1].argmax()
    # Halfway down to the next probability seen, which leaves the most room on both sides.
    return float((cuts[best] + (cuts[best - 1] if best else 0)) / 2)
