"""Vector, bit and memory operations that Numba lacks.

The IR names no instruction set: LLVM lowers it to AVX-512, AVX2, SSE or NEON. Accesses are
unaligned and little-endian, and are checked only under NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastbow.kernels.jit import BOUNDS_CHECKS, intrinsic

LANES = 64
FEW_LANES = 16

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_BYTES = ir.VectorType(_I8, LANES)
_PAIR = ir.VectorType(_I64, 2)


class _Array:
    """An array argument, as seen while IR is being written."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self._context, self._builder = context, builder
        self._array = context.make_array(array_type)(context, builder, value)

    def pointer(self, index: Any, count: Any, pointee: Any) -> Any:
        """Point at `count` elements from `index` on."""
        builder = self._builder
        if BOUNDS_CHECKS:
            past_end = builder.add(self._array.nitems, _I64(1))
            for edge in (index, builder.add(index, count)):
                cgutils.do_boundscheck(self._context, builder, edge, past_end)
        return builder.bitcast(builder.gep(self._array.data, [index]), pointee.as_pointer())

    def load(self, index: Any, count: int, value_type: Any) -> Any:
        return self._builder.load(self.pointer(index, _I64(count), value_type), align=1)

    def store(self, index: Any, count: int, value: Any) -> None:
        self._builder.store(value, self.pointer(index, _I64(count), value.type), align=1)


