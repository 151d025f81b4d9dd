"""Arrays over memory that exists already. These compile far sooner than slices and `view`."""

from typing import Any

from numba import types
from numba.core import cgutils

from fastbow.kernels.jit import intrinsic
from fastbow.kernels.vectors import I8, I64, Array


def array_at(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    """Write IR for a contiguous array of the type `kind`."""
    array = context.make_array(kind)(context, builder)
    strides = [I64(kind.dtype.bitwidth // 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


@intrinsic
def part(typing_context: Any, array: Any, start: Any, length: Any) -> Any:
    """`array[start : start + length]`, which must lie within it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        shape = [values[2], *cgutils.unpack_tuple(builder, whole.shape)[1:]]
        row = shape[1] if array.ndim == 2 else I64(1)
        first, count = (builder.mul(value, row) for value in values[1:])
        pointer = Array(context, builder, array, values[0]).pointer(first, count, I8)
        return array_at(context, builder, array, builder.ptrtoint(pointer, I64), shape)

    return array(array, types.int64, types.int64), generate


@intrinsic
def as_array_of(typing_context: Any, array: Any, dtype: Any) -> Any:
    """`array.view(dtype)`."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        bits = builder.mul(whole.nitems, I64(array.dtype.bitwidth))
        length = builder.udiv(bits, I64(kind.dtype.bitwidth))
        return array_at(context, builder, kind, builder.ptrtoint(whole.data, I64), [length])

    return kind(array, dtype), generate
