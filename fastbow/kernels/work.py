"""What one thread is working on: the state that kernels hand from step to step."""

import itertools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from fastbow.kernels.jit import inline, intrinsic
from fastbow.kernels.layout import BATCH, SLACK, Batch, Rows, Words
from fastbow.kernels.numba_insides import packed
from fastbow.kernels.vectors import I64, LANES
from fastbow.kernels.views import array_at

_BYTES, _BOUNDS, _INTS, _ENDS = (np.empty(0, t) for t in (np.uint8, np.uint32, np.int32, np.int64))
_MOST_ROUNDED_BYTES = 2**20


class Work:
    """In kernels, a pointer to these fields. The values here give their types."""

    # The block: its documents, and what has been made of them so far.
    spans = np.empty((0, 2), np.int64)  # the address and size of each text
    size = 0  # their bytes
    token_ends = _ENDS  # if each text is a token: where each document's end; else empty
    marks = _BYTES  # for each text, what Python must do to it
    is_marked = 0  # whether Python has set `marks`
    text, text_ends = _BYTES, _ENDS  # standardized
    words = Words(_BYTES, _BOUNDS, _BOUNDS, _ENDS, _ENDS)
    matrix = np.empty((0, 0), np.uint32)  # the n-grams' ids or columns
    wanted = np.empty((0, 0), np.uint8)  # which of them are worth counting
    rows = Rows(_INTS, _INTS, _ENDS)
    lengths = _ENDS  # the n-grams of each document

    # The job's result, to which each block adds.
    indices, counts, values = _INTS, _INTS, np.empty(0, np.float64)
    row_splits = _ENDS  # from the block's first row on
    entries = ngrams = needed = 0

    # Where the job stands, and the memory that `take` hands out.
    step = next_span = 0
    arena = _BYTES
    taken = taken_before_step = 0


FIELDS = {name: value for name, value in vars(Work).items() if not name.startswith("_")}
*_starts, WORK_SIZE = itertools.accumulate((len(packed((v,))) for v in FIELDS.values()), initial=0)
PLACES = dict(zip(FIELDS, _starts, strict=True))


class ArenaFullError(Exception):
    """`taken` has passed the end of the arena."""


class ResultFullError(Exception):
    """The job's result needs room for `needed` entries."""


class NeedsPythonError(Exception):
    """The step will run again after its Python side has helped."""


class _WorkType(types.Type):
    def __init__(self) -> None:
        super().__init__("Work")


WORK = _WorkType()
register_model(_WorkType)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _WorkType

    def generic_resolve(self, work: Any, name: str) -> Any:  # type: ignore[override]
        return numba.typeof(FIELDS[name]) if name in FIELDS else None


def _field(context: Any, builder: Any, work: Any, name: str) -> Any:
    pointer = builder.gep(builder.bitcast(work, I64.as_pointer()), [I64(PLACES[name])])
    return builder.bitcast(pointer, context.get_value_type(numba.typeof(FIELDS[name])).as_pointer())


@lower_getattr_generic(_WorkType)
def _get(context: Any, builder: Any, kind: Any, work: Any, name: str) -> Any:
    return builder.load(_field(context, builder, work, name))


@lower_setattr_generic(_WorkType)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    value = context.cast(builder, values[1], signature.args[1], numba.typeof(FIELDS[name]))
    builder.store(value, _field(context, builder, values[0], name))


@intrinsic
def work_at(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return WORK(types.int64), generate


@intrinsic
def take(typing_context: Any, work: Any, shape: Any, dtype: Any) -> Any:
    """An array that lasts until the block ends: a matrix, or `shape` elements and SLACK.

    If the arena is full the step starts again, so take arrays before changing anything.
    """
    is_matrix = isinstance(shape, types.BaseTuple)
    kind = types.Array(dtype.dtype, 1 + is_matrix, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        work, given, _ = values
        if is_matrix:
            lengths = cgutils.unpack_tuple(builder, given)
            count = builder.mul(*lengths)
        else:
            lengths = [count := builder.add(given, I64(SLACK))]
        size = builder.mul(count, I64(kind.dtype.bitwidth // 8))
        return array_at(context, builder, kind, _reserve(context, builder, work, size), lengths)

    return kind(work, types.UniTuple(types.int64, 2) if is_matrix else types.int64, dtype), generate


def _reserve(context: Any, builder: Any, work: Any, size: Any) -> Any:
    """Sizes are rounded up, so that arrays stay where the last block left them in the cache."""
    bits = builder.sub(I64(64), builder.ctlz(builder.or_(size, I64(LANES)), cgutils.false_bit))
    is_small = builder.icmp_unsigned("<", size, I64(_MOST_ROUNDED_BYTES))
    size = builder.select(is_small, builder.shl(I64(1), bits), builder.and_(size, I64(-LANES)))
    taken = _field(context, builder, work, "taken")
    start = builder.load(taken)
    end = builder.add(builder.add(start, size), I64(SLACK))  # keeps arrays off each other's sets
    arena = context.make_array(numba.typeof(_BYTES))(
        context, builder, ref=_field(context, builder, work, "arena")
    )
    builder.store(end, taken)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">", end, arena.nitems)):
        context.call_conv.return_user_exc(builder, ArenaFullError)
    return builder.add(builder.ptrtoint(arena.data, I64), start)


@inline
def take_batch(work: Work) -> Batch:
    lows, highs = take(work, BATCH, np.uint64), take(work, BATCH, np.uint64)
    hashes, heads = take(work, BATCH, np.uint32), take(work, BATCH, np.uint32)
    return Batch(
        lows, highs, hashes, heads, take(work, BATCH, np.uint8), take(work, BATCH, np.uint8)
    )
