"""Every way of fitting gives the vocabulary of one plain count."""

import errno
import functools
import itertools
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbow import Vectorizer
from fastbow._engine.passes import Reread
from fastbow._fit import counter, ngram_counts, pruning
from tests import reference
from tests.support import assert_same_fit, assert_same_matrix, zipf_texts

TEXTS = zipf_texts(12_000)
OPTIONS = {"ngrams": 2, "max_tokens": 700, "output_mode": "tf_idf", "min_df": 2, "max_df": 0.3}


@pytest.fixture(scope="module")
def whole():
    return Vectorizer(**OPTIONS).partial_fit(TEXTS)


@pytest.fixture
def spills(monkeypatch):
    """The files that counts have been spilled to."""
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **k: files.append(make(**k)) or files[-1])
    return files


def test_plain_count(whole):
    documents = [reference.ngrams(text, whole._engine.settings.tokenizer, (1, 2)) for text in TEXTS]
    terms, frequencies = reference.vocabulary(documents, whole._engine.settings)
    assert whole.get_vocabulary() == terms
    assert whole.document_frequencies.tolist() == frequencies


@settings(max_examples=10)
@given(st.lists(st.integers(0, len(TEXTS)), max_size=12))
def test_partial_fit_in_any_chunks(whole, cuts):
    vectorizer = Vectorizer(**OPTIONS)
    for first, last in itertools.pairwise([0, *sorted(cuts), len(TEXTS)]):
        vectorizer.partial_fit(TEXTS[first:last]).transform(["w1"])
    assert_same_fit(vectorizer, whole)
    assert_same_matrix(vectorizer.transform(TEXTS[:99]), whole.transform(TEXTS[:99]))


@pytest.mark.parametrize("memory_limit", [None, "16MB"])
def test_merge_of_pickled_parts(whole, memory_limit):
    parts = [
        Vectorizer(**OPTIONS, memory_limit=memory_limit).partial_fit(TEXTS[n::2]) for n in range(2)
    ]
    before = parts[1].get_vocabulary()
    copies = [pickle.loads(pickle.dumps(part)) for part in parts]
    assert_same_fit(functools.reduce(Vectorizer.merge, copies, Vectorizer(**OPTIONS)), whole)
    assert_same_fit(parts[0].merge(parts[1]), whole)
    assert parts[1].get_vocabulary() == before


def test_uncapped_fit_can_be_continued_and_replaced():
    vectorizer = Vectorizer().fit(["a b"]).partial_fit(["b c"])
    assert vectorizer.get_vocabulary() == ["b", "c", "a"]
    assert vectorizer.fit(["d"]).get_vocabulary() == ["d"]


def test_lost_counts_are_never_approximated(tmp_path):
    capped = Vectorizer(**OPTIONS).fit(["a"])
    Vectorizer().fit(["a"]).save(tmp_path / "saved")
    for vectorizer in (capped, Vectorizer.load(tmp_path / "saved")):
        with pytest.raises(ValueError, match="no longer has its full counts"):
            vectorizer.partial_fit(["a"])
    with pytest.raises(ValueError, match="no longer has its full counts"):
        Vectorizer(**OPTIONS).merge(capped)
    with pytest.raises(ValueError, match="differ in ngrams"):
        Vectorizer().merge(Vectorizer(ngrams=2))


@pytest.mark.parametrize(
    ("options", "rounds"), [({"max_tokens": 700}, 1), ({"max_tokens": 700, "max_df": 20}, 2)]
)
def test_pruning_is_exact(options, rounds, monkeypatch):
    sieves, make = [], pruning._bitmap
    monkeypatch.setattr(pruning, "_bitmap", lambda *a: sieves.append(a) or make(*a))
    pruned = Vectorizer(ngrams=3, **options).fit(TEXTS)
    assert len(sieves) == rounds
    assert_same_fit(pruned, Vectorizer(ngrams=3, **options).partial_fit(TEXTS))


def test_list_past_the_memory_limit_is_pruned_without_being_held(whole, monkeypatch):
    passes, read = [], Reread.__iter__
    monkeypatch.setattr(Reread, "__iter__", lambda self: passes.append(1) or read(self))
    assert_same_fit(Vectorizer(**OPTIONS, memory_limit="16MB").fit(TEXTS), whole)
    assert len(passes) == 3


@pytest.mark.parametrize("options", [OPTIONS, {"ngrams": 2}])
@pytest.mark.parametrize("partitions", [256, 2])
def test_spilling_is_exact(options, partitions, spills, monkeypatch):
    monkeypatch.setattr(ngram_counts, "_PARTITIONS", partitions)
    expected = Vectorizer(**options).fit(TEXTS)
    assert not spills
    assert_same_fit(Vectorizer(**options, memory_limit="16MB").fit(iter(TEXTS)), expected)
    assert [file.closed for file in spills] == [True]


def test_large_counts_in_ample_memory_stay_off_the_disk(whole, spills, monkeypatch):
    monkeypatch.setattr(ngram_counts, "_MOST_SUMMED_BYTES", 10**6)
    monkeypatch.setattr(counter, "_MOST_COUNTED", 10**5)
    assert_same_fit(Vectorizer(**OPTIONS).partial_fit(TEXTS), whole)
    assert not spills


def test_full_disk_is_explained_and_changes_nothing(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open("/dev/full", "rb+", 0))  # noqa: SIM115
    vectorizer = Vectorizer(ngrams=2, memory_limit="16MB").fit(["a"])
    with pytest.raises(OSError, match=r"temporary folder .* set TMPDIR") as caught:
        vectorizer.partial_fit(TEXTS)
    assert (caught.value.errno, vectorizer.get_vocabulary()) == (errno.ENOSPC, ["a"])


def test_threads_that_add_at_once_lose_no_counts(whole):
    vectorizer = Vectorizer(**OPTIONS)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(vectorizer.partial_fit, (TEXTS[n::24] for n in range(24))))
    assert_same_fit(vectorizer, whole)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_interrupted_fit_changes_nothing(method, whole):
    def interrupted():
        yield from TEXTS
        raise KeyboardInterrupt

    vectorizer = Vectorizer(**OPTIONS, memory_limit="16MB").partial_fit(TEXTS[:6000])
    with pytest.raises(KeyboardInterrupt):
        getattr(vectorizer, method)(interrupted())
    assert_same_fit(vectorizer.partial_fit(TEXTS[6000:]), whole)


def test_totals_pass_32_bits():
    vectorizer = Vectorizer().partial_fit(["a b b"])
    for _ in range(33):
        vectorizer.merge(vectorizer)
    assert vectorizer.document_frequencies.tolist() == [2**33, 2**33]
    assert vectorizer.get_vocabulary() == ["b", "a"]


def test_long_words_that_differ_in_the_middle():
    words = [f"{'a' * 16}{number}{'z' * 16}" for number in range(30_000)]
    vectorizer = Vectorizer(oov=True).fit([" ".join(words[::2])])
    assert vectorizer.get_vocabulary()[1:] == sorted(words[::2], reverse=True)
    assert vectorizer.transform(words)[:, [0]].toarray().ravel().tolist() == [0, 1] * 15_000
