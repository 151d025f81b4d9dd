"""Fit the linear model's weights: try settings on held-out rows, then solve the best on all rows.

A setting gives each weight a variance, which says how large it may grow. That is how idf, naive
Bayes and the weights of the views enter: the rows are the same for all, and so can share a pass.
"""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from fastbow._engine import IDF_FORMULAS
from fastbow._support.threads import run_in_order
from fastbow.classify._data.features import Features, empty_rows
from fastbow.classify._data.parts import Part
from fastbow.classify._data.rows import Rows
from fastbow.classify._fitting.calibration import HeldOut, log_losses
from fastbow.classify._fitting.recipe import Recipe, Split
from fastbow.classify._fitting.solver import Machine, Problem, Solved, solve
from fastbow.kernels.lanes import WIDTH
from fastbow.kernels.products import list_pruned, times_pruned

ENOUGH_ROWS = 500  # to calibrate on: with fewer, further folds are held out
_MOST_SCORES, _ROWS_AT_LEAST = 2**21, 1000  # of the held-out rows that are scored
_MOST_TEXT, _TEXT_FOR_MEMORY = 4_000_000, 1 / 100
_MOST_DUALS, _DUALS_FOR_MEMORY = 2**24, 1 / 32  # kept from the trials, to start from
# A weight is pruned if its size, times the length of its feature's column, is below a cut.
_CUTS = (0.002, 0.005, 0.01, 0.02, 0.04)
_WEIGHTS_WORTH_PRUNING = 2**19
_LOSS_TO_PRUNING = 0.005
# Two classes get two machines: one by idf, and one by naive Bayes (Wang and Manning, ACL 2012).
_BLENDS = np.array([[0.5, 0.5], [0.2, 0.8], [0.8, 0.2]], np.float32)
_FEATURES_WORTH_THREADS = 2**17

type Rarity = tuple[bool, int | None]  # whether by naive Bayes, and the fold that it leaves out


class Setting(NamedTuple):
    views: tuple[float, ...]  # the weight of each
    C: float


class Fitted(NamedTuple):
    setting: int
    weights: scipy.sparse.csr_array  # (features, outputs)
    bias: np.ndarray
    held_out: HeldOut


