"""Threads, child processes, signals, and the compile cache."""

import os
import pty
import shutil
import signal
import termios
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding
import pytest

from fastbow import Tokenizer, Vectorizer
from tests.support import (
    ROOT,
    assert_one_signature_each,
    assert_same_matrix,
    finish,
    run_python,
    start_python,
    zipf_texts,
)

TEXTS = zipf_texts(6000)
ONLY_AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2"}
HASH_ONE_TEXT = """
    import fastbow
    print(fastbow.Vectorizer(tokenizer="keras", hash_bins=1).transform(["a b c"]).sum())
"""


@pytest.fixture(scope="module")
def vectorizer():
    return Vectorizer(tokenizer=Tokenizer(stemmer="english"), ngrams=2, max_tokens=999).fit(
        TEXTS[:999]
    )


def test_sixteen_threads_share_one_vectorizer(vectorizer):
    batches = [
        [f"{text} {chr(0x4E00 + n * 50 + row % 50)}" for row, text in enumerate(TEXTS[n * 99 :])]
        for n in range(32)
    ]
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(vectorizer.transform, batches))
    for batch, result in zip(batches, results, strict=True):
        assert_same_matrix(result, vectorizer.transform(batch))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_after_use(method):
    code = """
        import multiprocessing, sys, fastbow
        texts = ["a b c d"] * 200_000
        vectorizer = fastbow.Vectorizer(ngrams=2, threads=2)
        expected = vectorizer.fit_transform(texts)
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            print([(m != expected).nnz for m in pool.map(vectorizer.transform, [texts, texts])])
    """
    assert run_python(code, method) == "[0, 0]"


def test_a_held_lock_is_free_in_a_forked_child():
    code = """
        import os, signal
        from fastbow._support.threads import ForkSafeLock
        with (lock := ForkSafeLock()):
            if not os.fork():
                signal.alarm(20)
                with lock:
                    os._exit(0)
        print(os.wait()[1])
    """
    assert run_python(code) == "0"


def test_fork_while_another_thread_chooses_a_vocabulary():
    code = """
        import os, signal, threading, fastbow
        from fastbow._fit.selection import Selection
        fastbow.Vectorizer().fit(["a"])
        parent, choose, inside = os.getpid(), Selection.choose, threading.Event()

        def stuck_in_the_parent(*arguments):
            if os.getpid() == parent:
                inside.set()
                threading.Event().wait()
            return choose(*arguments)

        Selection.choose = stuck_in_the_parent
        vectorizer = fastbow.Vectorizer(oov=False).partial_fit(["a b b"])
        threading.Thread(target=vectorizer.get_vocabulary, daemon=True).start()
        inside.wait()
        if not os.fork():
            signal.alarm(200)
            os._exit(vectorizer.get_vocabulary() != ["b", "a"])
        print(os.wait()[1])
    """
    assert run_python(code) == "0"


def test_parent_and_child_go_on_from_spilled_counts():
    code = """
        import os, fastbow
        from tests.support import zipf_texts
        first, *others = (zipf_texts(12_000, seed=seed) for seed in range(3))
        options = {"ngrams": 2, "min_df": 2, "oov": False}
        expected = [fastbow.Vectorizer(**options).fit(first + 3 * more) for more in others]
        vectorizer = fastbow.Vectorizer(**options, memory_limit="16MB").partial_fit(first)
        child = os.fork()
        for _ in range(3):
            found = vectorizer.partial_fit(others[not child]).get_vocabulary()
        if not child:
            os._exit(found != expected[1].get_vocabulary())
        print(found == expected[0].get_vocabulary(), os.wait()[1])
    """
    assert run_python(code) == "True 0"


@pytest.mark.parametrize("used_before", [False, True])
def test_use_after_the_main_thread_has_ended(used_before):
    code = """
        import atexit, sys, threading, fastbow

        def work():
            print(fastbow.Vectorizer(hash_bins=9, threads=2).transform(["a b"] * 10**6).sum())
            print(fastbow.Vectorizer(hash_bins=9).transform(["a b"] * 10**6).sum())

        if sys.argv[1] == "True":
            work()
        atexit.register(work)
        threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
    """
    totals = run_python(code, used_before).split()
    assert list(map(float, totals)) == [2e6] * (6 if used_before else 4)


def test_four_processes_compile_into_one_empty_cache(tmp_path):
    processes = [start_python(HASH_ONE_TEXT, NUMBA_CACHE_DIR=tmp_path) for _ in range(4)]
    assert [finish(process) for process in processes] == ["3.0"] * 4
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    assert written
    assert run_python(HASH_ONE_TEXT, NUMBA_CACHE_DIR=tmp_path) == "3.0"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")} == written