def _intrinsic(result_type: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `write(builder, *arguments)` callable in kernels. Integers arrive as 64 bits."""

    def decorate(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def convert(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return _Array(context, builder, kind, value)
                if members := getattr(kind, "types", None):
                    return list(map(convert, members, cgutils.unpack_tuple(builder, value)))
                return context.cast(builder, value, kind, types.int64)

            result = write(builder, *convert(signature.args[0], values[0]))
            return context.get_dummy_value() if result is None else result

        def type_call(typing_context: Any, *arguments: Any) -> Any:
            return result_type(types.StarArgTuple.from_types(arguments)), generate

        type_call.__name__, type_call.__doc__ = write.__name__, write.__doc__
        return intrinsic(type_call)

    return decorate


def call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@_intrinsic(types.int64)
def trailing_zeros(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""
    return builder.cttz(bits, cgutils.false_bit)


@_intrinsic(types.int64)
def leading_zeros(builder: Any, bits: Any) -> Any:
    return builder.ctlz(bits, cgutils.false_bit)


@_intrinsic(types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_intrinsic(types.uint64)
def swap_bytes(builder: Any, bits: Any) -> Any:
    return builder.bswap(bits)


@_intrinsic(types.uint64)
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of the 128-bit product, xored."""
    product = builder.mul(builder.zext(left, _I128), builder.zext(right, _I128))
    high = builder.lshr(product, _I128(64))
    return builder.trunc(builder.xor(product, high), _I64)


@_intrinsic(types.int64)
def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, for a condition that a branch would mispredict."""
    choice = builder.select(cgutils.is_not_null(builder, condition), if_true, if_false)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@_intrinsic(types.uint64)
def load_8(builder: Any, text: _Array, index: Any) -> Any:
    return text.load(index, 8, _I64)


@_intrinsic(types.void)
def store_8(builder: Any, text: _Array, index: Any, bits: Any) -> None:
    text.store(index, 8, bits)


@_intrinsic(types.void)
def copy_pair(builder: Any, target: _Array, at: Any, source: _Array, index: Any) -> None:
    """Copy two uint64. Here and below, indices are flat."""
    target.store(at, 2, source.load(index, 2, _PAIR))


@_intrinsic(types.void)
def copy_masked_pair(
    builder: Any, target: _Array, at: Any, text: _Array, index: Any, masks: _Array, row: Any
) -> None:
    """Copy 16 bytes into two uint64: AND the two `masks` at `row`, OR the next two."""
    kept = builder.and_(text.load(index, 16, _PAIR), masks.load(row, 2, _PAIR))
    target.store(at, 2, builder.or_(kept, masks.load(builder.add(row, _I64(2)), 2, _PAIR)))


@_intrinsic(types.void)
def prefetch(builder: Any, address: Any) -> None:
    """Start loading a cache line. Any address is safe."""
    pointer = builder.inttoptr(address, _I8.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))


@_intrinsic(types.int64)
def address_of(builder: Any, array: _Array) -> Any:
    return builder.ptrtoint(array.pointer(_I64(0), _I64(0), _I8), _I64)


@_intrinsic(types.void)
def copy_from_address(builder: Any, text: _Array, index: Any, address: Any, size: Any) -> None:
    source = builder.inttoptr(address, _I8.as_pointer())
    cgutils.raw_memcpy(builder, text.pointer(index, size, _I8), source, size, 1)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


def _splat(builder: Any, value: Any, kind: Any = _BYTES) -> Any:
    vector = builder.insert_element(kind(None), builder.trunc(value, kind.element), _I32(0))
    return _shuffle(builder, vector, [0] * kind.count)


def _between(builder: Any, block: Any, low: Any, high: Any) -> Any:
    distance = builder.sub(block, _splat(builder, low))
    return builder.icmp_unsigned("<=", distance, _splat(builder, builder.sub(high, low)))


@_intrinsic(types.uint64)
def bytes_in(builder: Any, text: _Array, index: Any, ranges: list[Any]) -> Any:
    """A bit for each of 64 bytes that lies in one of the inclusive ranges (low, high, low, ...)."""
    block = text.load(index, LANES, _BYTES)
    found = ir.VectorType(cgutils.bool_t, LANES)(None)
    for low, high in zip(ranges[::2], ranges[1::2], strict=True):
        found = builder.or_(found, _between(builder, block, low, high))
    return builder.bitcast(found, _I64)


@_intrinsic(types.void)
def copy_block(builder: Any, target: _Array, at: Any, text: _Array, index: Any, lower: Any) -> None:
    """Copy 64 bytes, with A to Z in lower case if `lower` is true."""
    block = text.load(index, LANES, _BYTES)
    capital = _between(builder, block, _I64(ord("A")), _I64(ord("Z")))
    lowered = builder.or_(block, _splat(builder, builder.shl(lower, _I64(5))))
    target.store(at, LANES, builder.select(capital, lowered, block))


def _compress(builder: Any, vector: Any, mask: Any) -> Any:
    """Move the lanes that `mask` has to the front."""
    name = f"llvm.experimental.vector.compress.v{vector.type.count}{vector.type.element}"
    return call(builder, name, vector.type, vector, mask, vector.type(ir.Undefined))


@intrinsic
def can_compress_bytes(typing_context: Any) -> Any:
    """Whether `store_positions` is one instruction on this CPU, and not a slow loop."""

    def generate(context: Any, *_: Any) -> Any:
        return cgutils.bool_t("+avx512vbmi2" in context.codegen().magic_tuple()[2])

    return types.boolean(), generate


@_intrinsic(types.void)
def store_positions(builder: Any, positions: _Array, at: Any, bits: Any, base: Any) -> None:
    """Store 32 uint32: `base` plus the position of each of the first set bits."""
    mask = builder.bitcast(bits, ir.VectorType(cgutils.bool_t, LANES))
    packed = _shuffle(
        builder, _compress(builder, _BYTES(list(range(LANES))), mask), list(range(32))
    )
    wide = ir.VectorType(_I32, 32)
    positions.store(at, 32, builder.add(builder.zext(packed, wide), _splat(builder, base, wide)))


@_intrinsic(types.int64)
def copy_keys_below(
    builder: Any, target: _Array, at: Any, keys: _Array, index: Any, lanes: Any, limit: Any
) -> Any:
    """Of 16 uint32, copy those in the bits `lanes` that are below `limit`. Returns how many."""
    few = ir.VectorType(_I32, FEW_LANES)
    vector, bits = keys.load(index, FEW_LANES, few), ir.IntType(FEW_LANES)
    below = builder.icmp_unsigned("<", vector, _splat(builder, limit, few))
    mask = builder.and_(below, builder.bitcast(builder.trunc(lanes, bits), below.type))
    target.store(at, FEW_LANES, _compress(builder, vector, mask))
    return builder.ctpop(builder.zext(builder.bitcast(mask, bits), _I64))


def _ordered(builder: Any, left: Any, right: Any) -> tuple[Any, Any]:
    less = builder.icmp_unsigned("<", left, right)
    return builder.select(less, left, right), builder.select(less, right, left)


def _order_lanes(builder: Any, vector: Any, distance: int) -> Any:
    """One step of a sorting network: order each lane with lane `index ^ distance`."""
    count = vector.type.count
    partners = [lane ^ distance for lane in range(count)]
    low, high = _ordered(builder, vector, _shuffle(builder, vector, partners))
    picks = [lane + count * (lane > partner) for lane, partner in enumerate(partners)]
    return builder.shuffle_vector(low, high, ir.VectorType(_I32, count)(picks))


def _sort_bitonic(builder: Any, vector: Any, span: int) -> Any:
    while span := span // 2:
        vector = _order_lanes(builder, vector, span)
    return vector


def _sort(builder: Any, keys: _Array, index: Any, count: int) -> None:
    vector = keys.load(index, count, ir.VectorType(_I32, count))
    for level in range(count.bit_length() - 1):
        vector = _sort_bitonic(builder, _order_lanes(builder, vector, (2 << level) - 1), 1 << level)
    keys.store(index, count, vector)


@_intrinsic(types.void)
def sort_few(builder: Any, keys: _Array, index: Any) -> None:
    """Sort 16 uint32 keys."""
    _sort(builder, keys, index, FEW_LANES)


@_intrinsic(types.void)
def sort_block(builder: Any, keys: _Array, index: Any) -> None:
    """Sort 64 uint32 keys."""
    _sort(builder, keys, index, LANES)


@_intrinsic(types.void)
def sort_bitonic_block(builder: Any, keys: _Array, index: Any) -> None:
    """Sort 64 uint32 keys that rise and then fall, or are a rotation of that."""
    vector = keys.load(index, LANES, ir.VectorType(_I32, LANES))
    keys.store(index, LANES, _sort_bitonic(builder, vector, LANES))


@_intrinsic(types.uint64)
def keys_change(builder: Any, keys: _Array, index: Any) -> Any:
    """A bit for each of 64 uint32 keys that differs from the next."""
    places = index, builder.add(index, _I64(1))
    these, following = (keys.load(at, LANES, ir.VectorType(_I32, LANES)) for at in places)
    return builder.bitcast(builder.icmp_unsigned("!=", these, following), _I64)


def _order_blocks(builder: Any, keys: _Array, first: Any, second: Any, lanes: list[int]) -> None:
    left, right = (keys.load(at, LANES, ir.VectorType(_I32, LANES)) for at in (first, second))
    low, high = _ordered(builder, left, _shuffle(builder, right, lanes))
    keys.store(first, LANES, low)
    keys.store(second, LANES, _shuffle(builder, high, lanes))


@_intrinsic(types.void)
def order_blocks(builder: Any, keys: _Array, first: Any, second: Any) -> None:
    """Lane by lane, put the smaller key in the first block and the larger in the second."""
    _order_blocks(builder, keys, first, second, list(range(LANES)))


@_intrinsic(types.void)
def order_mirrored_blocks(builder: Any, keys: _Array, first: Any, second: Any) -> None:
    """As `order_blocks`, with the second block's lanes taken from the end."""
    _order_blocks(builder, keys, first, second, list(reversed(range(LANES))))
