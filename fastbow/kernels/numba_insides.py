"""All that fastbow takes from Numba's private parts: to compile sooner, and to cache safely."""

import array
import contextlib
import ctypes
import functools
import gc
import hashlib
import os
import pickle
import struct
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, codegen, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock

BOUNDS_CHECKS = bool(getattr(numba.config, "BOUNDSCHECK", False))

# Code is made for the best of these that the CPU has, not for its model, so that a cache can move.
_V3 = "avx avx2 bmi bmi2 f16c fma lzcnt movbe"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"
_INSTRUCTION_SETS = (
    ("x86-64-v4", f"{_V4} avx512vbmi avx512vbmi2"),
    ("x86-64-v4", _V4),
    ("x86-64-v3", _V3),
    ("generic", ""),
)
_IDLE_PASSES = ("with_lifting", "inline_closure_likes", "nopython_rewrites")
_DATA_OFFSET, _pointer_at = object.__basicsize__, ctypes.c_int64.from_address  # in NumPy's C API
_NOTICE = "fastbow: compiling for this machine, which takes a few seconds once."

if hasattr(os, "register_at_fork"):  # else a child could inherit the lock held, and hang
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@functools.cache
def target() -> tuple[str, str]:
    """LLVM's name for the CPU that is compiled for, and its features."""
    name, features = (getattr(numba.config, f"CPU_{part}") for part in ("NAME", "FEATURES"))
    features = codegen.get_host_cpu_features() if features is None else features
    if name is not None:
        return name, features
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    name, needed = next(each for each in _INSTRUCTION_SETS if present >= set(each[1].split()))
    tuning = ["-prefer-256-bit"] * ("avx512vbmi2" in needed)
    return name, ",".join([*(f"+{feature}" for feature in needed.split()), *tuning])


class _KernelLibrary(codegen.JITCodeLibrary):
    """Optimized once, as a whole. Numba's earlier rounds serve reference counting."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _InlinedLibrary(_KernelLibrary):
    """Left raw, for the kernel that takes it in. Numba would make machine code of each."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelCodegen(codegen.JITCPUCodegen):
    _library_class: Any = _KernelLibrary

    def _get_host_cpu_name(self) -> str:
        return target()[0]

    def _get_host_cpu_features(self) -> str:
        return target()[1]


class _InlinedCodegen(_KernelCodegen):
    _library_class = _InlinedLibrary

    def set_env(self, name: str, environment: Any) -> None:
        pass


@functools.cache
def _codegen(kind: type) -> Any:
    return kind("fastbow")


class InlinedCompiler(compiler.CompilerBase):
    codegen_class: type = _InlinedCodegen

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = _codegen(self.codegen_class).create_library(state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(InlinedCompiler):
    codegen_class = _KernelCodegen

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _announce()
        with _without_collections():
            return super().compile_extra(function)


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(_NOTICE, file=sys.stderr)


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Collections would take an eighth of the time, to look at objects that are still in use."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _build_stamp() -> str:
    """Numba overlooks edits to callees in other files, so the stamp covers all kernels."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    machine = llvmlite.binding.get_process_triple(), target(), BOUNDS_CHECKS
    return hashlib.sha256(b"".join([*sources, repr((versions, machine)).encode()])).hexdigest()


class _Cache(caching.NullCache):
    """One file for each kernel, signature and build, with a checksum.

    Numba's own shares an index between CPUs, and fails on a cut file or a full disk.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _locate(self, signature: Any) -> tuple[Any, Path]:
        impl = caching.CompileResultCacheImpl(self._function)
        key = hashlib.sha256(f"{_build_stamp()} {signature}".encode()).hexdigest()[:16]
        return impl, Path(impl.locator.get_cache_path(), f"{self._function.__name__}-{key}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError, RuntimeError):  # no file, or no writable folder
            impl, path = self._locate(signature)
            content = path.read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                return impl.rebuild(context, pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError, RuntimeError), contextlib.ExitStack() as cleanup:
            impl, path = self._locate(signature)
            content, draft = serialize.dumps(impl.reduce(result)), path.with_name(uuid.uuid4().hex)
            cleanup.callback(draft.unlink, missing_ok=True)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)


def cached(dispatcher: Any) -> Any:
    dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


def address_of_code(dispatcher: Any, argument_types: tuple[Any, ...]) -> int:
    """Compile, and return where another kernel can call it."""
    dispatcher.compile(argument_types)
    result = dispatcher.overloads[argument_types]
    with global_compiler_lock:
        return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def call_code(context: Any, builder: Any, address: Any, types: Any, values: Any) -> None:
    """Write IR that calls such an address, and passes on what it raises."""
    convention, nothing = context.call_conv, numba.types.none
    code = builder.inttoptr(address, convention.get_function_type(nothing, types).as_pointer())
    status, _ = convention.call_function(builder, code, nothing, types, values)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)


def packed(values: tuple[Any, ...]) -> array.array:
    """Whole numbers, floats, arrays and tuples of them, as Numba lays them out: in int64."""
    numbers = array.array("q")
    for value in values:
        if type(value) is np.ndarray:
            address = _pointer_at(id(value) + _DATA_OFFSET).value  # `ctypes.data` is far slower
            numbers.extend(
                (0, 0, value.size, value.itemsize, address, *value.shape, *value.strides)
            )
        elif isinstance(value, tuple):
            numbers += packed(value)
        elif isinstance(value, float):
            numbers.frombytes(struct.pack("d", value))
        else:
            numbers.append(value)
    return numbers


def array_place(numbers: list[int], dimensions: int) -> tuple[int, list[int]]:
    """The address and shape of a packed array."""
    return numbers[4], numbers[5 : 5 + dimensions]
