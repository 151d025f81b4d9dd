"""Solve any number of linear support vector machines, in groups that share each pass over the rows.

A machine's steps do not depend on its group, so neither threads nor memory change its weights.
"""

import itertools
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastbow._support.progress import bar
from fastbow._support.threads import run_in_order, thread_count
from fastbow.classify._data.labels import Targets
from fastbow.classify._data.notes import warn
from fastbow.classify._data.rows import Resources, Rows
from fastbow.kernels.descent import (
    BIAS,
    GAP,
    OBJECTIVE,
    RUNNING,
    Machines,
    apply_duals,
    descend,
    descend_narrow,
)
from fastbow.kernels.lanes import NARROW_WIDTH, WIDTH

TOLERANCE = 0.05
"""A machine is done when the duality gap that a pass met, and closed, is this share of the
objective. What remains after that pass is several times smaller."""
_MOST_PASSES = 1000
_SHARE_OF_MEMORY = 1 / 4
_CACHE_BYTES = 2**23


class Machine(NamedTuple):
    """One class against the rest."""

    label: int
    C: float
    prior: Hashable  # names the variances of its weights
    fold: int | None = None  # whose rows it leaves out


class Problem(NamedTuple):
    rows: Rows
    features: int
    targets: Targets  # if multi-label, by columns
    costs: np.ndarray
    folds: np.ndarray
    variances: Callable[[Any], np.ndarray]  # float32, for each feature, from a `Machine.prior`
    seed: int


class Solved(NamedTuple):
    """A group of machines, from number `first` on."""

    first: int
    weights: np.ndarray  # a table of features, as in `kernels.products`
    stride: int  # its width, which may exceed the number of machines
    bias: np.ndarray
    duals: np.ndarray  # (rows, machines)


def solve[Result](
    problem: Problem,
    machines: Sequence[Machine],
    use: Callable[[Solved], Result],
    resources: Resources,
    start: np.ndarray | None = None,
) -> list[Result]:
    """What `use`, on any thread, makes of each group: all the weights at once might not fit.

    `start` has duals to begin with, (rows, machines), where no machine leaves a fold out.
    """
    width, threads = _grouping(problem, len(machines), resources)
    abandoned, results, unsettled = threading.Event(), [], []

    def work(first: int) -> tuple[Result, int]:
        group = _blank(problem, machines[first : first + width])
        duals = group.duals[:-WIDTH].reshape(-1, group.width)
        if start is not None:
            duals[:] = start[:, first : first + width]
            for load in problem.rows.loads():
                apply_duals(*load, group)
        unsettled.append(_descend(problem, group, abandoned))
        resources.release(problem.rows.load_bytes)
        bias = group.lanes[BIAS, : group.width]
        return use(Solved(first, group.weights, group.stride, bias, duals)), group.width

    def take(done: tuple[Result, int]) -> None:
        results.append(done[0])
        shown.update(done[1])
        resources.release(_machine_bytes(problem) * width)

    try:
        with bar("Training", total=len(machines), wanted=resources.progress) as shown:
            run_in_order(work, range(0, len(machines), width), take, threads)
    finally:
        abandoned.set()  # After Ctrl-C, other threads would go on.
    if sum(unsettled):
        warn(
            f"The solver did not converge in {_MOST_PASSES:,} passes, for {sum(unsettled):,} of "
            f"{len(machines):,} machines. Lower C, or the largest class or sample weights."
        )
    return results


def _machine_bytes(problem: Problem) -> int:
    return 4 * (2 * problem.features + 3 * problem.rows.count)


def _grouping(problem: Problem, count: int, resources: Resources) -> tuple[int, int]:
    """The machines in a group, and the groups to solve at once."""
    threads = thread_count(resources.threads)
    each = _machine_bytes(problem)
    room = max(int(_SHARE_OF_MEMORY * resources.memory // each), 1)
    width, halves = WIDTH, min(threads, 2)
    if room < min(count, WIDTH * halves):  # A narrow group takes the room of a power of two.
        width = 1 << max(room // halves, 1).bit_length() - 1
    elif each * count > _CACHE_BYTES:  # Out of the cache, a narrower group is quicker.
        width = min(width, -(-count // halves))
    loads = int(_SHARE_OF_MEMORY * resources.memory // max(problem.rows.load_bytes, 1))
    return width, max(min(threads, room // width, loads), 1)


def _table(length: int, width: int) -> np.ndarray:
    """Zeros that start on a cache line. Not from a pool, which would keep them past their use."""
    table = np.zeros(length * width + 2 * WIDTH, np.float32)
    return table[-table.ctypes.data // 4 % WIDTH :][: length * width + WIDTH]


def _blank(problem: Problem, machines: Sequence[Machine]) -> Machines:
    width, count = len(machines), problem.rows.count
    labels, C, priors, folds = map(list, zip(*machines, strict=True))
    costs, duals, lengths = (_table(count, width) for _ in range(3))
    targets, sided = problem.targets, costs[:-WIDTH].reshape(count, width)
    row_costs, sided[:] = problem.costs.astype(np.float32), C
    members = targets[:, None] == labels if targets.ndim == 1 else targets[:, labels].toarray()
    sided *= (members.view(np.int8) * 2 - 1) * row_costs[:, None]
    if folds[0] is not None:
        sided *= problem.folds[:, None] != folds

    # A narrow group has each feature's variances beside its weights: one cache miss, not two.
    is_narrow = width <= NARROW_WIDTH
    stride = 2 << (width - 1).bit_length() if is_narrow else width
    weights = _table(problem.features, stride)
    if shared := len(set(priors)) == 1 and not is_narrow:
        variances = problem.variances(priors[0])
    else:
        variances = weights[stride // 2 :] if is_narrow else _table(problem.features, stride)
        table = variances[: problem.features * stride].reshape(-1, stride)
        for prior, run in itertools.groupby(range(width), priors.__getitem__):
            lanes = list(run)
            table[:, lanes[0] : lanes[-1] + 1] = problem.variances(prior)[:, None]
    state = np.zeros((4, WIDTH), np.float32)
    state[RUNNING, :width] = 1
    return Machines(width, costs, duals, lengths, stride, weights, variances, shared, state)


def _descend(problem: Problem, group: Machines, abandoned: threading.Event) -> int:
    """Pass over the rows, each time in a new order. Returns how many machines did not converge."""
    random, lanes = np.random.default_rng(problem.seed), group.lanes
    one_pass = descend_narrow if group.width <= NARROW_WIDTH else descend
    for _ in range(_MOST_PASSES):
        lanes[GAP] = lanes[OBJECTIVE] = 0
        for rows, numbers in problem.rows.loads(random):
            if abandoned.is_set():
                return 0
            one_pass(rows, numbers, random.permutation(len(numbers)), group)
        lanes[RUNNING, lanes[GAP] <= TOLERANCE * lanes[OBJECTIVE]] = 0
        if not lanes[RUNNING].any():
            break
    if not np.isfinite(lanes[BIAS]).all():
        raise ValueError("C, or a class or sample weight, is too large to compute with.")
    return int(lanes[RUNNING].sum())
