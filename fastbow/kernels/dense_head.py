"""Training a dense head on the CPU: a sparse batch times the first weights, and Adam's update.

Tables are float32, (rows, units). LLVM's own vector loops spend longer setting up for a row than on
it, so the arithmetic is written in IR: for 16 units at once, and for one.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy import float32, uint64

from fastbow.kernels.intrinsics import address_of, prefetch, smaller
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.vectors import FEW_LANES, I64, Array, call, shuffle, written_in_ir

# A rule is a float32 array of Adam's numbers for one step. The rate includes the bias correction.
# For a row that was also updated in the last step, KEPT is 1 and SQUARE_DECAY is BETA_2.
RATE, BETA_1, BETA_2, EPSILON, L1, L2, KEPT, SQUARE_DECAY = range(8)
_ROWS_AHEAD = 16
_LINE_BYTES = 64
_RUN = 64  # rows
_TINY = 2.0**-100  # Moments decay into subnormal numbers, on which some CPUs are slow.


class Entries(NamedTuple):
    """A batch, as some rows of a CSR matrix."""

    columns: np.ndarray  # int32
    values: np.ndarray  # float32
    row_splits: np.ndarray  # int64, (batch + 1,)


class Weights(NamedTuple):
    values: np.ndarray
    means: np.ndarray
    squares: np.ndarray


class Part(NamedTuple):
    """One thread's share of the first weights, and room for its gradient.

    The parts take runs of rows in turn, so no weight moves between cores' caches.
    """

    number: int
    parts: int  # a power of two
    entries: Entries
    slots: np.ndarray  # int32, (features,): each row's place in `sums`; zero between steps
    touched: np.ndarray  # int32, (slots,): the reverse
    sums: np.ndarray  # a table; zero between steps, and slot 0 always


def _spread(builder: Any, array: Array, index: Any, lanes: int) -> Any:
    return shuffle(builder, array.load(index, 1), [0] * lanes)


def _adding(lanes: int) -> Any:
    @written_in_ir(types.void)
    def add(builder: Any, total: Array, at: Any, table: Array, source: Any, scale: Any) -> None:
        scaled = builder.fmul(
            table.load(source, lanes), _spread(builder, scale[0], scale[1], lanes)
        )
        total.store(at, builder.fadd(total.load(at, lanes), scaled))

    return add


def _updating(lanes: int, is_penalized: bool) -> Any:
    @written_in_ir(types.void)
    def adam(builder: Any, weights: Any, at: Any, sums: Array, source: Any, rule: Array) -> None:
        add, subtract, times = builder.fadd, builder.fsub, builder.fmul
        kind = ir.VectorType(ir.FloatType(), lanes)
        zero, one, tiny = (kind([number] * lanes) for number in (0.0, 1.0, _TINY))
        rate, beta_1, beta_2, epsilon, l1, l2, kept, square_decay = (
            _spread(builder, rule, I64(index), lanes) for index in range(8)
        )

        def apply(name: str, vector: Any) -> Any:
            return call(builder, f"llvm.{name}.v{lanes}f32", kind, vector)

        def unless(left: Any, comparison: str, right: Any, vector: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, left, right), zero, vector)

        value, mean, square = (table.load(at, lanes) for table in weights)
        slope = sums.load(source, lanes)
        if is_penalized:
            signed_l1 = subtract(unless(value, "<=", zero, l1), unless(value, ">=", zero, l1))
            slope = add(slope, add(signed_l1, times(add(l2, l2), value)))
        mean = add(times(beta_1, mean), times(subtract(one, beta_1), slope))
        square = add(times(square_decay, square), times(subtract(one, beta_2), times(slope, slope)))
        move = builder.fdiv(times(rate, mean), add(apply("sqrt", square), epsilon))
        mean = times(mean, kept)
        weights[0].store(at, subtract(value, move))
        weights[1].store(at, unless(apply("fabs", mean), "<", tiny, mean))
        weights[2].store(at, unless(square, "<", tiny, square))
        sums.store(source, zero)

    return adam


_add_lanes, _add_one = _adding(FEW_LANES), _adding(1)
_update_lanes, _update_one = _updating(FEW_LANES, True), _updating(1, True)
_update_plain_lanes = _updating(FEW_LANES, False)


@inline
def _add_row(total: np.ndarray, row: int, table: np.ndarray, source: int, scale: Any) -> None:
    """`total[row] += table[source] * array[index]`, where `scale` is `(array, index)`."""
    units = total.shape[1]
    for unit in range(0, units - FEW_LANES + 1, FEW_LANES):
        _add_lanes(total, row * units + unit, table, source * units + unit, scale)
    for unit in range(units & -FEW_LANES, units):
        _add_one(total, row * units + unit, table, source * units + unit, scale)


@inline
def _update_row(weights: Weights, row: int, sums: np.ndarray, slot: int, rule: np.ndarray) -> None:
    """Adam's step for one row. Its gradient, `sums[slot]`, becomes zero."""
    units, is_plain = sums.shape[1], rule[L1] == 0 and rule[L2] == 0
    for unit in range(0, units - FEW_LANES + 1, FEW_LANES):
        if is_plain:
            _update_plain_lanes(weights, row * units + unit, sums, slot * units + unit, rule)
        else:
            _update_lanes(weights, row * units + unit, sums, slot * units + unit, rule)
    for unit in range(units & -FEW_LANES, units):
        _update_one(weights, row * units + unit, sums, slot * units + unit, rule)


