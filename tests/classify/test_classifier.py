import datetime
import enum
import json
import pickle
import subprocess
import sys
import types
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC

from fastbow import SavedFileError, TextClassifier, Tokenizer, Vectorizer
from fastbow.classify import DataWarning, machines
from tests.classify.samples import multi_label_sample, sample

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request):
    return TextClassifier().fit(*sample(classes=request.param))


def test_learns(fitted):
    texts, labels = sample(60, len(fitted.classes_), seed=1)
    assert fitted.predict(texts).tolist() == labels
    np.testing.assert_allclose(fitted.predict_proba(texts).sum(axis=1), 1)
    assert fitted.predict([]).shape == (0,)


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated(classes):
    classifier = TextClassifier().fit(*sample(3000, classes, noise=0.3))
    texts, labels = sample(3000, classes, seed=1, noise=0.3)
    probabilities = classifier.predict_proba(texts)
    softer, actual, sharper = (
        log_loss(labels, normalize(probabilities**power, "l1")) for power in (0.7, 1, 1.4)
    )
    assert actual < min(softer, sharper)


def test_a_holdout_without_errors_does_not_claim_certainty(fitted):
    assert np.median(fitted.predict_proba(sample(30, 2, seed=1)[0]).max(axis=1)) < 0.9999


@pytest.mark.parametrize(
    "names",
    [
        [7, -1],
        [True, False],
        [0.5, 2.5],
        ["01", "1"],
        [1, "one"],
        [b"\xff", b"a"],
        [datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3)],
    ],
)
def test_labels_come_back_as_given(names, tmp_path):
    texts, _ = sample(60, 2)
    TextClassifier().fit(texts, names * 30).save(tmp_path / "model")
    assert repr(TextClassifier.load(tmp_path / "model").predict(texts[:2]).tolist()) == repr(names)


def test_labels_that_need_code_work_but_are_not_saved(tmp_path):
    names = list(enum.Enum("Kind", "A B"))
    classifier = TextClassifier().fit(sample(60, 2)[0], names * 30)
    assert classifier.predict(["soup and bread"])[0] is names[0]
    with pytest.raises(TypeError, match="cannot be saved"):
        classifier.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "container",
    [np.array, tuple, pa.array, pl.Series, lambda v: pd.Series(v, index=range(len(v), 0, -1))],
)
def test_containers(container):
    texts, labels = sample(60)
    expected = TextClassifier().fit(texts, labels).predict_proba(texts)
    classifier = TextClassifier().fit(container(texts), container(labels))
    np.testing.assert_array_equal(classifier.predict_proba(container(texts)), expected)


def test_multi_label_as_lists_and_as_a_matrix():
    (texts, labels), (new_texts, new_labels) = multi_label_sample(), multi_label_sample(50, seed=1)
    classifier = TextClassifier().fit(texts, list(map(set, labels)))
    assert classifier.predict(new_texts) == new_labels
    assert classifier.threshold_ != 0.5
    binarizer = MultiLabelBinarizer()
    from_matrix = TextClassifier().fit(texts, binarizer.fit_transform(labels))
    np.testing.assert_array_equal(from_matrix.predict(new_texts), binarizer.transform(new_labels))


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_classes_fit_alike_in_groups_of_any_size(monkeypatch, size):
    """Class 1 has no rows, as in a trial model's part."""
    texts, names = sample(noise=0.3)
    features = Vectorizer(norm="l2").fit_transform(texts)
    targets = np.array([{"food": 0, "sport": 2, "travel": 3}[name] for name in names])
    monkeypatch.setattr(machines, "_WORK_OF_A_GROUP", size * features.nnz)
    monkeypatch.setattr(machines, "_TOLERANCE", 1e-6)
    recipe = types.SimpleNamespace(outputs=4, seed=0, progress=False)
    weights, bias = machines.fit_machines(features, targets, np.ones(len(texts)), 1, recipe)
    expected = LinearSVC(tol=1e-6).fit(features, targets)
    np.testing.assert_allclose(weights.T[[0, 2, 3]], expected.coef_, atol=1e-3)
    np.testing.assert_allclose(bias, np.insert(expected.intercept_, 1, -1), atol=1e-3)
    assert not weights[:, 1].any()


