"""Fit probabilities and thresholds to the scores of rows that were held out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastbow.classify._data.labels import Targets
from fastbow.classify._data.notes import warn
from fastbow.classify._fitting.decision import Decision, sigmoid

_TOO_FEW_ROWS = 10
_MOST_STEPS, _SETTLED = 30, 0.01
_SCORE_BINS = 1024
_LABELS_TO_HALF_TRUST_A_CURVE = 200
_LABELS_FOR_OWN_THRESHOLD, _F1_WORTH_OWN_THRESHOLD = 40, 0.02
_NEVER_CHOSEN = 1e-3


class HeldOut(NamedTuple):
    scores: np.ndarray  # float32, (rows, outputs)
    targets: Targets
    weights: np.ndarray


def decide(training: Targets, held_out: HeldOut) -> Decision:
    """One temperature, or for multi-label data one curve for all labels."""
    scores, targets, weights = held_out
    multi_label = training.ndim == 2
    decision = Decision(
        multi_label, at_least_one=multi_label and bool(np.diff(training.indptr).all())
    )
    if len(scores) < _TOO_FEW_ROWS:
        warn("There are too few rows to validate on, so the probabilities are not calibrated well.")
    if not len(scores):
        return decision
    weights = weights / weights.mean()
    if multi_label:
        decision = _with_curve(decision, scores, targets, weights)
        return _with_thresholds(
            decision, decision.probabilities(scores), targets.toarray(), weights
        )
    decision = replace(decision, slope=float(_temperatures(scores[None], targets, weights)[0][0]))
    if scores.shape[1] > 1:
        return decision
    rarer = int(targets @ weights <= len(weights) / 2)
    cut = _best_cut(targets == rarer, decision.probabilities(scores)[:, rarer], weights)
    return replace(decision, threshold=cut if rarer else 1 - cut)


def log_losses(scores: np.ndarray, targets: Targets, weights: np.ndarray) -> np.ndarray:
    """For scores of shape (models, rows, outputs), each row's weighted loss once calibrated."""
    weights = weights / weights.mean()
    if targets.ndim == 1:
        return _temperatures(scores, targets, weights)[1] * weights
    losses = []
    for each in scores:
        slope, offset = _line(*_histogram(each, targets, weights))
        logits = np.minimum(slope * each + offset, 80)
        losses.append(np.log1p(np.exp(logits)).sum(axis=1) - targets.multiply(logits).sum(axis=1))
    return np.array(losses) * weights


