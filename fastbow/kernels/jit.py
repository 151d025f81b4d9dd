"""How kernels are compiled and cached."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

BOUNDS_CHECKS = bool(getattr(numba.config, "BOUNDSCHECK", False))

# Kernels never allocate, so reference counting (atomic, and inside hot loops) can go.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _build_stamp() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources + bytes(BOUNDS_CHECKS)).hexdigest()[:12]


_BUILD_STAMP = _build_stamp()


class _Cache(FunctionCache):
    """As `cache=True`, less the 0.2 s of importing all that Numba can compile, just to load."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


def kernel(function: Callable[..., Any], *, nogil: bool = True) -> Callable[..., Any]:
    """Compile `function` on first use, for calls from Python. Call it with one signature only."""
    # Numba names a cache file after the function, and overlooks edits to callees in other files.
    function.__qualname__ += f"_{_BUILD_STAMP}"
    dispatcher = numba.njit(nogil=nogil, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no cache folder is writable
        dispatcher._cache = _Cache(function)
    return dispatcher


def kernel_with_gil(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that may call Python's C API."""
    return kernel(function, nogil=False)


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

    return call


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` into the kernels that call it."""
    return numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that is written in LLVM IR. Callers leave out its first argument."""
    return numba.extending.intrinsic(typer)
