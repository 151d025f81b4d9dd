import datetime
import enum
import functools
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.utils.estimator_checks import check_estimator

from fastbow import TextClassifier
from fastbow.classify import DataWarning
from fastbow.classify._data.labels import read_labels
from fastbow.classify._fitting.calibration import HeldOut, decide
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
    assert np.all(classifier.threshold_ != 0.5)
    binarizer = MultiLabelBinarizer()
    from_matrix = TextClassifier().fit(texts, binarizer.fit_transform(labels))
    np.testing.assert_array_equal(from_matrix.predict(new_texts), binarizer.transform(new_labels))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_of_labels_are_matched_by_name(table):
    def labelled(rows, *names, seed):
        texts, labels = multi_label_sample(rows, seed)
        return texts, table({name: [int(name in row) for row in labels] for name in names})

    training, new = labelled(300, "sport", "food", seed=0), labelled(40, "food", "sport", seed=1)
    classifier = TextClassifier().fit(*training, validation=labelled(60, "food", "sport", seed=2))
    assert classifier.classes_.tolist() == ["sport", "food"]
    assert classifier.score(*new) == classifier.evaluate(*new).accuracy == 1
    assert classifier.score(new[0], np.asarray(new[1])[:, ::-1]) == 1
    with pytest.raises(ValueError, match="columns 'food', 'travel'"):
        classifier.score(*labelled(40, "food", "travel", seed=1))


def test_a_prediction_during_a_refit_is_of_one_model():
    texts, labels = sample(classes=2)
    classifier, paused = TextClassifier().fit(texts, labels), threading.Barrier(2, timeout=60)

    def slowly():
        yield "soup and bread"
        paused.wait()
        paused.wait()

    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(classifier.predict, slowly())
        paused.wait()
        classifier.fit(texts, [{"food": "z", "sport": "a"}[label] for label in labels])
        paused.wait()
    assert answer.result().tolist() == ["food"]


def test_the_threshold_can_be_changed_after_fit():
    data, texts = sample(400, 2, noise=0.5), sample(200, 2, seed=1)[0]
    classifier = TextClassifier().fit(*data)
    for threshold in (0.9, "f1", None):
        refitted = TextClassifier(threshold=threshold).fit(*data)
        assert classifier.set_params(threshold=threshold).threshold_ == refitted.threshold_
        above = classifier.predict_proba(texts)[:, 1] > refitted.threshold_
        np.testing.assert_array_equal(classifier.predict(texts) == "sport", above)
    with pytest.raises(ValueError, match="between 0 and 1"):
        classifier.set_params(threshold=2).predict(texts)


def test_a_label_gets_its_own_threshold_only_where_that_helps():
    rng = np.random.default_rng(0)
    truth = rng.random((2000, 4)) < 0.3
    scores = (2 * truth - 1 + rng.normal(0, 0.5, truth.shape)).astype(np.float32)
    targets = read_labels(truth)[1]
    assert isinstance(decide(targets, HeldOut(scores, targets, np.ones(2000))).threshold, float)
    scores[:, 2] -= 1
    decision = decide(targets, HeldOut(scores, targets, np.ones(2000)))
    assert np.argmin(decision.threshold) == 2
    assert f1_score(truth[:, 2], decision.of(scores)[:, 2]) > 0.95


def test_a_few_high_scores_that_were_right_do_not_make_a_label_certain():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2000, 4)).astype(np.float32)
    targets = read_labels((scores > 3.2) | ((scores > 1) & (rng.random(scores.shape) < 0.6)))[1]
    decision = decide(targets, HeldOut(scores, targets, np.ones(2000)))
    assert decision.probabilities(scores).max() < 0.95


def test_sample_weights_decide_between_rows_and_zero_leaves_a_row_out():
    texts, labels = sample(classes=2)
    flipped = [f"{text} zebra" for text in texts], labels[::-1]
    both, new = (texts + flipped[0], labels + flipped[1]), sample(50, 2, seed=1)
    assert TextClassifier().fit(*both, sample_weight=[1] * 150 + [0.01] * 150).score(*new) == 1
    assert TextClassifier().fit(*both, sample_weight=[0.001] * 150 + [1] * 150).score(*new) < 0.1
    np.testing.assert_array_equal(
        TextClassifier().fit(*both, [1] * 150 + [0] * 150, groups=range(300)).predict_proba(new[0]),
        TextClassifier().fit(texts, labels, groups=range(150)).predict_proba(new[0]),
    )
    with pytest.raises(ValueError, match="sample_weight of row 1 is -1"):
        TextClassifier().fit(texts, labels, [1, -1] * 75)


def test_decision_function_gives_the_logits(fitted):
    texts = sample(20, seed=1)[0]
    logits, logs = fitted.decision_function(texts), np.log(fitted.predict_proba(texts))
    odds = logits if len(fitted.classes_) == 2 else logits[:, 1] - logits[:, 0]
    np.testing.assert_allclose(odds, logs[:, 1] - logs[:, 0], atol=1e-9)


def test_fits_on_threads_give_the_same_model():
    texts, labels = sample(1500, noise=0.3)

    def fit(_):
        return TextClassifier().fit(texts, labels).predict_proba(texts[:50])

    with ThreadPoolExecutor(4) as pool:
        for probabilities in pool.map(fit, range(4)):
            np.testing.assert_array_equal(probabilities, fit(None))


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
        classifier = TextClassifier(characters=False).fit(texts, labels, validation=held)
    assert dict(classifier.explain("soup zebra").terms).keys() == {"soup"}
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


def test_metadata_routing():
    texts, labels = sample()
    metadata = {"groups": np.arange(150) // 10, "sample_weight": np.arange(150) % 5 > 0}
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = TextClassifier().set_fit_request(groups=True, sample_weight=True)
        search = GridSearchCV(
            classifier.set_score_request(sample_weight=True), {"C": [1]}, cv=GroupKFold(2)
        )
        assert search.fit(texts, labels, **metadata).best_estimator_.training_["rows"] == 120


def on_numbers(method):
    def call(self, X, *arguments, **options):
        texts = [
            " ".join(
                f"c{column}s{scale}v{np.floor(value * scale):.0f}".replace("-", "m")
                for column, value in enumerate(row)
                for scale in (1, 3)
            )
            for row in np.asarray(X, float)
        ]
        return method(self, texts, *arguments, **options)

    return functools.wraps(method)(call)


class OnNumbers(TextClassifier):
    """scikit-learn's checks give only numbers, so this spells them as words."""

    fit, score = on_numbers(TextClassifier.fit), on_numbers(TextClassifier.score)
    predict = on_numbers(TextClassifier.predict)
    predict_proba = on_numbers(TextClassifier.predict_proba)
    decision_function = on_numbers(TextClassifier.decision_function)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.no_validation = True
        tags.input_tags.string = False
        return tags


def test_scikit_learns_checks():
    sparse = [f"check_estimator_sparse_{kind}" for kind in ("tag", "array", "matrix")]
    expected = dict.fromkeys(sparse, "texts are never sparse") | {
        "check_sample_weight_equivalence_on_dense_data": "idf and the folds count rows",
        "check_classifiers_multilabel_output_format_predict": "the matrix is always int8",
    }
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(OnNumbers(), expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 40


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
    assert "soup" in classifier.top_terms(20)["food"]
