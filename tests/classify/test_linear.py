"""The linear model: its solver, its choices, and data of any size."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.svm import LinearSVC

from fastbow import DataWarning, TextClassifier, Tokenizer, Vectorizer
from fastbow.classify._data import rows as rows_module
from fastbow.classify._data import spool
from fastbow.classify._data.features import Views
from fastbow.classify._data.rows import Load, Resources, Rows
from fastbow.classify._fitting import search, solver
from fastbow.classify._models import linear
from fastbow.kernels.descent import BIAS_VARIANCE
from fastbow.kernels.feature_index import SparseRows
from tests.classify.samples import multi_label_sample, sample

pytestmark = pytest.mark.filterwarnings("error")


def many_classes(rows=2000, classes=40, words=8, seed=0):
    rng = np.random.default_rng(seed)
    targets = np.arange(rows) % classes
    noise = rng.zipf(1.3, (rows, words)) % 20_000
    texts = [
        f"a{n} b{n // 4} " + " ".join(map(str, r)) for n, r in zip(targets, noise, strict=True)
    ]
    return texts, targets


@pytest.mark.parametrize(("tolerance", "excess"), [(solver.TOLERANCE, 0.1), (1e-6, 1e-4)])
def test_the_objective_is_linear_svcs(monkeypatch, tolerance, excess):
    texts, targets = many_classes()
    rng = np.random.default_rng(1)
    targets[::10] = rng.integers(40, size=200)
    X = Vectorizer(norm="l2").fit_transform(texts)
    (count, features), costs = X.shape, rng.uniform(0.5, 2, len(texts))
    variances = rng.uniform(0.5, 2, (2, features)).astype(np.float32)
    folds = np.arange(count) % 7
    rows = SparseRows(X.indices, X.data, X.indptr.astype(np.int64))
    held = Rows(count, Load(rows, np.arange(count)), [], 0)
    problem = solver.Problem(held, features, targets, costs, folds, variances.__getitem__, 0)
    # 40 lanes of each kind: groups that share their variances, a mixed one, and a narrow one.
    kinds = [(1, 0, 3), (0.3, 1, 5)]
    machines = [solver.Machine(label, *kind) for kind in kinds for label in range(40)][:-3]
    monkeypatch.setattr(solver, "TOLERANCE", tolerance)
    groups = solver.solve(
        problem,
        machines,
        lambda group: np.vstack([group.weights[:-16].reshape(features, -1), group.bias]),
        Resources(2**30, None, False),
    )
    found = np.hstack(groups)

    def objectives(weights, variance, row_costs):
        sides = np.where(targets[:, None] == np.arange(weights.shape[1]), 1, -1)
        losses = np.maximum(1 - sides * (X @ weights[:-1] + weights[-1]), 0) ** 2
        return 1 / np.append(variance, BIAS_VARIANCE) @ weights**2 / 2 + row_costs @ losses

    for (C, prior, fold), ours in zip(kinds, (found[:, :40], found[:, 40:]), strict=True):
        scale, kept = np.sqrt(variances[prior]), folds != fold
        svc = LinearSVC(C=C, tol=1e-5, intercept_scaling=BIAS_VARIANCE**0.5, max_iter=10_000)
        svc.fit(X.multiply(scale).tocsr()[kept], targets[kept], costs[kept])
        theirs = np.vstack([(svc.coef_ * scale).T, svc.intercept_])[:, : ours.shape[1]]
        reached, best = (objectives(w, variances[prior], C * costs * kept) for w in (ours, theirs))
        np.testing.assert_allclose(reached, best, rtol=excess)


@pytest.mark.parametrize("data", [many_classes(), sample(900, 2, noise=0.3), multi_label_sample()])
def test_threads_and_groups_change_nothing(data, monkeypatch):
    expected = TextClassifier(threads=1).fit(*data).predict_proba(data[0])
    monkeypatch.setattr("fastbow.classify._scorer._SCORES_IN_A_BLOCK", 500)
    monkeypatch.setattr(solver, "_grouping", lambda *_: (3, 4))
    classifier = TextClassifier(threads=4).fit(*data)
    np.testing.assert_array_equal(classifier.predict_proba(data[0]), expected)


def test_one_thread_starts_no_other(monkeypatch):
    texts, targets = many_classes(6000, words=20)
    monkeypatch.setattr("fastbow._support.threads._call_helper", lambda *_: pytest.fail("a helper"))
    TextClassifier(threads=1).fit(texts, targets).evaluate(*many_classes(6000, words=20, seed=1))
    with pytest.raises(pytest.fail.Exception):
        TextClassifier(threads=2).fit(texts, targets)


@pytest.mark.parametrize("widths", [(1,), (1, 2, 3), (2, 5)])
def test_each_view_is_a_vectorizers_damped_counts(widths):
    words = Tokenizer(punctuation=True)
    kinds = [(words, widths), (Tokenizer(split="characters_within_words"), (2, 4))]
    texts = [*sample(40)[0], "", "a", "a b", "a a a a", "a b c d e", "so so, " * 400]
    texts.append(" ".join(f"w{n * n % 4001}" for n in range(9000)))  # terms that share slots
    views = Views.of(kinds, 0, 2**30)
    options = {"hash_bins": views.bins, "sublinear_tf": True, "norm": "l2"}
    expected = [
        Vectorizer(tokenizer=tokenizer, ngrams=ngrams, **options).transform(texts)
        for tokenizer, ngrams in [*((words, (width,)) for width in widths), kinds[1]]
    ]
    keys, values, splits = views.hashed(texts)
    found = scipy.sparse.csr_array(
        (values, keys, splits), (len(splits) - 1, views.count * views.bins)
    )
    found = found[: len(texts)] + found[len(texts) :]
    assert abs(found - scipy.sparse.hstack(expected)).max() < 1e-6


@pytest.mark.parametrize("split", ["characters", "characters_within_words", "none"])
def test_other_tokenizers_and_explanations_that_add_up(split):
    texts, labels = sample(classes=2)
    classifier = TextClassifier(tokenizer=Tokenizer(split=split), characters=split == "none")
    logits = classifier.fit(texts, labels).decision_function([texts[1], ""])
    assert classifier.score(texts, labels) > 0.9
    pushes = [push for _, push in classifier.explain(texts[1], label="sport", top=None).terms]
    assert sum(pushes) == pytest.approx(logits[0] - logits[1], rel=1e-3)


def test_not_converging_is_said(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_PASSES", 2)
    with pytest.warns(DataWarning, match="did not converge"):
        TextClassifier().fit(*sample(noise=0.3))


def chosen(texts, labels, **options):
    return TextClassifier(**options).fit(texts, labels).training_["chosen"]


def test_choices_follow_the_words_and_not_the_bytes():
    texts, labels = sample(2100, 2)
    assert chosen(texts, labels)["characters"] == [2, 4]
    assert chosen([text + " " * 2500 for text in texts], labels) == chosen(texts, labels)
    long = chosen([f"{text} " * 10 for text in texts], labels)
    assert (long["ngrams"], long["characters"]) == ([1, 2, 3], [])
    chinese = [f"房间{word}{chr(0x4E00 + n)}" for n in range(60) for word in ("很好", "太差")]
    assert chosen(chinese, ["good", "bad"] * 60)["characters"] == []


def test_noisy_labels_get_a_lower_c_and_users_have_the_last_word():
    assert chosen(*sample(4000, noise=0.6))["C"] < chosen(*sample(4000))["C"]
    given = {"ngrams": [1, 3], "characters": [3], "phrase_weight": 0.1, "C": 7}
    assert chosen(*sample(), **given) == given


def test_max_tokens_counts_words_and_characters_together():
    assert 10 < TextClassifier(max_tokens=20).fit(*sample()).training_["features"] <= 20


@pytest.mark.parametrize("each", [3, 4])
def test_tiny_data_of_long_texts_is_calibrated(each):
    def articles(count, seed):
        rng = np.random.default_rng(seed)
        topics = np.arange(5 * count) % 5
        common = rng.zipf(1.2, (len(topics), 400)) % 30_000
        own = rng.integers(60, size=(len(topics), 12)) + 1000 + 60 * topics[:, None]
        return [" ".join(f"w{n}" for n in row) for row in np.hstack([common, own])], topics

    found = TextClassifier().fit(*articles(each, 0)).evaluate(*articles(40, 1))
    claimed = np.mean([point[0] for point in found.reliability])
    assert found.accuracy > 0.5
    assert claimed == pytest.approx(found.accuracy, abs=0.2)


def test_pruning_keeps_the_answers(monkeypatch):
    data, new = many_classes(4000, 100), many_classes(1000, 100, seed=1)
    pruned = TextClassifier().fit(*data)
    monkeypatch.setattr(search, "_WEIGHTS_WORTH_PRUNING", 2**40)
    whole = TextClassifier().fit(*data)
    assert pruned.training_["weights"] < whole.training_["weights"] / 4
    assert pruned.score(*new) >= whole.score(*new) - 0.005 > 0.9


def test_sparse_weights_score_as_the_table_does(monkeypatch):
    texts, targets = many_classes()
    expected = TextClassifier().fit(texts, targets).decision_function(texts)
    monkeypatch.setattr(linear, "_LARGEST_TABLE", 0)
    found = TextClassifier().fit(texts, targets).decision_function(texts)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def in_batches(texts, labels, size):
    return lambda: ((texts[i : i + size], labels[i : i + size]) for i in range(0, len(texts), size))


@pytest.mark.parametrize("data", [sample(noise=0.2), multi_label_sample()])
def test_a_stream_gives_the_model_of_its_list(data):
    texts, labels = map(
        list, zip(*sorted(zip(*data, strict=True), key=lambda r: r[1]), strict=True)
    )
    expected = TextClassifier().fit(texts, labels).predict_proba(texts)
    for stream in (in_batches(texts, labels, 7), in_batches(texts, labels, 1000)()):
        np.testing.assert_array_equal(TextClassifier().fit(stream).predict_proba(texts), expected)


def test_a_stream_names_its_bad_row():
    with pytest.raises(ValueError, match=r"batch 1 .* row 2: Row 1 is missing"):
        TextClassifier().fit(lambda: iter([(["a", "b"], [0, 1]), (["a", None], [0, 1])]))
    with pytest.raises(ValueError, match="Labels are needed"):
        TextClassifier().fit(iter(["a", "b"]))


def test_sorted_data_past_the_memory_limit_trains_as_well(monkeypatch):
    texts, targets = many_classes(12_000, 4, words=30)
    order = targets.argsort(kind="stable")
    texts, targets = [texts[row] for row in order], targets[order]
    targets[::5] = np.random.default_rng(0).integers(4, size=2400)
    new = many_classes(2000, 4, words=30, seed=1)
    in_memory = TextClassifier().fit(texts, targets).evaluate(*new)
    spools, start = [], spool.Spool.__init__
    monkeypatch.setattr(spool.Spool, "__init__", lambda self: spools.append(self) or start(self))
    monkeypatch.setattr(rows_module, "_SHARE_HELD", 0.1)
    tracemalloc.start()
    spilled = TextClassifier(memory_limit="16MB").fit(in_batches(texts, targets, 500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(spools), peak < 16e6) == (2, True)
    found = spilled.evaluate(*new)
    assert found.accuracy == pytest.approx(in_memory.accuracy, abs=0.005)
    assert found.log_loss == pytest.approx(in_memory.log_loss, abs=0.05)


def test_many_classes_need_no_array_of_rows_by_classes():
    texts, targets = many_classes(4800, 1200, words=2)
    classifier = TextClassifier(characters=False).fit(texts, targets)
    new = many_classes(12_000, 1200, words=3, seed=1)
    tracemalloc.start()
    found = classifier.set_params(threads=2).evaluate(*new).to_dict()
    classifier.predict(new[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000 * 1200 * 4 / 2
    assert found["accuracy"] > 0.9
    assert (found["confusion"], sum(count for *_, count in found["confused"])) == (None, 12_000)
