"""The parts of a saved classifier, each under its own name in one file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastbow._support.archive import State


def nested(own: State, parts: Mapping[str, State]) -> State:
    """One state that holds others, which `inner` takes out again."""
    arrays = {
        f"{name}/{key}": array for name, part in parts.items() for key, array in part.arrays.items()
    }
    settings = {name: part.settings for name, part in parts.items()}
    return State({**own.settings, **settings}, {**own.arrays, **arrays})


def inner(state: State, name: str) -> State:
    prefix = f"{name}/"
    arrays = {k.removeprefix(prefix): v for k, v in state.arrays.items() if k.startswith(prefix)}
    return State(state.settings[name], arrays, state.version)


def checked(array: np.ndarray, kind: Any, *shape: int | None) -> np.ndarray:
    """An array from a file, if it is finite and of that type and shape. None is any length."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not (fits and np.issubdtype(array.dtype, kind) and array.dtype.isnative):
        raise ValueError(f"an array of {array.dtype} {array.shape} stands where {shape} should")
    if not np.isfinite(array).all():
        raise ValueError("an array has numbers that are not finite")
    return array
