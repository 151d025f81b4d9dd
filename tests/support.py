import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from numba.core.dispatcher import Dispatcher

ROOT = Path(__file__).parent.parent


def zipf_texts(count, words=40, seed=0, exponent=1.2):
    """Texts whose vocabulary keeps growing, as that of real text does."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 2 * words, count)
    return [" ".join(f"w{rank:x}" for rank in rng.zipf(exponent, n).tolist()) for n in lengths]


def assert_same_matrix(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))


def assert_same_fit(actual, expected):
    assert actual.get_vocabulary() == expected.get_vocabulary()
    np.testing.assert_array_equal(actual.document_frequencies, expected.document_frequencies)
    np.testing.assert_array_equal(actual.idf_weights, expected.idf_weights)


def assert_one_signature_each():
    """A second signature would cost a second compilation, after `warm_up` too.

    Steps and direct kernels show theirs only under NUMBA_BOUNDSCHECK=1.
    """
    modules = [m for name, m in sys.modules.items() if name.startswith("fastbow.kernels.")]
    found = [getattr(k, "dispatcher", k) for m in modules for k in vars(m).values()]
    kernels = [kernel for kernel in found if isinstance(kernel, Dispatcher)]
    assert {len(kernel.signatures) for kernel in kernels} - {0} == {1}


def start_python(code, *arguments, cwd=ROOT, stderr=subprocess.PIPE, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        stdout=subprocess.PIPE,
        stderr=stderr,
        encoding="utf-8",
    )


def finish(process):
    output, errors = process.communicate(timeout=900)
    assert process.returncode == 0, errors
    return output.strip()


def run_python(code, *arguments, **options):
    return finish(start_python(code, *arguments, **options))
