"""Stage 1: find the bytes of Python strings. ASCII text and `bytes` are not even copied."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import uint32, uint64

from fastbow.kernels.intrinsics import (
    address_of,
    bytes_in,
    compress_block,
    copy_from_address,
    count_bits,
    prefetch,
    smaller,
)
from fastbow.kernels.jit import inline, intrinsic, kernel
from fastbow.kernels.layout import low_bits
from fastbow.kernels.vectors import I64, LANES, call
from fastbow.kernels.views import as_array_of, part

_CHUNK = 64  # characters: loops of a fixed length are all vector code
WORK_BYTES = 8 * _CHUNK
_FIRST_BYTES = uint64(0x1111111111111111)
_NOT_TEXT = -1
_WIDTH_SHIFT = 56
_TYPE_OFFSET = object.__basicsize__ - 8  # the type ends an object's header
_IS_BYTES, _IS_STR = 1 << 27, 1 << 28  # flags of a type, in Python's stable ABI


@intrinsic
def _string_buffer(typing_context: Any, tuple_id: Any, index: Any) -> Any:
    """The address and length of a tuple's item, and the bytes that a character takes there.

    That is 0 for UTF-8, and _NOT_TEXT if the item is neither `str` nor `bytes`. No GIL is needed:
    these calls only read objects that cannot change, and with the type checked, none can fail.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        items = builder.inttoptr(values[0], python.pyobj)
        item = call(builder, "PyTuple_GetItem", python.pyobj, items, values[1])
        place = builder.add(builder.ptrtoint(item, I64), I64(_TYPE_OFFSET))
        kind = builder.load(builder.inttoptr(place, python.pyobj.as_pointer()))
        flags = call(builder, "PyType_GetFlags", python.long, kind)
        result = cgutils.alloca_once_value(builder, ir.ArrayType(I64, 3)([0, 0, _NOT_TEXT]))

        def if_flag(flag: int) -> Any:
            return builder.if_then(cgutils.is_true(builder, builder.and_(flags, flags.type(flag))))

        def give(address: Any, length: Any, width: Any) -> None:
            fields = [builder.ptrtoint(address, I64), length, builder.zext(width, I64)]
            builder.store(cgutils.pack_array(builder, fields), result)

        with if_flag(_IS_BYTES):
            address = call(builder, "PyBytes_AsString", python.pyobj, item)
            give(address, call(builder, "PyBytes_Size", I64, item), I64(0))
        with if_flag(_IS_STR):
            _, address, length, size, is_ascii, _ = python.string_as_string_size_and_kind(item)
            give(
                address,
                length,
                builder.select(cgutils.is_null(builder, is_ascii), size, size.type(0)),
            )
        return builder.load(result)

    return types.UniTuple(types.int64, 3)(types.int64, types.int64), generate


@kernel
def locate_strings(tuple_id: int, spans: np.ndarray) -> tuple[int, int]:
    """Fill `spans`, int64 (texts, 2), with the address and size of each text in a tuple.

    Returns the size of the texts that are UTF-8 already, or `~index` of the first item that is not
    text; and the most bytes that the others can take. Their spans are for `encode_strings`.
    """
    ready = room = 0
    for index in range(len(spans)):
        address, length, width = _string_buffer(tuple_id, index)
        if width == _NOT_TEXT:
            return ~index, 0
        spans[index, 0] = address
        spans[index, 1] = length | width << _WIDTH_SHIFT
        if width:
            room += length * smaller(width + 1, 4)
        else:
            ready += length
    return ready, room


@inline
def _read_chunk(address: int, count: int, units: np.ndarray, codes: np.ndarray) -> uint32:
    """Copy characters to `codes`, filled up with zeros, by way of `units`. Returns their OR."""
    as_bytes = as_array_of(units, np.uint8)
    if count == _CHUNK:
        copy_from_address(as_bytes, 0, address, _CHUNK * units.itemsize)
    else:
        for index in range(_CHUNK):
            units[index] = 0
        copy_from_address(as_bytes, 0, address, count * units.itemsize)
    bits = uint32(0)
    for index in range(_CHUNK):
        codes[index] = units[index]
        bits = uint32(bits | units[index])
    return bits


