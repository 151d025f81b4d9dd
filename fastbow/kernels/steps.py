"""Run a list of steps over one block after another, with no Python between them.

A step is a kernel `step(work, *arguments)`. Each is compiled by itself, when it is first needed,
and is called through its address. Blocks are small enough for their arrays to stay in the cache.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from fastbow.kernels.jit import inline, intrinsic, kernel
from fastbow.kernels.numba_insides import BOUNDS_CHECKS, address_of_code, call_code, packed
from fastbow.kernels.views import part
from fastbow.kernels.work import WORK, NeedsPythonError, Work, work_at

ROW_COST = 16  # a document with no text still takes time and memory: as much as these bytes
NEW_JOB = -1

Help = Callable[[Any], tuple[Any, ...] | None]
"""A step's Python side. It gets the `Workspace`, and returns new arguments if they changed."""


class Step:
    """A kernel with its arguments; or, with `code` 0, only its Python side."""

    def __init__(self, code: int, arguments: tuple[Any, ...], help: Help | None) -> None:
        self._arguments, self._help = arguments, help
        self._packed = packed(arguments)
        self.addresses = code, self._packed.buffer_info()[0]

    def help(self, workspace: Any) -> None:
        if self._help and (arguments := self._help(workspace)):
            self._arguments, self._packed[:] = arguments, packed(arguments)


def in_python(function: Help) -> Step:
    return Step(0, (), function)


class step:
    """Decorates a step's kernel. Calling the result with the arguments after `work` gives a Step.

    Arguments are whole numbers, floats, the engine's own arrays, and tuples of them. Their types
    are checked on the first call only, or under NUMBA_BOUNDSCHECK=1 on all.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        body = inline(function)

        def entry(work: Work, arguments: Any) -> None:
            body(work, *arguments[0])

        entry.__name__ = entry.__qualname__ = function.__name__
        self.dispatcher, self._code = kernel(entry, no_cpython_wrapper=True), 0

    def __call__(self, *arguments: Any, help: Help | None = None) -> Step:
        if BOUNDS_CHECKS or not self._code:
            whole = tuple(int(value) if isinstance(value, int) else value for value in arguments)
            signature = WORK, types.CPointer(numba.typeof(whole))
            self._code = address_of_code(self.dispatcher, signature)
        return Step(self._code, arguments, help)


@intrinsic
def _call(typing_context: Any, code: Any, work: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[2], values[1].type)
        call_code(context, builder, values[0], (WORK, types.voidptr), (values[1], pointer))
        return context.get_dummy_value()

    return types.void(code, work, arguments), generate


@inline
def _start_block(work: Work, spans: np.ndarray, row_splits: np.ndarray, block_bytes: int) -> None:
    first = last = work.next_span
    size = 0
    while last < len(spans):
        if last > first and size + spans[last, 1] + ROW_COST * (last - first) > block_bytes:
            break
        size += spans[last, 1]
        last += 1
    work.spans, work.size, work.next_span = part(spans, first, last - first), size, last
    work.row_splits = part(row_splits, first, len(row_splits) - first)
    work.taken = work.is_marked = 0


@kernel
def run_steps(
    program: np.ndarray,
    resume_at: int,
    address: int,
    spans: np.ndarray,
    token_ends: np.ndarray,
    row_splits: np.ndarray,
    block_bytes: int,
) -> None:
    """`program`, int64 (steps, 2), has the steps' `addresses`, and `address` is that of a Work.

    `resume_at` is NEW_JOB, or the step to go on with after an error has been dealt with.
    """
    work = work_at(address)
    if resume_at == NEW_JOB:
        work.token_ends = token_ends
        work.next_span = work.entries = work.ngrams = row_splits[0] = 0
    while True:
        if resume_at == NEW_JOB:
            _start_block(work, spans, row_splits, block_bytes)
            resume_at = 0
        for index in range(resume_at, len(program)):
            work.step, work.taken_before_step = index, work.taken
            if not program[index, 0]:
                raise NeedsPythonError
            _call(program[index, 0], work, program[index, 1])
        if work.next_span == len(spans):
            return
        resume_at = NEW_JOB
