"""How kernels are compiled."""

import functools
from collections.abc import Callable
from typing import Any

import numba

from fastbow.kernels.numba_insides import BOUNDS_CHECKS, InlinedCompiler, KernelCompiler, cached

# Kernels never allocate, so reference counting (atomic, and inside hot loops) can go.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use, for calls from Python. Call it with one signature only."""
    jit = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS, **options)
    return cached(jit(function))


def direct_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose argument types are checked on the first call only.

    Finding the types of named tuples takes ten times as long as the work on a short text. Every
    array must be the engine's own. Under NUMBA_BOUNDSCHECK=1 all calls are checked.
    """
    checked: Any = kernel(function)
    if BOUNDS_CHECKS:
        return checked

    compiled = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is not None:
            return compiled(*arguments)
        result = checked(*arguments)
        compiled = checked.get_overload(checked.signatures[0])
        return result

    vars(call)["dispatcher"] = checked
    return call


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` into the kernels that call it."""
    options = {"forceinline": True, "pipeline_class": InlinedCompiler, **_OPTIONS}
    return numba.extending.register_jitable(**options)(function)


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that is written in LLVM IR. Callers leave out its first argument."""
    return numba.extending.intrinsic(typer)
