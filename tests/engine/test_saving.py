import copy
import json
import pickle
import signal
import zipfile

import numpy as np
import pytest
import scipy.sparse

from fastbow import SavedFileError, Tokenizer, Vectorizer
from fastbow._support import archive
from tests.support import ROOT, assert_same_fit, assert_same_matrix, run_python, start_python

TEXTS = [b"a \x85 b\0 b \xff\xfe", "é \u2028 \x1c x\x85y running", ""]
SAVED = ROOT / "tests" / "engine" / "saved"
ANSWERS = json.loads((SAVED / "answers.json").read_text("utf-8"))
VECTORIZERS = {
    "bm25": {"output_mode": "bm25", "k1": 1.2, "b": 0.5, "missing": "empty"},
    "keras": {"tokenizer": "keras", "ngrams": 2, "output_mode": "tf_idf"},
    "characters": {"tokenizer": Tokenizer(rule="keras", split="characters"), "ngrams": (3, 1)},
    "steps": {
        "tokenizer": Tokenizer(stop_words=["a"], stemmer="english", strip_html=True),
        "norm": "l1",
    },
    "given": {"vocabulary": ["b", "new\nline", "é"], "oov": False},
    "nothing kept": {"min_df": 9},
}


def saved_and_loaded(vectorizer, tmp_path):
    vectorizer.save(tmp_path / "saved")
    return Vectorizer.load(tmp_path / "saved")


@pytest.mark.parametrize("name", VECTORIZERS)
def test_round_trips(name, tmp_path):
    vectorizer = Vectorizer(**VECTORIZERS[name])
    expected = vectorizer.fit_transform(TEXTS)
    pickled = pickle.loads(pickle.dumps(vectorizer))
    for twin in (saved_and_loaded(vectorizer, tmp_path), pickled, copy.deepcopy(vectorizer)):
        assert (twin._engine.settings, twin._engine.fixed_columns) == (
            vectorizer._engine.settings,
            vectorizer._engine.fixed_columns,
        )
        assert_same_fit(twin, vectorizer)
        assert_same_matrix(twin.transform(TEXTS), expected)


def test_hashing_and_unfitted_round_trips(tmp_path):
    for hashing in (
        Vectorizer(hash_bins=99),
        Vectorizer(hash_bins=99, output_mode="tf_idf").fit(TEXTS),
    ):
        assert_same_matrix(
            saved_and_loaded(hashing, tmp_path).transform(TEXTS), hashing.transform(TEXTS)
        )
    unfitted = saved_and_loaded(Vectorizer(ngrams=2), tmp_path)
    assert unfitted.fit(["a b"]).get_vocabulary() == ["b", "a b", "a"]


def test_file_of_format_1_opens():
    vectorizer = Vectorizer.load(SAVED / "1-stop-words.fastbow")
    assert vectorizer.get_vocabulary() == ["[UNK]", "été", "été été", "dog été", "dog"]
    row = vectorizer.transform(["The dogs, Été"]).toarray()[0]
    np.testing.assert_allclose(row, np.log([1, 5 / 3, 1, 2, 2]), rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in ANSWERS if name != "texts"])
def test_files_of_each_format_give_their_recorded_answers(name, tmp_path):
    loaded, answers = Vectorizer.load(SAVED / f"{name}.fastbow"), ANSWERS[name]
    for vectorizer in (loaded, saved_and_loaded(loaded, tmp_path)):
        matrix = scipy.sparse.csr_array(vectorizer.transform(ANSWERS["texts"]))
        for part in ("shape", "indptr", "indices", "data"):
            np.testing.assert_allclose(getattr(matrix, part), answers[part], atol=2e-6)
        if answers["vocabulary"]:
            assert vectorizer.get_vocabulary() == answers["vocabulary"]


