"""Files of every format give their recorded answers; damaged ones and secrets stay out."""

import json
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fastbow import SavedFileError, TextClassifier, Tokenizer, Vectorizer
from fastbow._support import archive
from tests.classify.samples import multi_label_sample, sample

pytestmark = pytest.mark.filterwarnings("ignore::fastbow.DataWarning")

SAVED = Path(__file__).with_name("saved")
ANSWERS = [json.loads(line) for line in (SAVED / "answers.jsonl").read_text().splitlines()]
TEXTS = [
    *("Soup and bread!", "the coach", "soup coach goal", "", "zzz"),
    *("hotels, trains ★ café 1️⃣ 房间 cheese", "bad kol team " * 40),
]


def edited(source, target, edit):
    with archive.reading(source, "classifier") as state:
        settings, arrays = state.settings, dict(state.arrays)
    edit(settings, arrays)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", state.version)
        archive.write(target, "classifier", archive.State(settings, arrays))
    return target


@pytest.mark.parametrize("recorded", ANSWERS, ids=lambda recorded: recorded["file"])
def test_recorded_answers_also_after_saving_again(recorded, tmp_path):
    first = TextClassifier.load(SAVED / f"{recorded['file']}.fastbow")
    first.save(tmp_path / "again")
    assert "fingerprints.npy" not in zipfile.ZipFile(tmp_path / "again").namelist()
    for classifier in (first, TextClassifier.load(tmp_path / "again")):
        labels = classifier.predict(TEXTS)
        assert repr(labels if isinstance(labels, list) else labels.tolist()) == recorded["labels"]
        probabilities = classifier.predict_proba(TEXTS)
        np.testing.assert_allclose(probabilities, recorded["probabilities"], atol=1e-5)
    assert dict(first.explain(TEXTS[2], top=3).terms) == pytest.approx(recorded["pushes"], abs=1e-3)
    assert first.top_terms(2).keys() == set(first.classes_.tolist())


@pytest.mark.parametrize(
    ("name", "argument"),
    [("binary", None), ("binary", 0.9), ("no-characters", None), ("classes", 0.9), ("lists", 0.9)],
)
def test_format_1_keeps_the_threshold_in_use_whatever_its_argument(name, argument, tmp_path):
    def edit(settings, arrays):
        settings["parameters"]["threshold"] = argument

    path = SAVED / f"1-linear-{name}.fastbow"
    loaded, sound = map(TextClassifier.load, (edited(path, tmp_path / "model", edit), path))
    assert loaded.threshold_ == sound.threshold_
    assert repr(loaded.predict(TEXTS)) == repr(sound.predict(TEXTS))


def test_saved_file_holds_the_whole_contract(tmp_path):
    tokenizer = Tokenizer(stemmer="english", stop_words=["bad"])
    classifier = TextClassifier(
        tokenizer=tokenizer, ngrams=(1, 3), characters=(3,), class_weight={"food": 2}, threshold=0.9
    ).fit(*sample(classes=2))
    classifier.save(tmp_path / "model")
    loaded = TextClassifier.load(tmp_path / "model")
    assert loaded.get_params() == classifier.get_params()
    assert (loaded.threshold_, loaded.training_) == (0.9, classifier.training_)
    program = (
        "import sys, fastbow; model = fastbow.TextClassifier.load(sys.argv[1]);"
        "print(model.predict_proba(['soups']).tolist());"
        "fastbow.TextClassifier.load(sys.argv[2]).predict(['soups']);"
        "fastbow.TextClassifier().fit(['a b', 'c d'] * 9, [0, 1] * 9).evaluate(['a'], [0]);"
        "assert not {'tensorflow', 'keras', 'sklearn'} & set(sys.modules)"
    )
    paths = tmp_path / "model", SAVED / "1-linear-binary.fastbow"
    printed = subprocess.check_output([sys.executable, "-W", "ignore", "-c", program, *paths])
    assert json.loads(printed) == classifier.predict_proba(["soups"]).tolist()