def _temperatures(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's best slope, by Newton's method, and its rows' losses."""
    models, rows, outputs = scores.shape
    logits = np.zeros((models, max(outputs, 2), rows + 1), np.float32)
    logits[:, -outputs:, :rows] = scores.transpose(0, 2, 1)
    logits -= logits.max(axis=1, keepdims=True)
    # One imagined row of no clear class, as in Platt's method: without it, a holdout with no
    # errors would claim certainty.
    depths = -logits[:, :, :rows].mean(axis=1)
    typical = depths.argpartition(rows // 2)[:, rows // 2]
    logits[:, :, rows] = logits[np.arange(models), :, typical]
    depth = depths[np.arange(models), typical]
    truth = np.column_stack([logits[:, targets, np.arange(rows)], -depth])
    weights = np.append(weights, 1)

    usual = (np.log(logits.shape[1]) + 2) / np.where(depth > 0, depth, 1)
    slopes = usual
    for _ in range(_MOST_STEPS):
        odds = np.exp(logits * slopes.astype(np.float32)[:, None, None])
        total = odds.sum(axis=1)
        losses = np.log(total) - slopes[:, None] * truth
        mean = np.multiply(odds, logits, out=odds).sum(axis=1) / total
        variance = np.multiply(odds, logits, out=odds).sum(axis=1) / total - mean**2
        step = ((truth - mean) @ weights) / np.maximum(
            variance @ weights, np.finfo(np.float32).tiny
        )
        before, slopes = (
            slopes,
            np.clip(slopes + step, np.maximum(slopes / 3, usual / 100), slopes * 3),
        )
        if (np.abs(slopes - before) <= _SETTLED * before).all():
            break
    return slopes, losses[:, :rows]


def _histogram(scores: np.ndarray, targets: Targets, weights: np.ndarray) -> list[np.ndarray]:
    """For narrow ranges of scores: the middle, the weight of all cells, and that of the labels."""
    low, width = scores.min(), max(float(np.ptp(scores)) / (_SCORE_BINS - 1), 1e-9)
    bins = ((scores - low) / width + 0.5).astype(np.intp)
    rows, columns = targets.nonzero()
    cells = np.bincount(bins.ravel(), weights.repeat(scores.shape[1]), _SCORE_BINS)
    labelled = np.bincount(bins[rows, columns], weights[rows], _SCORE_BINS)
    return [each[cells > 0] for each in (low + width * np.arange(_SCORE_BINS), cells, labelled)]


def _line(scores: np.ndarray, cells: np.ndarray, labelled: np.ndarray) -> tuple[float, float]:
    """The slope and offset of a logistic regression, with Platt's softened targets."""
    present, absent = labelled.sum(), (cells - labelled).sum()
    soft = labelled * (present + 1) / (present + 2) + (cells - labelled) / (absent + 2)
    inputs = np.stack([scores, np.ones(len(scores))])
    line = np.array([0, np.log((present + 1) / (absent + 1))])
    for _ in range(4 * _MOST_STEPS):
        shares = sigmoid(line @ inputs)
        curvature = inputs * (cells * shares * (1 - shares)) @ inputs.T
        step = np.linalg.lstsq(curvature, inputs @ (soft - cells * shares))[0]
        change = np.abs(step @ inputs) @ soft / soft.sum()
        line += step / max(change, 1)  # A full step from afar overshoots.
        if change < _SETTLED:
            break
    return (float(line[0]), float(line[1])) if line[0] > 0 else (1.0, 0.0)


def _with_curve(
    decision: Decision, scores: np.ndarray, targets: Targets, weights: np.ndarray
) -> Decision:
    from scipy.optimize import isotonic_regression  # slow to import, and of no use in predicting

    middles, cells, labelled = _histogram(scores, targets, weights)
    # One imagined error at the top, or the few highest scores would make a step at certainty.
    doubted = np.append(cells[:-1], cells[-1] + 1)
    steps = isotonic_regression(labelled / doubted, weights=doubted)
    corners = np.union1d(steps.blocks[:-1], steps.blocks[1:] - 1)
    slope, offset = _line(middles, cells, labelled)
    return replace(
        decision,
        slope=slope,
        offset=offset,
        curve=(middles[corners].tolist(), steps.x[corners].clip(0, 1).tolist()),
        curve_share=targets.nnz / (targets.nnz + _LABELS_TO_HALF_TRUST_A_CURVE),
    )


def _with_thresholds(
    decision: Decision, probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> Decision:
    """The cut for the best F1 of all labels together.

    A label gets its own if, found on either half of the rows, that does better on the other half.
    """
    rows, columns = np.nonzero((probabilities > _NEVER_CHOSEN) | truth)
    shared = _best_cut(truth[rows, columns], probabilities[rows, columns], weights[rows])
    cuts, is_odd = np.full(truth.shape[1], shared), np.arange(len(truth)) % 2 == 1
    for label in np.flatnonzero(truth.sum(axis=0) >= _LABELS_FOR_OWN_THRESHOLD):
        column = has, shares, _ = truth[:, label], probabilities[:, label], weights
        by_even, by_odd = (
            _best_cut(*(each[half] for each in column)) for half in (~is_odd, is_odd)
        )
        own, usual = (
            2 * ((shares > cut) & has) @ weights / (((shares > cut) + 1.0 * has) @ weights)
            for cut in (np.where(is_odd, by_even, by_odd), shared)
        )
        if own > usual + _F1_WORTH_OWN_THRESHOLD:
            cuts[label] = _best_cut(*column)
    return replace(decision, threshold=shared if (cuts == shared).all() else cuts.tolist())


def _best_cut(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The threshold with the best F1."""
    if not truth.any():
        return 0.5
    cuts, place = np.unique(probabilities, return_inverse=True)
    chosen, right = (np.bincount(place, w)[::-1].cumsum()[::-1] for w in (weights, weights * truth))
    best = (right / (chosen + right[0])).argmax()
    # Halfway down to the next probability seen, which leaves the most room on both sides.
    return float((cuts[best] + (cuts[best - 1] if best else 0)) / 2)
