"""The memory in which one thread runs steps. It is reused, to stay mapped and in the cache."""

import array
import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastbow._support.threads import Lender
from fastbow.kernels.numba_insides import array_place, packed
from fastbow.kernels.steps import NEW_JOB, Step, run_steps
from fastbow.kernels.vectors import LANES
from fastbow.kernels.work import (
    FIELDS,
    PLACES,
    WORK_SIZE,
    ArenaFullError,
    NeedsPythonError,
    ResultFullError,
)

ONE_BLOCK = 2**62
_FIRST_ARENA_BYTES, _KEPT_ARENA_BYTES = 2**21, 2**25
_FIRST_ENTRIES, _KEPT_ENTRIES = 2**21, 2**23
_RESULTS = ("indices", "counts", "values")
_NO_TOKENS = np.empty(0, np.int64)


class Program:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.addresses = np.array([step.addresses for step in steps], np.int64)


class Workspace:
    """Holds a `Work`, whose fields are its items. They last until it is released."""

    def __init__(self) -> None:
        self._work = array.array("q", [0] * WORK_SIZE)
        self._address = self._work.buffer_info()[0]
        self._in_use: list[Any] = []
        self.results: dict[str, np.ndarray] = {}
        self._renew_arena(_FIRST_ARENA_BYTES)
        self._renew_results(_FIRST_ENTRIES, 0)

    def run(
        self,
        program: Program,
        spans: np.ndarray,
        token_ends: np.ndarray | None = None,
        block_bytes: int = ONE_BLOCK,
    ) -> np.ndarray:
        """Returns the row splits, if a step writes them. Tokens always make one block."""
        if token_ends is None:
            job = spans, _NO_TOKENS, np.empty(len(spans) + 1, np.int64), block_bytes
        else:
            job = spans, token_ends, np.empty(len(token_ends) + 1, np.int64), ONE_BLOCK
        resume_at = NEW_JOB
        while True:
            try:
                run_steps(program.addresses, resume_at, self._address, *job)
                return job[2]
            except (ArenaFullError, ResultFullError, NeedsPythonError) as error:
                cause = type(error)
            resume_at = self._deal_with(cause, program)

    def _deal_with(self, cause: type, program: Program) -> int:
        index, needed = self["step"], self["taken"] - self["taken_before_step"]
        self["taken"] -= needed
        if cause is ArenaFullError:
            self.keep(self._arena)  # what earlier steps made lies there
            self._renew_arena(needed + min(2 * len(self._arena), _KEPT_ARENA_BYTES // 2))
        elif cause is ResultFullError:
            self._renew_results(self["needed"] + self["entries"], self["entries"])
        else:
            program.steps[index].help(self)
        return index + (not program.addresses[index, 0])

    def _renew_arena(self, size: int) -> None:
        self["arena"] = self._arena = _aligned_bytes(size)
        self["taken"] = 0

    def _renew_results(self, room: int, used: int) -> None:
        """A job writes `counts` or `values` or neither, and unwritten pages cost nothing."""
        for name in _RESULTS:
            new = np.empty(room, FIELDS[name].dtype)
            new[:used] = self.results.get(name, new)[:used]
            self[name] = self.results[name] = new

    def keep(self, *owners: object) -> None:
        """Hold on to memory that a field points at."""
        self._in_use.extend(owners)

    def __getitem__(self, name: str) -> Any:
        example, place = FIELDS[name], PLACES[name]
        if type(example) is int:
            return self._work[place]
        if isinstance(example, np.ndarray):
            return self._array(place, example)
        stride = len(packed(example[:1]))
        return example._make(self._array(place + n * stride, e) for n, e in enumerate(example))

    def _array(self, place: int, example: np.ndarray) -> np.ndarray:
        address, shape = array_place(self._work[place : place + 9].tolist(), example.ndim)
        memory: Any = (ctypes.c_char * 2**62).from_address(address)
        return np.frombuffer(memory, example.dtype, math.prod(shape)).reshape(shape)

    def __setitem__(self, name: str, value: Any) -> None:
        numbers = packed((value,))
        self._work[PLACES[name] : PLACES[name] + len(numbers)] = numbers

    def release(self, *_: object) -> None:
        self._in_use.clear()
        if len(self._arena) <= _KEPT_ARENA_BYTES and len(self.results["indices"]) <= _KEPT_ENTRIES:
            _workspaces.give_back(self)

    def __enter__(self) -> "Workspace":
        return self

    __exit__ = release


def _aligned_bytes(size: int) -> np.ndarray:
    memory = np.empty(size + LANES, np.uint8)
    return memory[-memory.ctypes.data % LANES :]


# Not thread-local: TensorFlow gives each callback a new thread state.
_workspaces = Lender(Workspace)
borrow_workspace = _workspaces.take  # for a `with` block, or until any thread releases it