@inline
def _prefetch_row(table: np.ndarray, row: int) -> None:
    size = 4 * table.shape[1]
    for offset in range(0, size, _LINE_BYTES):
        prefetch(address_of(table) + row * size + offset)


@inline
def _column_ahead(columns: np.ndarray, entry: int) -> int:
    return columns[uint64(smaller(entry + _ROWS_AHEAD, len(columns) - 1))]


@inline
def _multiply(batch: Entries, weights: np.ndarray, outputs: np.ndarray) -> None:
    columns, values, row_splits = batch
    for row in range(len(outputs)):
        for entry in range(row_splits[row], row_splits[row + 1]):
            _prefetch_row(weights, _column_ahead(columns, entry))
            _add_row(outputs, row, weights, columns[uint64(entry)], (values, entry))


@kernel
def multiply(batch: Entries, weights: np.ndarray, outputs: np.ndarray) -> None:
    """Add `batch @ weights` to `outputs`. `weights` is read-only."""
    _multiply(batch, weights, outputs)


@kernel
def multiply_part(batch: Entries, weights: np.ndarray, part: Part, outputs: np.ndarray) -> None:
    """The same for the part's rows of the weights. It keeps their entries, for the update."""
    (columns, values, row_splits), count = part.entries, 0
    for row in range(len(batch.row_splits) - 1):
        for entry in range(uint64(batch.row_splits[row]), uint64(batch.row_splits[row + 1])):
            column = batch.columns[entry]
            columns[uint64(count)], values[uint64(count)] = column, batch.values[entry]
            count += (uint64(column) // uint64(_RUN)) & uint64(part.parts - 1) == part.number
        row_splits[row + 1] = count
    _multiply(part.entries, weights, outputs)


@inline
def _sum_gradient(upstream: np.ndarray, part: Part) -> int:
    """Make the part's rows of `batch.T @ upstream`, and return the last slot that they use."""
    (columns, values, row_splits), slots, last = part.entries, part.slots, 0
    for entry in range(row_splits[len(upstream)]):
        prefetch(address_of(slots) + 4 * _column_ahead(columns, entry))
        column = uint64(columns[uint64(entry)])
        is_new = slots[column] == 0
        part.touched[uint64(last + 1)] = column
        last += is_new
        slots[column] += is_new * last
    for row in range(len(upstream)):
        for entry in range(row_splits[row], row_splits[row + 1]):
            slot = slots[uint64(columns[uint64(entry)])]
            _add_row(part.sums, slot, upstream, row, (values, entry))
    return last


@kernel
def update(weights: Weights, gradient: np.ndarray, rule: np.ndarray) -> None:
    """Adam's step for tables of one row."""
    _update_row(weights, 0, gradient, 0, rule)


@kernel
def update_all(weights: Weights, upstream: np.ndarray, part: Part, rule: np.ndarray) -> None:
    """Adam's step for each of the part's rows."""
    _sum_gradient(upstream, part)
    slots = part.slots
    for first in range(part.number * _RUN, len(slots), part.parts * _RUN):
        for row in range(first, smaller(first + _RUN, len(slots))):
            _update_row(weights, row, part.sums, slots[row], rule)
            slots[row] = 0


@kernel
def update_touched(
    weights: Weights,
    upstream: np.ndarray,
    part: Part,
    rule: np.ndarray,
    step: int,
    last_steps: np.ndarray,  # int32, (features,)
) -> None:
    """`LazyAdam`'s step for the part's rows. It changes `rule`."""
    last_slot, rate, beta_1 = _sum_gradient(upstream, part), rule[RATE], rule[BETA_1]
    slots, touched, sums = part.slots, part.touched, part.sums
    for slot in range(1, last_slot + 1):
        row, ahead = touched[slot], touched[smaller(slot + _ROWS_AHEAD, last_slot)]
        for table in weights:
            _prefetch_row(table, ahead)
        prefetch(address_of(last_steps) + 4 * ahead)
        prefetch(address_of(slots) + 4 * ahead)
        slots[row], unit = 0, 0
        while unit < sums.shape[1] and sums[slot, unit] == 0:
            unit += 1
        if unit < sums.shape[1]:
            steps, last_steps[row] = step - last_steps[row], step
            rule[KEPT] = beta_1 ** float32(steps - 1)
            rule[SQUARE_DECAY] = rule[BETA_2] ** float32(steps)
            rule[RATE] = rate * (1 - rule[KEPT] * beta_1) / (1 - beta_1)
            _update_row(weights, row, sums, slot, rule)
