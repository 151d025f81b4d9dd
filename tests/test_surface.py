"""What is public stays where it is, and the private parts of other libraries still serve."""

import importlib
import inspect

import numpy as np
import pytest
import scipy.sparse

import fastbow
from fastbow._support.scipy_insides import unchecked_csr
from fastbow.kernels.jit import kernel
from fastbow.kernels.numba_insides import array_place, packed


@pytest.mark.parametrize("name", ["fastbow", "fastbow.sklearn", "fastbow.keras", "fastbow.corpus"])
def test_pickles_name_public_modules(name):
    module = importlib.import_module(name)
    classes = list(filter(inspect.isclass, (getattr(module, each) for each in module.__all__)))
    assert classes
    for each in classes:
        assert "._" not in each.__module__
        assert getattr(importlib.import_module(each.__module__), each.__name__) is each


def test_a_tokenizer_shows_only_its_options():
    tokenizer = fastbow.Tokenizer()
    assert {name for name in dir(tokenizer) if name[0] != "_"} == {*vars(tokenizer), "tokenize"}


@pytest.mark.parametrize("kind", ["csr_array", "csr_matrix"])
def test_unchecked_matrix_is_what_scipy_would_make(kind):
    arrays = np.float32([1, 2, 3]), np.int32([0, 4, 2]), np.int32([0, 2, 2, 3])
    ours, theirs = unchecked_csr(kind, *arrays, 5), getattr(scipy.sparse, kind)(arrays, (3, 5))
    assert theirs.has_canonical_format
    assert type(ours) is type(theirs)
    np.testing.assert_equal(vars(ours), vars(theirs))


def test_packed_array_points_at_its_data():
    matrix = np.zeros((5, 3))[2:]
    assert array_place(packed((matrix,)).tolist(), 2) == (matrix.ctypes.data, [3, 3])


def test_kernels_compile_and_raise():
    def checked_sum(values):
        if not len(values):
            raise ValueError("empty")
        return values[0] + values[1]

    compiled = kernel(checked_sum)
    assert compiled(np.int64([2, 3])) == 5
    with pytest.raises(ValueError, match="empty"):
        compiled(np.int64([]))
