import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from fastbow import TextClassifier
from fastbow.classify import DataWarning
from fastbow.classify._exploring.inspection import inspect
from fastbow.classify.evaluation import accuracy_interval
from fastbow.classify.report import render_report
from tests.classify.samples import multi_label_sample, sample


@pytest.fixture(scope="module")
def classifier():
    texts, labels = sample(301)  # One more of food than of the others.
    return TextClassifier().fit(texts, labels)


def test_figures_agree_with_scikit_learn(classifier):
    texts, labels = sample(200, seed=1, noise=0.3)
    found = classifier.evaluate(texts, labels, mistakes=3)
    predicted, probabilities = classifier.predict(texts), classifier.predict_proba(texts)
    truth = np.array(labels)
    assert found.accuracy == metrics.accuracy_score(truth, predicted)
    assert found.baseline_accuracy == (truth == "food").mean()
    assert found.macro_f1 == metrics.f1_score(truth, predicted, average="macro")
    assert found.log_loss == pytest.approx(metrics.log_loss(truth, probabilities))
    assert found.confusion == metrics.confusion_matrix(truth, predicted).tolist()
    assert found.calibration_error == pytest.approx(
        probabilities.max(1).mean() - found.accuracy, abs=0.01
    )
    sport = found.classes[1]
    assert sport.precision == metrics.precision_score(truth == "sport", predicted == "sport")
    assert sport.recall == metrics.recall_score(truth == "sport", predicted == "sport")
    assert sport.specificity == metrics.recall_score(truth != "sport", predicted != "sport")
    wrong = np.where(truth != predicted, probabilities.max(axis=1), 0)
    assert [m.row for m in found.mistakes] == np.argsort(-wrong)[:3].tolist()
    assert found.mistakes[0].text == texts[wrong.argmax()]


@pytest.mark.parametrize("task", ["two", "three", "several"])
@pytest.mark.parametrize("in_blocks", [False, True])
def test_areas_and_curves_agree_with_scikit_learn(task, in_blocks, monkeypatch):
    if in_blocks:
        monkeypatch.setattr("fastbow.classify._scorer._SCORES_IN_A_BLOCK", 50)
        monkeypatch.setattr("fastbow.classify._measuring._PROBABILITIES_KEPT", 0)
    if task == "several":
        training, (texts, labels) = multi_label_sample(), multi_label_sample(100, seed=1)
    else:
        classes = 2 if task == "two" else 3
        training, (texts, labels) = sample(150, classes), sample(100, classes, seed=1, noise=0.3)
    texts, labels = texts + texts[:30], labels + labels[31:61]  # ties, with other labels
    classifier = TextClassifier().fit(*training)
    found, probabilities = classifier.evaluate(texts, labels), classifier.predict_proba(texts)
    truth = MultiLabelBinarizer().fit_transform(labels if task == "several" else np.c_[labels])
    columns = 1 if task == "two" else slice(None)
    pair = truth[:, columns], probabilities[:, columns]
    assert found.roc_auc == pytest.approx(metrics.roc_auc_score(*pair))
    assert found.average_precision == pytest.approx(metrics.average_precision_score(*pair))
    if task == "two":
        precision, recall, cuts = metrics.precision_recall_curve(*pair)
        assert set(found.precision_recall) < set(zip(cuts, precision, recall, strict=False))
    for cutoff, share, right in found.coverage:
        answered = probabilities.max(axis=1) >= cutoff
        assert share == answered.mean()
        assert right == truth[answered, probabilities[answered].argmax(axis=1)].mean()


def test_the_confidence_of_a_mistake_is_its_labels_probability():
    classifier = TextClassifier().fit(*multi_label_sample())
    texts = ["soup bad kol mis", "goal match coach"]
    [food, _, _], [_, _, travel] = classifier.predict_proba(texts)
    found = classifier.evaluate(texts, [["sport"], ["sport", "travel"]])
    assert [mistake.confidence for mistake in found.mistakes] == [food, travel]


def test_the_report_lists_the_worst_class_first(classifier):
    texts, labels = sample(90, seed=1)
    labels[:12:3] = ["travel"] * 4
    found = classifier.evaluate(texts[:40] + texts[42::3], labels[:40] + labels[42::3])
    table = render_report(classifier, found, "title").partition("the worst first")[2]
    assert table.index(">travel<") < table.index(">food<") < table.index(">sport<")


def test_interval_is_wilsons():
    assert accuracy_interval(np.arange(10) < 8) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_new_labels_are_mistakes_and_seen_texts_are_counted(classifier):
    seen = sample(301)[0][0]
    with pytest.warns(DataWarning, match="not in training.*'art'|1 of the 2 evaluated"):
        found = classifier.evaluate([f"{seen.upper()}!", "soup"], ["food", "art"])
    assert (found.accuracy, found.seen_in_training) == (0.5, 1)
    assert found.most_confused(5) == [("art", "food", 1)]


def test_multi_label_figures():
    classifier = TextClassifier().fit(*multi_label_sample())
    texts, labels = multi_label_sample(40, seed=1)
    labels[:4] = [["art"], [], ["food", "sport", "travel"], ["art", "food"]]
    with pytest.warns(DataWarning, match="'art'"):
        found = classifier.evaluate(texts, labels)
    binarizer = MultiLabelBinarizer().fit(labels)
    truth, predicted = binarizer.transform(labels), binarizer.transform(classifier.predict(texts))
    assert found.accuracy == classifier.score(texts, labels) == 0.9
    assert found.micro_f1 == metrics.f1_score(truth, predicted, average="micro")
    assert sorted(m.row for m in found.mistakes) == [0, 1, 2, 3]


def test_inspection_finds_a_header_that_gives_the_label_away():
    texts, labels = sample(900)
    assert inspect(texts, labels)["giveaways"] == []
    texts = [f"Genre: {label}\n{text}" for text, label in zip(texts, labels, strict=True)]
    found = inspect([*texts, texts[0].upper()], [*labels, "sport"], ["train"] * 900 + ["test"])
    assert {g["label"]: g["term"] for g in found["giveaways"]} == {n: f"genre {n}" for n in labels}
    counts = ("duplicates", "texts_with_conflicting_labels", "texts_in_several_splits")
    assert [found[name] for name in counts] == [1, 1, 1]
    assert found["classes"][0] == {"label": "sport", "rows": 301}