@inline
def _spell(codes: np.ndarray) -> bool:
    """Replace code points by their UTF-8 bytes. Returns False if one is a surrogate."""
    surrogates: Any = False
    for index in range(_CHUNK):
        code = codes[index]  # each step is cut to 32 bits, for twice the lanes
        by_6, by_12, by_18 = uint32(code >> 6), uint32(code >> 12), uint32(code >> 18)
        tail = uint32(0x8080 | by_6 & 63 | uint32((code & 63) << 8))
        of_two = uint32(tail | 0x40)
        of_three = uint32(0xE0 | by_12 | uint32(tail << 8))
        of_four = uint32(0x80F0 | by_18 | uint32((by_12 & 63) << 8) | uint32(tail << 16))
        spelled = of_two if code < 0x800 else of_three if code < 0x10000 else of_four
        codes[index] = code if code < 0x80 else spelled
        surrogates |= uint32(code - 0xD800) < uint32(0x800)
    return not surrogates


@inline
def _append_spelled(codes: np.ndarray, count: int, text: np.ndarray, at: int) -> int:
    """Copy the first byte of each code, and its others up to the zeros."""
    spelled = as_array_of(codes, np.uint8)
    for block in range(0, 4 * count, LANES):
        kept = (bytes_in(spelled, block, (1, 0xFF)) | _FIRST_BYTES) & low_bits(4 * count - block)
        compress_block(text, at, spelled, block, False, kept)
        at += count_bits(kept)
    return at


@inline
def _next_to_encode(spans: np.ndarray, index: int) -> int:
    """Its address, to be fetched while this one is worked on."""
    for following in range(index + 1, len(spans)):
        if spans[following, 1] >> _WIDTH_SHIFT:
            return spans[following, 0]
    return spans[index, 0]


@kernel
def encode_strings(spans: np.ndarray, buffer: np.ndarray) -> int:
    """Write the texts that are not UTF-8 yet into `buffer`, and point their spans there.

    Python's own encoder would hold the GIL, and leave its copy attached to the user's string.
    Returns the bytes written, or `~index` of a text with a surrogate.
    The first WORK_BYTES of `buffer` are scratch.
    """
    work, text = as_array_of(buffer, np.uint32), part(buffer, WORK_BYTES, len(buffer) - WORK_BYTES)
    units, codes = part(work, 0, _CHUNK), part(work, _CHUNK, _CHUNK)
    of_one, of_two = as_array_of(units, np.uint8), as_array_of(units, np.uint16)
    at = 0
    for index in range(len(spans)):
        width, length = spans[index, 1] >> _WIDTH_SHIFT, spans[index, 1] & (1 << _WIDTH_SHIFT) - 1
        if width == 0:
            continue
        start, upcoming = at, _next_to_encode(spans, index)
        for first in range(0, length, _CHUNK):
            prefetch(upcoming + first * width)
            prefetch(upcoming + first * width + LANES)
            count = smaller(length - first, _CHUNK)
            address = spans[index, 0] + first * width
            if width == 1:
                bits = _read_chunk(address, count, of_one, codes)
            elif width == 2:
                bits = _read_chunk(address, count, of_two, codes)
            else:
                bits = _read_chunk(address, count, units, codes)
            if bits < 0x80:
                plain = part(text, at, _CHUNK)
                for place in range(_CHUNK):
                    plain[place] = codes[place]
                at += count
                continue
            if not _spell(codes):
                return ~index
            at = _append_spelled(codes, count, text, at)
        spans[index, 0], spans[index, 1] = address_of(text) + start, at - start
    return at


@kernel
def copy_spans(spans: np.ndarray, text: np.ndarray) -> None:
    """Copy texts end to end into `text`."""
    at = 0
    for index in range(len(spans)):
        copy_from_address(text, at, spans[index, 0], spans[index, 1])
        at += spans[index, 1]
