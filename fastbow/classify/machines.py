"""One linear support vector machine for each score, its class against the rest.

Only rows within a machine's margin shape it, and among many classes those are few. So a small
class is solved on a sample first, and then on the rows that this puts near the margin, until the
loss on the rows left out is a negligible part of the objective. What the solver found without
them is a lower bound on the optimum, so that loss bounds the distance to it.
"""

from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csr_array
from sklearn.svm import _liblinear

from fastbow._support.allocation import release_freed_memory
from fastbow._support.progress import bar
from fastbow._support.threads import ForkSafeLock
from fastbow.classify.model import Recipe

# Work is entries times classes.
_WORK_OF_A_GROUP, _MOST_IN_A_GROUP = 40_000_000, 32
_WORK_WORTH_PROCESSES = 500_000_000
_MANY_ENTRIES = 2_000_000
_SQUARED_HINGE_IN_THE_DUAL, _MOST_PASSES = 1, 1000
_TOLERANCE = 0.3  # Tighter ones take longer, for the same accuracy on validation rows.
_SAMPLED_FOR_A_MEMBER, _SAMPLED_BESIDES = 4, 400
_LARGEST_SAMPLE = 0.25  # of the rows: past that, solving twice saves nothing
_NEAR_MARGIN = -0.9
_LEFT_OUT_LOSS = 0.02  # as a share of the objective

# liblinear has one random generator in a process, so solves at once would not be repeatable.
_SOLVING = ForkSafeLock()


def fit_machines(
    features: csr_array, targets: np.ndarray, row_weights: np.ndarray, C: float, recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, shape (features, outputs), and the biases."""
    if features.indices.dtype != np.int32:
        raise ValueError(
            f"The texts have {features.nnz:,} terms between them, and the linear model takes "
            'under 2**31. Use fewer texts, a lower max_tokens, or model="dense".'
        )
    if features.nnz > _MANY_ENTRIES:
        release_freed_memory()
    seed = int(np.random.default_rng(recipe.seed).integers(2**31))
    problem = _Problem(features, C * row_weights, seed)
    size = np.clip(_WORK_OF_A_GROUP // features.nnz, 1, _MOST_IN_A_GROUP)
    groups = np.split(np.arange(recipe.outputs), range(size, recipe.outputs, size))
    many = len(groups) > 1 and features.nnz * recipe.outputs > _WORK_WORTH_PROCESSES
    results = Parallel(-1 if many else 1, return_as="generator")(
        delayed(_fit_group)(problem, _members(targets, group, recipe.outputs)) for group in groups
    )
    fitted = np.empty((features.shape[1] + 1, recipe.outputs), np.float32)
    with bar("Training", total=recipe.outputs, wanted=recipe.progress) as shown:
        for machines, group in zip(results, groups, strict=True):
            fitted[:, group[0] : group[-1] + 1] = machines.T
            shown.update(len(group))
    return fitted[:-1], fitted[-1]


class _Problem(NamedTuple):
    features: csr_array
    costs: np.ndarray  # of each row's squared hinge loss
    seed: int


def _members(targets: np.ndarray, group: np.ndarray, outputs: int) -> np.ndarray:
    """Whether each row is in each class, shape (classes, rows)."""
    if targets.ndim == 2:
        return targets.T[group]
    return targets == group[:, None] + (outputs == 1)  # a lone score is the second class's


def _fit_group(problem: _Problem, members: np.ndarray) -> np.ndarray:
    """For each class, its weights followed by its bias."""
    features, costs, seed = problem
    share = (_SAMPLED_FOR_A_MEMBER * members.sum(axis=1) + _SAMPLED_BESIDES) / len(costs)
    share[share > _LARGEST_SAMPLE] = 1
    sampled = members | (np.random.default_rng(seed).random(len(costs)) < share[:, None])
    machines = _solve(problem, members, sampled)

    used, pending, near = np.zeros_like(members), np.flatnonzero(share < 1), _NEAR_MARGIN
    while len(pending):
        current = machines[pending]
        scores = (features @ current[:, :-1].T).T + current[:, -1:]
        losses = costs * np.maximum(1 - np.where(members[pending], scores, -scores), 0) ** 2
        objective = np.einsum("ij,ij->i", current, current) / 2 + losses.sum(axis=1)
        unsettled = losses.sum(axis=1, where=~used[pending]) > _LEFT_OUT_LOSS * objective
        pending = pending[unsettled]
        used[pending] |= members[pending] | (scores[unsettled] > near)
        machines[pending] = _solve(problem, members[pending], used[pending])
        near = -1  # Every further round takes in all rows with a loss, so the rounds end.
    return machines


def _solve(problem: _Problem, members: np.ndarray, used: np.ndarray) -> np.ndarray:
    """As `_fit_group`, with each class on the rows that `used` marks for it."""
    features, costs, seed = problem
    machines = np.zeros((len(members), features.shape[1] + 1), np.float32)
    for machine, is_member, rows in zip(machines, members, map(np.flatnonzero, used), strict=True):
        sides = is_member[rows]
        if sides.all() or not sides.any():
            machine[-1] = 1 if sides.any() else -1
        else:
            some = features if len(rows) == len(costs) else features[rows]
            machine[:] = _linear_svc(some, sides, costs[rows], seed)
    return machines


def _linear_svc(features: csr_array, sides: np.ndarray, costs: np.ndarray, seed: int) -> np.ndarray:
    """What `LinearSVC.fit` calls. Its checks outlast a small solve, and it copies to float64."""
    with _SOLVING:
        _liblinear.set_verbosity_wrap(0)
        weights, _ = _liblinear.train_wrap(
            features,
            sides.astype(np.float64),
            is_sparse=True,
            solver_type=_SQUARED_HINGE_IN_THE_DUAL,
            eps=_TOLERANCE,
            bias=1,
            C=1,
            class_weight=np.ones(2),
            max_iter=_MOST_PASSES,
            random_seed=seed,
            epsilon=0,
            sample_weight=costs,
        )
    return weights[0]