def test_settings_changed_after_fit_are_saved_as_they_act(tmp_path):
    classifier = TextClassifier(ngrams=1).fit(*multi_label_sample())
    classifier.set_params(threshold={"food": 0.99}, ngrams=3, model="gru").save(tmp_path / "model")
    loaded = TextClassifier.load(tmp_path / "model")
    assert (loaded.threshold, loaded.ngrams, loaded.model) == ({"food": 0.99}, 1, "linear")
    assert loaded.predict(TEXTS) == classifier.predict(TEXTS)


@pytest.mark.parametrize("name", ["1-linear-binary", "1-linear-lists", "1-dense-classes", "new"])
def test_every_array_is_checked(name, tmp_path):
    path = SAVED / f"{name}.fastbow"
    if name == "new":
        TextClassifier().fit(*sample()).save(path := tmp_path / "new")
    with archive.reading(path, "classifier") as state:
        arrays = {key: array for key, array in state.arrays.items() if key != "fingerprints"}
    damages = [(key, array.ravel()[:-1]) for key, array in arrays.items()]
    for key, array in arrays.items():
        if array.dtype.kind == "f" or key.endswith(("halves", "outputs", "keys")):
            spoiled = array.copy()
            spoiled.flat[-1] = np.nan if array.dtype.kind == "f" else np.iinfo(array.dtype).max
            damages.append((key, spoiled))
    for key, damaged in damages:
        edited(path, tmp_path / "broken", lambda _, arrays: arrays.update({key: damaged}))  # noqa: B023
        with pytest.raises(SavedFileError, match="damaged"):
            TextClassifier.load(tmp_path / "broken")


@pytest.mark.parametrize(
    "damage",
    [{"slope": np.nan}, {"threshold": 7}, {"threshold": [0.5]}, {"curve": [[0, 1], [0.5]]}],
)
def test_the_calibration_is_checked(damage, tmp_path):
    path = SAVED / "1-linear-lists.fastbow"
    edited(path, tmp_path / "broken", lambda settings, _: settings["decision"].update(damage))
    with pytest.raises(SavedFileError, match="damaged"):
        TextClassifier.load(tmp_path / "broken")


def test_a_foreign_file_and_a_missing_extra_are_not_damage(tmp_path, monkeypatch):
    Vectorizer().fit(["a"]).save(tmp_path / "other")
    with pytest.raises(SavedFileError, match="holds a vectorizer"):
        TextClassifier.load(tmp_path / "other")
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    with pytest.raises(ImportError, match="stem"):
        TextClassifier.load(SAVED / "1-linear-stemmed.fastbow")


@pytest.mark.parametrize("model", ["linear", "dense", "embedding"])
def test_what_only_one_text_has_cannot_be_read(model, tmp_path):
    texts, labels = sample(60)
    secret = "my password is hunter2 hunter2, card 4929"
    # A copy of a text is no second text.
    classifier = TextClassifier(model, epochs=1)
    classifier.fit([*texts, secret, secret.upper()], [*labels, "food", "food"])
    classifier.save(tmp_path / "model")
    with archive.reading(tmp_path / "model", "classifier") as state:
        terms = [array.tobytes() for key, array in state.arrays.items() if key.endswith("terms")]
        spelled = b" ".join([*terms, repr(state.settings["model"]).encode()])
    assert b"soup" in spelled
    assert not re.search(b"hunt|pass|4929", spelled)
    for content in ((tmp_path / "model").read_bytes(), pickle.dumps(classifier)):
        assert b"hunter" not in content


def test_no_text_can_be_tested_for_but_the_whole_set_can(tmp_path):
    texts, labels = sample()
    classifier = TextClassifier().fit(texts, labels)
    classifier.save(tmp_path / "model")
    assert classifier.evaluate(texts[:9], labels[:9]).seen_in_training == 9
    for copy in (TextClassifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(classifier))):
        assert copy.evaluate(texts[:9], labels[:9]).seen_in_training is None
        assert copy.evaluate(texts[::-1], labels[::-1]).seen_in_training == len(texts)