@pytest.mark.parametrize("fault", [ModuleNotFoundError, ValueError, RuntimeError])
def test_sound_file_is_not_blamed_for_a_broken_extra(fault, monkeypatch):
    def fail(name):
        raise fault(name)

    monkeypatch.setattr("importlib.import_module", fail)
    with pytest.raises(ImportError):
        Vectorizer.load(SAVED / "1-stemmed.fastbow")


def test_any_locale(tmp_path):
    code = """
        import sys, fastbow
        tokenizer = fastbow.Tokenizer(stop_words=["\\u0438"])
        fastbow.Vectorizer(tokenizer=tokenizer).fit(["\\u4e2d \\xe9"]).save(sys.argv[1])
        print(ascii(fastbow.Vectorizer.load(sys.argv[1]).get_vocabulary()))
    """
    output = run_python(code, tmp_path / "saved", LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)
    assert output == ascii(["中", "é"])


def test_callable_is_refused_and_nothing_written(tmp_path):
    with pytest.raises(ValueError, match=r"word_function .* cannot be saved"):
        Vectorizer(tokenizer=Tokenizer(word_function=str.upper)).fit(["a"]).save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def path(tmp_path):
    Vectorizer(output_mode="tf_idf").fit(["a bb"]).save(tmp_path / "saved")
    return tmp_path / "saved"


def test_every_truncation_is_refused(path):
    content = path.read_bytes()
    for size in range(0, len(content), 7):
        path.write_bytes(content[:size])
        with pytest.raises(SavedFileError, match="damaged"):
            Vectorizer.load(path)


@pytest.mark.parametrize(
    ("header", "message"),
    [({"version": 99}, "version 99.*Upgrade"), ({"kind": "classifier"}, "holds a classifier")],
)
def test_other_files_are_named(header, message, path):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("fastbow.json", json.dumps({"kind": "vectorizer", "version": 1, **header}))
    with pytest.raises(SavedFileError, match=message):
        Vectorizer.load(path)


@pytest.mark.parametrize(
    "arrays",
    [
        {"offsets": np.array([0, 99, 3])},
        {"offsets": np.array([-9, 2, 3])},
        {"offsets": np.array([0, 2, 3], np.int32)},
        {"idf": np.ones(3, np.float32)},
        {"idf": np.array([1, np.nan], np.float32)},
        {"document_frequencies": np.ones(9, np.int64)},
    ],
)
def test_inconsistent_arrays_are_refused(arrays, path):
    state = Vectorizer.load(path)._engine.to_state()
    archive.write(path, "vectorizer", state._replace(arrays={**state.arrays, **arrays}))
    with pytest.raises(SavedFileError, match="damaged"):
        Vectorizer.load(path)


def test_member_hidden_by_damage_is_missed(path):
    content = bytearray(path.read_bytes())
    comment_size = content.index(b"PK\1\2") + 32  # a long comment swallows the directory's rest
    content[comment_size : comment_size + 2] = b"\xff\xff"
    path.write_bytes(content)
    with pytest.raises(SavedFileError, match="damaged"):
        Vectorizer.load(path)


def test_expanding_file_is_refused(path):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as file:
        file.writestr("large.npy", bytes(10**7))
    with pytest.raises(SavedFileError, match="expand"):
        Vectorizer.load(path)


@pytest.mark.parametrize("killed", [False, True])
def test_failed_save_leaves_the_old_file(killed, path):
    """A limit on file size stands in for a full disk. By default its signal kills the process."""
    code = """
        import resource, signal, sys, fastbow
        vectorizer = fastbow.Vectorizer().fit(map(str, range(50_000)))
        if sys.argv[2] == "True":
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        vectorizer.save(sys.argv[1])
    """
    process = start_python(code, path, killed)
    _, errors = process.communicate()
    if killed:
        assert process.returncode == -signal.SIGXFSZ
    else:
        assert "OSError" in errors
        assert list(path.parent.iterdir()) == [path]
    assert Vectorizer.load(path).get_vocabulary() == ["bb", "a"]
