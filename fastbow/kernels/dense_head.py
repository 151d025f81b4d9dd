"""Training a dense head on the CPU: a sparse batch times the first weights, and Adam's update."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from fastbow.kernels.intrinsics import address_of, prefetch
from fastbow.kernels.jit import inline, kernel

NO_ENTRY = -1
_ROWS_AHEAD = 8
_LINE_BYTES = 64
_TINY = float32(1e-30)  # Moments decay into subnormal numbers, on which some CPUs are slow.


class Entries(NamedTuple):
    """A batch, as some rows of a CSR matrix."""

    columns: np.ndarray  # int32
    values: np.ndarray  # float32
    row_splits: np.ndarray  # int64, (batch + 1,)


class Weights(NamedTuple):
    """Each float32, (features, units)."""

    values: np.ndarray
    means: np.ndarray
    squares: np.ndarray


class Rule(NamedTuple):
    """Adam's numbers for one step."""

    rate: float32  # with the correction of the moments' bias
    beta_1: float32
    beta_2: float32
    epsilon: float32
    l1: float32
    l2: float32


class Chains(NamedTuple):
    """A batch's entries, linked by column. Each int32."""

    heads: np.ndarray  # (features,): NO_ENTRY between calls
    links: np.ndarray  # (entries,)
    rows: np.ndarray  # (entries,)
    touched: np.ndarray  # (entries,): the distinct columns


@inline
def _prefetch_row(table: np.ndarray, row: int) -> None:
    size = 4 * table.shape[1]
    for offset in range(0, size, _LINE_BYTES):
        prefetch(address_of(table) + row * size + offset)


@inline
def _add_scaled(total: np.ndarray, addend: np.ndarray, scale: float) -> None:
    for unit in range(uint64(len(total))):
        total[unit] += scale * addend[unit]


@inline
def _has_any(row: np.ndarray) -> bool:
    for value in row:  # noqa: SIM110
        if value != 0:
            return True
    return False


@kernel
def multiply(batch: Entries, weights: np.ndarray, outputs: np.ndarray) -> None:
    """Add `batch @ weights` to `outputs`. `weights` is read-only."""
    columns, values, row_splits = batch
    for row in range(len(outputs)):
        for entry in range(row_splits[row], row_splits[row + 1]):
            _prefetch_row(weights, columns[uint64(min(entry + _ROWS_AHEAD, len(columns) - 1))])
            column = uint64(columns[uint64(entry)])
            _add_scaled(outputs[row], weights[column], values[uint64(entry)])


@inline
def _update_row(weights: Weights, row: int, gradient: np.ndarray, rule: Rule, steps: int) -> None:
    """Adam's step, for a row that was last updated `steps` ago. See `LazyAdam`."""
    one, zero = float32(1), float32(0)
    rate, kept, square_decay = rule.rate, one, rule.beta_2
    if steps > 1:
        kept, square_decay = rule.beta_1 ** (steps - 1), rule.beta_2**steps
        rate *= (one - kept * rule.beta_1) / (one - rule.beta_1)
    values, means, squares = weights.values[row], weights.means[row], weights.squares[row]
    for unit in range(uint64(len(values))):
        value = values[unit]
        sign = float32(value > zero) - float32(value < zero)
        slope = gradient[unit] + rule.l1 * sign + (rule.l2 + rule.l2) * value
        mean = rule.beta_1 * means[unit] + (one - rule.beta_1) * slope
        square = square_decay * squares[unit] + (one - rule.beta_2) * slope * slope
        values[unit] = value - rate * mean / (np.sqrt(square) + rule.epsilon)
        mean *= kept
        means[unit] = zero if abs(mean) < _TINY else mean
        squares[unit] = zero if square < _TINY else square


@kernel
def update(weights: Weights, gradient: np.ndarray, rule: Rule) -> None:
    """Adam's step for weights of shape (1, size), and a flat gradient."""
    _update_row(weights, 0, gradient, rule, 1)


@inline
def _chain(batch: Entries, chains: Chains) -> int:
    """Return the number of distinct columns."""
    count, first = 0, batch.row_splits[0]
    for row in range(len(batch.row_splits) - 1):
        for entry in range(batch.row_splits[row], batch.row_splits[row + 1]):
            column, place = uint64(batch.columns[uint64(entry)]), uint64(entry - first)
            chains.links[place], chains.rows[place] = chains.heads[column], row
            chains.touched[uint64(count)] = column
            count += chains.heads[column] == NO_ENTRY
            chains.heads[column] = place
    return count


@kernel
def update_first(
    weights: Weights,
    batch: Entries,
    upstream: np.ndarray,  # float32, (batch, units)
    rule: Rule,
    step: int,
    last_steps: np.ndarray,  # int32, (features,); or empty, to update every row
    chains: Chains,
    gradient: np.ndarray,  # float32, (units,): scratch
) -> None:
    """Adam's step for the gradient `batch.T @ upstream`, which is made a row at a time."""
    is_lazy, touched = len(last_steps) > 0, _chain(batch, chains)
    values = batch.values[batch.row_splits[0] :]
    for number in range(touched if is_lazy else len(chains.heads)):
        column = number
        if is_lazy:
            column = int(chains.touched[number])
            ahead = chains.touched[min(number + _ROWS_AHEAD, touched - 1)]
            for table in weights:
                _prefetch_row(table, ahead)
            prefetch(address_of(last_steps) + 4 * ahead)
        for unit in range(uint64(len(gradient))):
            gradient[unit] = 0
        entry, chains.heads[column] = chains.heads[column], NO_ENTRY
        while entry != NO_ENTRY:
            place = uint64(entry)
            _add_scaled(gradient, upstream[uint64(chains.rows[place])], values[place])
            entry = chains.links[place]
        if not is_lazy:
            _update_row(weights, column, gradient, rule, 1)
        elif _has_any(gradient):
            _update_row(weights, column, gradient, rule, step - last_steps[column])
            last_steps[column] = step