def fit_weights(
    recipe: Recipe,
    split: Split,
    features: Features,
    rows: Rows,
    settings: Sequence[Setting],
    most_machines: int,
) -> Fitted:
    """Settings are tried in order, as far as `most_machines` allow. The first wins a near tie."""
    is_binary = recipe.outputs == 1
    each = 2 if is_binary else recipe.outputs
    held = _held_out_parts(recipe, split, max(most_machines // each, 1))
    settings = settings[: max(most_machines // (each * max(len(held), 1)), 1)]
    search = _Search(recipe, split, features, rows, held)
    recipe.resources.release(rows.load_bytes)
    blends = _BLENDS if is_binary else np.ones((1, 1), np.float32)
    cuts = np.array(_CUTS if features.count * recipe.outputs > _WEIGHTS_WORTH_PRUNING else [0], "f")
    if not held:
        nothing = HeldOut(np.empty((0, recipe.outputs)), split.training.targets[:0], np.empty(0))
        return Fitted(0, *search.final(settings[0], blends[0], cuts[0]), nothing)

    stack = np.concatenate if split.training.targets.ndim == 1 else scipy.sparse.vstack
    targets = stack([part.targets for part in held])
    costs = np.concatenate([part.costs(recipe.class_weights) for part in held])
    scores, duals = search.trials(settings, cuts)
    if is_binary:
        scores = np.einsum("csrm,bm->csbr", scores, blends).reshape(len(cuts), -1, len(costs), 1)
    best = level = 0
    if scores.shape[1] > 1:
        best = _best(log_losses(scores[0], targets, costs))
    if len(cuts) > 1:
        level = _coarsest(log_losses(scores[:, best], targets, costs))
    setting, blend = divmod(best, len(blends))
    weights = np.concatenate([part.weights for part in held])
    held_out = HeldOut(scores[level, best].copy(), targets, weights)
    del scores
    start = None if duals is None else duals[:, setting]
    return Fitted(
        setting, *search.final(settings[setting], blends[blend], cuts[level], start), held_out
    )


def _held_out_parts(recipe: Recipe, split: Split, most_folds: int) -> list[Part]:
    """The rows to score in each round."""
    if split.validation is not None:
        parts = [split.validation]
    else:
        sizes = np.bincount(split.folds[split.folds >= 0])
        count = min(len(sizes), most_folds, int(sizes.cumsum().searchsorted(ENOUGH_ROWS)) + 1)
        parts = [split.training.take(np.flatnonzero(split.folds == fold)) for fold in range(count)]
    most_rows = max(_MOST_SCORES // recipe.outputs, _ROWS_AT_LEAST)
    most_bytes = min(_MOST_TEXT, int(_TEXT_FOR_MEMORY * recipe.resources.memory))
    return [part.take(part.texts.sample(most_rows, most_bytes)) for part in parts]


def _excess(losses: np.ndarray) -> np.ndarray:
    """How much each model loses more than the first, plus the standard error of that."""
    differences = losses - losses[0]
    return differences.mean(axis=1) + differences.std(axis=1) / np.sqrt(losses.shape[1])


def _best(losses: np.ndarray) -> int:
    return int(np.where(_excess(losses) < 0, losses.mean(axis=1), losses[0].mean()).argmin())


def _coarsest(losses: np.ndarray) -> int:
    harmless = _excess(losses) <= _LOSS_TO_PRUNING * losses[0].mean()
    return max(int(harmless.cumprod().sum()) - 1, 0)


class _Search:
    def __init__(
        self, recipe: Recipe, split: Split, features: Features, rows: Rows, held: list[Part]
    ) -> None:
        training, self._recipe, self._features = split.training, recipe, features
        self._edges, self._is_binary = features.edges(), recipe.outputs == 1
        # Naive Bayes must not see a held-out row's class, so each fold is counted apart.
        kinds, rounds = np.ones(rows.count, np.int64), len(held)
        if self._is_binary:
            kinds += training.targets + 2 * np.where(split.folds < rounds, split.folds + 1, 0)
        last_kind = 2 + 2 * rounds if self._is_binary else 1
        threads = recipe.resources.threads if features.count > _FEATURES_WORTH_THREADS else 1

        def at_once(jobs: list[Any]) -> list[Any]:
            results: list[Any] = []
            run_in_order(operator.call, jobs, results.append, threads)
            return results

        tally, *self._held = at_once(
            [functools.partial(rows.tally, features.count, kinds, last_kind)]
            + [functools.partial(features.rows, part.texts.whole()) for part in held]
        )
        self._reach, self._rows = np.sqrt(tally[:, 0]), rows.count
        wanted: list[Rarity] = [(False, None)]
        wanted += [(True, fold) for fold in (None, *range(rounds)) if self._is_binary]
        found = at_once([functools.partial(self._rarity, tally, *kind) for kind in wanted])
        self._rarities = dict(zip(wanted, found, strict=True))
        self._problem = functools.partial(
            Problem,
            rows,
            features.count,
            training.targets if training.targets.ndim == 1 else training.targets.tocsc(),
            training.costs(recipe.class_weights),
            split.folds,
            seed=recipe.seed,
        )

    def _rarity(self, tally: np.ndarray, bayes: bool, fold: int | None) -> np.ndarray:
        """Squared idf or log-count ratios, scaled so that on average a view has length 1."""
        mass, *counts = tally.T
        columns = [each for n, each in enumerate(counts) if fold is None or n // 2 != fold + 1]
        first, second = (sum(columns[side::2], np.zeros(len(mass), "f")) for side in (0, 1))
        if bayes:
            scale = np.log((second + 1) / (first + 1))
            for start, end in itertools.pairwise(self._edges):
                sizes = [side[start:end].sum() + end - start + 1 for side in (first, second)]
                scale[start:end] += np.log(sizes[0] / sizes[1])
        else:
            scale = IDF_FORMULAS["sklearn"](self._rows, first + second)
        scale *= scale
        # All views of words are scaled alike, or long phrases would lose what they gain by rarity.
        for first_view, last_view in self._features.views.by_engine():
            own = slice(self._edges[first_view], self._edges[last_view])
            length = (scale[own] * mass[own]).sum() / self._rows / (last_view - first_view)
            scale[own] /= length or 1
        return scale

    def _variances(self, prior: tuple[tuple[float, ...], Rarity]) -> np.ndarray:
        views, rarity = prior
        shares = np.array(views, np.float32) / np.float32(sum(views))
        return self._rarities[rarity] * shares.repeat(np.diff(self._edges))

    def _machines(self, settings: Sequence[Setting], fold: int | None) -> list[Machine]:
        """Neighbours share their variances where they can, which makes their group quicker."""
        if self._is_binary:
            rarities = (False, None), (True, fold)
            return [
                Machine(1, s.C, (s.views, rarity), fold) for rarity in rarities for s in settings
            ]
        labels = range(self._recipe.outputs)
        return [Machine(n, s.C, (s.views, (False, None)), fold) for s in settings for n in labels]

    def _by_setting(self, array: np.ndarray, settings: int) -> np.ndarray:
        """The last axis, of `_machines`, as (settings, a setting's machines)."""
        if self._is_binary:
            return array.reshape(*array.shape[:-1], 2, settings).swapaxes(-1, -2)
        return array.reshape(*array.shape[:-1], settings, -1)

    def trials(
        self, settings: Sequence[Setting], cuts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The scores of the held rows: (cuts, settings, rows, a setting's machines). Also, if
        there is room, the first fold's duals: (rows, settings, a setting's machines)."""
        rows, self._held = self._held, []
        machines = [each for fold in range(len(rows)) for each in self._machines(settings, fold)]
        in_a_fold = len(machines) // len(rows)
        scores = [np.empty((len(cuts), len(each.splits) - 1, in_a_fold), "f") for each in rows]

        room = min(_MOST_DUALS, _DUALS_FOR_MEMORY * self._recipe.resources.memory)
        duals = np.empty((self._rows, in_a_fold), "f") if self._rows * in_a_fold <= room else None

        def score(group: Solved) -> None:
            width = len(group.bias)
            folds, places = np.divmod(group.first + np.arange(width), in_a_fold)
            for fold in range(folds[0], folds[-1] + 1):
                found = np.empty((scores[fold].shape[1], len(cuts), WIDTH), np.float32)
                times_pruned(rows[fold], group.weights, group.stride, self._reach, cuts, found)
                first, last = np.flatnonzero(folds == fold)[[0, -1]]
                found = found[..., first : last + 1] + group.bias[first : last + 1]
                scores[fold][..., places[first] : places[last] + 1] = found.transpose(1, 0, 2)
                if fold == 0 and duals is not None:
                    duals[:, places[0] : places[last] + 1] = group.duals[:, : last + 1]

        solve(self._problem(self._variances), machines, score, self._recipe.resources)
        joined = np.concatenate(scores, axis=1) if len(scores) > 1 else scores[0]
        return (
            self._by_setting(joined, len(settings)).transpose(0, 2, 1, 3),
            None if duals is None else self._by_setting(duals, len(settings)),
        )

    def final(
        self, setting: Setting, blend: np.ndarray, cut: float, start: np.ndarray | None = None
    ) -> tuple[scipy.sparse.csr_array, np.ndarray]:
        count, outputs = self._features.count, self._recipe.outputs

        def pruned(group: Solved) -> tuple[np.ndarray, ...]:
            width = len(group.bias)
            kept = empty_rows(count, count * width)
            size = list_pruned(group.weights, group.stride, width, self._reach, float(cut), kept)
            features = np.arange(count, dtype=np.int32).repeat(np.diff(kept.splits))
            return (
                features,
                kept.columns[:size] + group.first,
                kept.values[:size].copy(),
                group.bias,
            )

        problem, machines = self._problem(self._variances), self._machines([setting], None)
        groups = solve(problem, machines, pruned, self._recipe.resources, start)
        features, columns, values, bias = map(np.concatenate, zip(*groups, strict=True))
        del groups
        if self._is_binary:
            values, columns, bias = values * blend[columns], 0 * columns, bias[None] @ blend
        return scipy.sparse.csr_array((values, (features, columns)), (count, outputs)), bias
