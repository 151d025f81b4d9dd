"""Linear support vector machines, up to 16 at once, by descent on one row's duals at a time.

The method is that of Hsieh et al. (ICML 2008). Tables are as in `products`.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from fastbow.kernels.feature_index import SparseRows
from fastbow.kernels.intrinsics import address_of, prefetch, smaller
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    every,
    if_positive,
    load,
    multiply_add,
    narrow_zeros,
    nonzero_bits,
    store,
    zeros,
)
from fastbow.kernels.products import row_times_table

# The rows of `Machines.lanes`. A lane that is not RUNNING (1 or 0) takes steps of 0.
RUNNING, BIAS, GAP, OBJECTIVE = range(4)
BIAS_VARIANCE = 0.25
_PREFETCHED_ENTRIES = 256


class Machines(NamedTuple):
    """Each minimizes sum(weight² / variance) / 2 + sum(cost * max(0, 1 - side * score)²)."""

    width: int
    costs: np.ndarray  # a table of rows: cost * side, and so 0 for a row that is left out
    duals: np.ndarray  # a table of rows
    lengths: np.ndarray  # a table of rows: sum(variance * value²), or 0 until it is needed
    stride: int  # the width of the next two tables, which may be one
    weights: np.ndarray  # a table of features
    variances: np.ndarray  # a table of features; if `shared`, of width 1
    shared: bool
    lanes: np.ndarray  # float32, (4, 16)


@inline
def _variance(machines: Machines, feature: int, like: Lanes) -> Lanes:
    if machines.shared:
        return every(machines.variances[uint64(feature)], like)
    return load(machines.variances, feature * machines.stride, like)


@inline
def _length(rows: SparseRows, row: int, machines: Machines, at: int, running: Lanes) -> Lanes:
    stored = load(machines.lengths, at, running)
    if not nonzero_bits(stored * running):
        length = every(BIAS_VARIANCE, running)
        for entry in range(uint64(rows.splits[row]), uint64(rows.splits[row + 1])):
            value = rows.values[entry]
            length = length + _variance(machines, rows.columns[entry], running) * (value * value)
        stored = if_positive(running, length, stored)
        store(machines.lengths, at, stored)
    return stored


@inline
def _add_row(rows: SparseRows, row: int, step: Lanes, machines: Machines) -> None:
    weights = machines.weights
    for entry in range(uint64(rows.splits[row]), uint64(rows.splits[row + 1])):
        feature = rows.columns[entry]
        change = _variance(machines, feature, step) * rows.values[entry]
        at = feature * machines.stride
        store(weights, at, multiply_add(step, change, load(weights, at, step)))


@inline
def _prefetch_row(rows: SparseRows, row: int) -> None:
    first = rows.splits[row]
    for entry in range(first, smaller(rows.splits[row + 1], first + _PREFETCHED_ENTRIES), WIDTH):
        prefetch(address_of(rows.columns) + 4 * entry)
        prefetch(address_of(rows.values) + 4 * entry)


@kernel
def apply_duals(rows: SparseRows, numbers: np.ndarray, machines: Machines) -> None:
    """Add to the weights what the rows' duals stand for, to start from those."""
    lanes, zero = machines.lanes, zeros()
    running, bias = load(lanes, WIDTH * RUNNING, zero), load(lanes, WIDTH * BIAS, zero)
    for row in range(len(numbers)):
        at = numbers[row] * machines.width
        side = if_positive(load(machines.costs, at, zero), 1, -1)
        step = load(machines.duals, at, zero) * running * side
        if nonzero_bits(step):
            _add_row(rows, row, step, machines)
            bias = multiply_add(step, BIAS_VARIANCE, bias)
    store(lanes, WIDTH * BIAS, bias)


@inline
def _descend(
    rows: SparseRows, numbers: np.ndarray, order: np.ndarray, machines: Machines, zero: Lanes
) -> None:
    """Give each row of `order` its best duals. `numbers` are the rows' places in the tables.

    Adds the rows' parts of the duality GAP, and of the OBJECTIVE: at the optimum, half the duals.
    """
    width, lanes = machines.width, machines.lanes
    running, bias = load(lanes, WIDTH * RUNNING, zero), load(lanes, WIDTH * BIAS, zero)
    gap, objective = load(lanes, WIDTH * GAP, zero), load(lanes, WIDTH * OBJECTIVE, zero)
    for place in range(len(order)):
        row = order[place]
        _prefetch_row(rows, order[smaller(place + 1, len(order) - 1)])
        at = numbers[row] * width
        sided_cost, stored = (
            load(machines.costs, at, zero) * running,
            load(machines.duals, at, zero),
        )
        if not nonzero_bits(sided_cost):
            continue
        side, cost, dual = if_positive(sided_cost, 1, -1), absolute(sided_cost), stored * running
        score = row_times_table(rows, row, machines.weights, machines.stride, zero) + bias
        shortfall = every(1, zero) - side * score
        loss = if_positive(shortfall, shortfall, 0)
        pull = cost * loss * 2 - dual
        if nonzero_bits(pull):
            gap = gap + if_positive(cost, pull * pull / (cost * 4), 0) + dual * (loss - shortfall)
            curvature = cost * _length(rows, row, machines, at, running) * 2 + 1
            step = (cost * shortfall * 2 - dual) / curvature
            step = if_positive(dual + step, step, dual * -1)
            store(machines.duals, at, stored + step)
            _add_row(rows, row, step * side, machines)
            bias, dual = multiply_add(step * side, BIAS_VARIANCE, bias), dual + step
        objective = multiply_add(dual, 0.5, objective)
    store(lanes, WIDTH * BIAS, bias)
    store(lanes, WIDTH * GAP, gap)
    store(lanes, WIDTH * OBJECTIVE, objective)


@kernel
def descend(rows: SparseRows, numbers: np.ndarray, order: np.ndarray, machines: Machines) -> None:
    _descend(rows, numbers, order, machines, zeros())


@kernel
def descend_narrow(
    rows: SparseRows, numbers: np.ndarray, order: np.ndarray, machines: Machines
) -> None:
    """The same for up to 4 machines, whose weights of a feature then lie in one cache line."""
    _descend(rows, numbers, order, machines, narrow_zeros())
