"""Score rows that a model has not seen, and calibrate by them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastbow.classify.decision import Decision
from fastbow.classify.model import Model, Part, Recipe
from fastbow.classify.notes import warn

_ENOUGH_TO_CALIBRATE = 500
_TOO_FEW_TO_CALIBRATE = 10
# With this many rows, a trial model on half of them calibrates as well, in half the time.
_PLENTY_FOR_A_CLASS = 5000


class HeldOut(NamedTuple):
    """The scores and the true targets of each round of validation."""

    scores: list[np.ndarray]
    targets: list[np.ndarray]

    @property
    def rows(self) -> int:
        return sum(map(len, self.targets))


def usual_share(kind: type[Model], rows: int, classes: int) -> float:
    if kind.stops_early:
        return 0.1
    if rows >= _PLENTY_FOR_A_CLASS * classes:
        return 0.5
    # Up to a fifth spares further trials. The tenth more allows for duplicates, which count once.
    return min(max(1.1 * _ENOUGH_TO_CALIBRATE / rows, 0.1), 0.2)


def validate(
    kind: type[Model], recipe: Recipe, pairs: Iterable[tuple[Part, Part]]
) -> tuple[Model | None, HeldOut]:
    """Train on one part of a pair and score the other; again, if that gave few scores."""
    model, held_out = None, HeldOut([], [])
    for training, validation in pairs:
        model = kind.train(recipe, training, validation)
        held_out.scores.append(model.scores(validation.texts))
        held_out.targets.append(validation.targets)
        if kind.stops_early or held_out.rows >= _ENOUGH_TO_CALIBRATE:
            break
    return model, held_out


def decide(training: np.ndarray, held_out: HeldOut, threshold: float | str | None) -> Decision:
    """`training` has the targets of the training rows."""
    multi_label = training.ndim == 2
    decision = Decision(multi_label, at_least_one=multi_label and bool(training.any(1).all()))
    threshold = "f1" if threshold is None and multi_label else threshold
    if held_out.rows < _TOO_FEW_TO_CALIBRATE:
        warn("There are too few rows to validate on, so the probabilities are not calibrated.")
    else:
        scores, targets = map(np.concatenate, held_out)
        decision = decision.calibrated(scores, targets)
        if threshold == "f1":
            decision = decision.with_best_f1(scores, targets)
    if threshold is None or threshold == "f1":
        return decision
    return replace(decision, threshold=float(threshold), at_least_one=False)
