import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from fastbow import Ragged, TextClassifier
from fastbow.classify._models.sequence import _by_length
from tests.classify.samples import multi_label_sample, sample

pytestmark = pytest.mark.filterwarnings("ignore::fastbow.classify.DataWarning")

CLASSES = {"dense": 2, "embedding": 3, "conv": 2, "lstm": 3, "gru": 2}
ODD_TEXTS = ["", "soup", "zzz", "coach " * 500]


@pytest.fixture(scope="module")
def models():
    return {
        name: TextClassifier(name, epochs=8).fit(*sample(600, classes))
        for name, classes in CLASSES.items()
    }


@pytest.mark.parametrize("name", CLASSES)
def test_learns_and_explains(models, name):
    assert models[name].score(*sample(100, CLASSES[name], seed=1)) > 0.9
    explanation = models[name].explain("bad soup kol cheese")
    assert explanation.label == "food"
    assert max(explanation.terms, key=lambda term: term[1])[0] in ("soup", "cheese")


@pytest.mark.parametrize("name", CLASSES)
def test_a_text_scores_the_same_alone_and_in_company(models, name):
    alone = np.vstack([models[name].predict_proba([text]) for text in ODD_TEXTS])
    assert np.isfinite(alone).all()
    again = pickle.loads(pickle.dumps(models[name]))
    np.testing.assert_allclose(again.predict_proba(ODD_TEXTS), alone, atol=1e-5)


def test_each_reloads_in_a_new_process(models, tmp_path):
    for name, model in models.items():
        model.save(tmp_path / name)
    program = (
        "import json, sys, fastbow; texts = json.load(sys.stdin);"
        "models = map(fastbow.TextClassifier.load, sys.argv[1:]);"
        "print([model.predict_proba(texts).tolist() for model in models])"
    )
    command = [sys.executable, "-c", program, *(tmp_path / name for name in models)]
    printed = subprocess.check_output(command, input=json.dumps(ODD_TEXTS), text=True)
    assert json.loads(printed) == [
        model.predict_proba(ODD_TEXTS).tolist() for model in models.values()
    ]


@pytest.mark.parametrize("name", ["dense", "conv"])
def test_the_seed_decides_the_model(models, name):
    same, other = (TextClassifier(name, epochs=8, seed=s).fit(*sample(600, 2)) for s in (0, 1))
    expected = models[name].predict_proba(ODD_TEXTS)
    np.testing.assert_array_equal(same.predict_proba(ODD_TEXTS), expected)
    assert not np.array_equal(other.predict_proba(ODD_TEXTS), expected)


@pytest.mark.parametrize("name", ["dense", "embedding"])
def test_multi_label(name):
    classifier = TextClassifier(name, epochs=15).fit(*multi_label_sample(900))
    assert classifier.evaluate(*multi_label_sample(100, seed=1)).micro_f1 > 0.9


def test_stops_early_and_keeps_the_best_weights():
    texts, labels = sample(500, 2, seed=1, noise=0.5)
    classifier = TextClassifier("dense", epochs=500)
    classifier.fit(*sample(2000, 2, noise=0.5), validation=(texts, labels))
    losses = classifier.training_["curves"]["val_loss"]
    assert classifier.training_["best_epoch"] < len(losses) < 500
    margins = classifier._trained.model.scores(texts)[:, 0] * np.where(
        np.array(labels) == "sport", 1, -1
    )
    assert np.logaddexp(0, -margins).mean() == pytest.approx(min(losses), abs=1e-3)


def test_the_dense_model_trains_in_the_heads_own_loop(monkeypatch):
    monkeypatch.setattr("keras.Model.make_train_function", lambda *_: pytest.fail("Keras's loop"))
    assert TextClassifier("dense", epochs=8).fit(*sample(600)).score(*sample(seed=1)) > 0.9


def test_a_class_that_only_the_latest_rows_have_is_learned():
    rows = sorted(zip(*sample(900), strict=True), key=lambda row: row[1] == "travel")[:650]
    classifier = TextClassifier("dense", epochs=20).fit(*zip(*rows), times=range(650))  # noqa: B905
    assert classifier.predict(["hotel beach ticket"]).tolist() == ["travel"]


def test_reports_how_much_text_is_cut():
    classifier = TextClassifier("embedding", epochs=1, sequence_length=4).fit(*sample(60))
    assert classifier.evaluate(["a b c d e f", "a b"], ["food", "sport"]).cut_word_share == 2 / 8
    texts = ["word " * length for length in range(1, 201)]
    by_default = TextClassifier("embedding", epochs=1).fit(texts, [0, 1] * 100)
    assert by_default.training_["sequence_length"] == pytest.approx(190, abs=3)


def test_batches_hold_every_row_once_with_little_padding():
    lengths = np.random.default_rng(0).integers(8, 400, 1000)
    ids = Ragged(np.repeat(np.arange(2, 1002), lengths), np.append(0, lengths.cumsum()))
    batches = list(_by_length(ids, 300, np.arange(1000), 64))
    assert sorted(np.concatenate([rows for rows, _ in batches])) == list(range(1000))
    for rows, padded in batches:
        assert ((padded == rows[:, None] + 2).sum(axis=1) == lengths[rows].clip(max=300)).all()
        assert (padded == 0).mean() < 1 / 3