@pytest.mark.parametrize("sampled_besides", [0, 100])
def test_machines_solved_on_few_rows_reach_the_optimum(monkeypatch, sampled_besides):
    rng = np.random.default_rng(0)
    targets = rng.integers(40, size=2000)
    texts = [f"a{n} b{n // 4} " + " ".join(map(str, rng.zipf(1.5, 8))) for n in targets]
    targets[::10] = rng.integers(40, size=200)
    features = Vectorizer(norm="l2").fit_transform(texts)
    costs = rng.uniform(0.5, 2, len(texts))
    expected = LinearSVC(tol=1e-4).fit(features, targets, costs)

    def objectives(weights, bias):
        sides = np.where(targets[:, None] == np.arange(40), 1, -1)
        losses = np.maximum(1 - sides * (features @ weights + bias), 0) ** 2
        return ((weights**2).sum(axis=0) + bias**2) / 2 + costs @ losses

    solved_rows, solve = [], machines._linear_svc
    monkeypatch.setattr(
        machines, "_linear_svc", lambda X, *rest: solved_rows.append(X.shape[0]) or solve(X, *rest)
    )
    monkeypatch.setattr(machines, "_SAMPLED_BESIDES", sampled_besides)
    recipe = types.SimpleNamespace(outputs=40, seed=0, progress=False)
    found = objectives(*machines.fit_machines(features, targets, costs, 1, recipe))
    assert (found < 1.04 * objectives(expected.coef_.T, expected.intercept_)).all()
    assert np.mean(solved_rows) < len(texts) / 2


def test_more_entries_than_the_solver_can_index_are_refused(monkeypatch):
    monkeypatch.setattr("fastbow._encode.encoder._MAX_INT32", 100)
    with pytest.raises(ValueError, match=r"under 2\*\*31"):
        TextClassifier(tokenizer=Tokenizer(split="characters")).fit(*sample())


def test_fits_on_threads_give_the_same_model():
    texts, labels = sample(1500, noise=0.3)

    def fit(_):
        return TextClassifier().fit(texts, labels).predict_proba(texts[:50])

    with ThreadPoolExecutor(4) as pool:
        for probabilities in pool.map(fit, range(4)):
            np.testing.assert_array_equal(probabilities, fit(None))


def test_characters_are_left_out_where_each_is_a_word():
    texts = [f"房间{word}{chr(0x4E00 + n)}" for n in range(60) for word in ("很好", "太差")]
    chinese = TextClassifier().fit(texts, ["good", "bad"] * 60)
    assert chinese._trained.model.characters is None
    assert chinese.predict(["很好"]).tolist() == ["good"]
    assert TextClassifier().fit(*sample())._trained.model.characters is not None


def test_processes_give_the_same_model(monkeypatch):
    texts, labels = sample(noise=0.3)
    alone = TextClassifier().fit(texts, labels).predict_proba(texts)
    monkeypatch.setattr(machines, "_WORK_WORTH_PROCESSES", 0)
    np.testing.assert_array_equal(TextClassifier().fit(texts, labels).predict_proba(texts), alone)


@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"class_weight": {"rare": 9}}, {"threshold": "f1"}]
)
def test_weights_and_thresholds_find_more_of_a_rare_class(options):
    texts, topics = sample(2000, 2)
    labels = [
        "rare" if topic == "food" and i % 3 == 0 else "usual" for i, topic in enumerate(topics)
    ]
    new_texts, _ = sample(400, 2, seed=1)
    plain, tilted = (
        TextClassifier(**o).fit(texts, labels).predict(new_texts) for o in ({}, options)
    )
    assert (tilted == "rare").sum() > 1.5 * (plain == "rare").sum()


def test_nothing_is_learned_from_given_validation_rows():
    texts, labels = sample()
    held_texts, held_labels = sample(30, seed=1)
    held = [f"{text} zebra" for text in held_texts] + texts[:2], held_labels + labels[:2]
    with pytest.warns(DataWarning, match="2 of the 32 validation texts"):
        classifier = TextClassifier().fit(texts, labels, validation=held)
    assert "zebra" not in classifier._trained.model.vectorizer.get_vocabulary()
    assert classifier.training_["validation_rows"] == 32