def test_damaged_cache_files_are_compiled_again(tmp_path):
    run_python(HASH_ONE_TEXT, NUMBA_CACHE_DIR=tmp_path)
    for number, path in enumerate(sorted(tmp_path.rglob("*.nb?"))):
        content = path.read_bytes()
        half = len(content) // 2
        path.write_bytes([b"", content[:half], content[:half].ljust(2 * half, b"\0")][number % 3])
    assert run_python(HASH_ONE_TEXT, NUMBA_CACHE_DIR=tmp_path) == "3.0"


def test_cache_that_cannot_be_written_is_no_error(tmp_path):
    """A limit on file size stands in for a full disk."""
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))"
    assert run_python(f"    {limit}{HASH_ONE_TEXT}", NUMBA_CACHE_DIR=tmp_path) == "3.0"
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_cache_files_belong_to_one_instruction_set(tmp_path):
    """CPUs of one set share their files, and others share none, not even an index."""

    def files_after(features):
        code = "import fastbow._engine as e; e.locate(('a',))"
        run_python(code, NUMBA_CACHE_DIR=tmp_path, NUMBA_CPU_FEATURES=features)
        return {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}

    plain = files_after("")
    assert files_after("+sse4a,+clzero") == plain
    both = files_after(llvmlite.binding.get_host_cpu_features().flatten())
    assert plain.items() <= both.items()
    assert len(both) == len(plain) * (1 + llvmlite.binding.get_host_cpu_features().get("avx2", 0))


def test_install_with_no_writable_cache(tmp_path):
    """Files stand where the cache folders would be, which stops even root."""
    shutil.copytree(
        ROOT / "fastbow", tmp_path / "fastbow", ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = tmp_path / "fastbow" / "kernels" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    output = run_python(HASH_ONE_TEXT + "    print(fastbow.__file__)", cwd=tmp_path, **homes)
    assert output.split() == ["3.0", str(tmp_path / "fastbow" / "__init__.py")]
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize(
    "environment", [{"NUMBA_BOUNDSCHECK": 1}, {"NUMBA_CPU_NAME": "generic"}, ONLY_AVX2]
)
def test_fuzzing(environment):
    if environment is ONLY_AVX2 and not llvmlite.binding.get_host_cpu_features().get("avx2"):
        pytest.skip("this CPU lacks AVX2")
    code = "import runpy; runpy.run_module('tests.fuzz', run_name='__main__')"
    assert run_python(code, "--documents", 6000, **environment).count("no mismatch") == 3


def test_bounds_checks_reach_the_intrinsics():
    code = """
        import numpy as np, pytest
        from fastbow.kernels.locate import copy_spans
        from fastbow._input.documents import locate
        with pytest.raises(IndexError):
            copy_spans(locate(("four",)).spans, np.empty(8, np.uint8)[:3])
        print("caught")
    """
    assert run_python(code, NUMBA_BOUNDSCHECK=1) == "caught"


def test_kernels_have_one_signature_each():
    Vectorizer(ngrams=2, output_mode="tf_idf").fit_transform(TEXTS)
    assert_one_signature_each()


def test_cached_kernels_load_without_the_compiler():
    code = """
        import sys, fastbow
        texts = [f"<b>Été</b> {n} a b c" for n in range(40_000)]
        for split in ("words", "characters"):
            tokenizer = fastbow.Tokenizer(split=split, strip_html=True, stop_words=["a"])
            for options in ({"output_mode": "tf_idf", "max_tokens": 9}, {"output_mode": "int"}):
                fastbow.Vectorizer(tokenizer=tokenizer, ngrams=2, **options).fit_transform(texts)
        print("numba.np.arraymath" in sys.modules)
    """
    run_python(code)
    assert run_python(code) == "False"


def test_endless_fit_shows_progress_and_stops_at_ctrl_c():
    code = """
        import itertools, signal, fastbow
        signal.signal(signal.SIGINT, signal.default_int_handler)
        vectorizer = fastbow.Vectorizer().fit(["before"])
        try:
            vectorizer.fit(itertools.repeat("a b c " * 99))
        except KeyboardInterrupt:
            print(vectorizer.get_vocabulary())
    """
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    process = start_python(code, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b" texts" not in shown:
        shown += os.read(screen, 999)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "['before']"
    assert b"counting" in shown


def test_import_and_use_load_no_extra():
    code = """
        import sys, fastbow
        assert "numba" not in sys.modules
        fastbow.Vectorizer().fit_transform(["a"])
        print(sorted({"tensorflow", "keras", "sklearn", "dask", "pandas"} & set(sys.modules)))
    """
    assert run_python(code) == "[]"


@pytest.mark.parametrize(
    ("missing", "use", "extra"),
    [
        ("sklearn", "import fastbow.sklearn", "sklearn"),
        ("dask", "import fastbow.dask", "dask"),
        ("Stemmer", "fastbow.Tokenizer(stemmer='english')", "stem"),
    ],
)
def test_missing_extra_is_named(missing, use, extra):
    process = start_python(f"import sys, fastbow; sys.modules[{missing!r}] = None; {use}")
    assert f'pip install ".[{extra}]"' in process.communicate()[1]