def test_is_a_scikit_learn_estimator(fitted):
    texts, labels = sample()
    assert cross_val_score(TextClassifier(), texts, labels, cv=2, scoring="neg_log_loss").min() > -1
    search = GridSearchCV(TextClassifier(), {"ngrams": [1, 2]}, cv=2).fit(texts, labels)
    assert search.best_score_ > 0.9
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(again.predict_proba(texts), fitted.predict_proba(texts))
    with pytest.raises(NotFittedError):
        clone(fitted).predict(texts)


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, ["a"] * 30, "only one class, 'a'"),
        ({}, ["a", "b"] * 14, "30 texts and 28 labels"),
        ({}, ["a", "b", None] * 10, "label of row 2 is missing"),
        ({}, pd.Series(["a", pd.NA] * 15, dtype="string"), "label of row 1 is missing"),
        ({}, range(30), "look like ids"),
        ({"model": "forest"}, ["a", "b"] * 15, "model must be one of"),
        ({"threshold": 0.3}, ["a", "b", "c"] * 10, "needs two classes"),
        ({"threshold": 3}, ["a", "b"] * 15, "between 0 and 1"),
        ({"class_weight": {"z": 2}}, ["a", "b"] * 15, "data lacks: 'z'"),
        ({"embeddings": "cbow"}, ["a", "b"] * 15, "no use for embeddings"),
        ({"C": np.inf}, ["a", "b"] * 15, "positive and finite"),
        ({"holdout": 1}, ["a", "b"] * 15, "between 0 and 1"),
    ],
)
def test_refusals(options, labels, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(**options).fit(sample(30)[0], labels)


def test_a_failed_fit_leaves_the_model_as_it_was():
    classifier = TextClassifier().fit(*sample())
    with pytest.raises(ValueError, match="no words"):
        classifier.fit([""] * 30, [0, 1] * 15)
    assert classifier.predict(["soup and bread"]).tolist() == ["food"]


def test_plain_messages(fitted):
    texts, labels = sample()
    with pytest.warns(DataWarning, match="one row each.*'lone'"):
        assert "lone" in TextClassifier().fit([*texts, "odd"], [*labels, "lone"]).classes_
    with pytest.warns(DataWarning, match="Nearly all of these words are unknown"):
        fitted.predict(["早餐太差", "酒店很好"])
    with pytest.warns(DataWarning, match="not calibrated|one row each"):
        tiny = TextClassifier().fit(["good fun", "bad mess"], ["yes", "no"])
    assert tiny.predict(["good", "bad"]).tolist() == ["yes", "no"]


def test_explanation_is_signed_and_adds_up():
    classifier = TextClassifier().fit(*sample(classes=2))
    text = "soup and cheese and bread for the coach"
    explanation = classifier.explain(text, top=None)
    pushes = dict(explanation.terms)
    assert explanation.label == "food"
    assert pushes["soup"] > 0 > pushes["coach"]
    assert dict(classifier.explain(text, label="sport").terms)["soup"] == -pushes["soup"]
    with pytest.warns(DataWarning):
        prior = classifier.predict_proba(["", "§"])[0, 0]
    log_odds = [np.log(p / (1 - p)) for p in (explanation.probability, prior)]
    assert sum(pushes.values()) == pytest.approx(log_odds[0] - log_odds[1], rel=1e-4)
    assert any("soup" in term for term in classifier.top_terms(20)["food"])


def test_saved_file_holds_the_whole_contract(tmp_path):
    texts, labels = sample(classes=2)
    tokenizer = Tokenizer(stemmer="english", stop_words=["bad"])
    classifier = TextClassifier(
        tokenizer=tokenizer, ngrams=(1, 3), class_weight={"food": 2}, threshold=0.9
    ).fit(texts, labels)
    classifier.save(tmp_path / "model")
    loaded = TextClassifier.load(tmp_path / "model")
    assert loaded.get_params() == classifier.get_params()
    assert (loaded.threshold_, loaded.training_) == (0.9, classifier.training_)
    program = (
        "import sys, fastbow; model = fastbow.TextClassifier.load(sys.argv[1]);"
        "print(model.predict_proba(['soups']).tolist());"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model"])
    assert json.loads(printed) == classifier.predict_proba(["soups"]).tolist()


def test_damaged_and_foreign_files(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as whole:
        for victim in ("model/weights.npy", "model/bias.npy", "majority.npy"):
            with zipfile.ZipFile(tmp_path / "broken", "w") as broken:
                for name in whole.namelist():
                    broken.writestr(
                        name, whole.read("fingerprints.npy" if name == victim else name)
                    )
            with pytest.raises(SavedFileError, match="damaged"):
                TextClassifier.load(tmp_path / "broken")
    Vectorizer().fit(["a"]).save(tmp_path / "other")
    with pytest.raises(SavedFileError, match="holds a vectorizer"):
        TextClassifier.load(tmp_path / "other")


def test_a_file_of_format_1_still_predicts_the_same():
    classifier = TextClassifier.load(Path(__file__).with_name("format-1.fastbow"))
    texts = ["Soup and bread!", "the coach", "soup coach goal"]
    assert classifier.predict(texts).tolist() == ["food", "sport", "sport"]
    assert classifier.predict_proba(texts)[:, 0] == pytest.approx(
        [0.99747, 0.01959, 0.32422], abs=1e-4
    )
    assert classifier.training_["rows"] == 40
