"""`TextClassifier` beside TF-IDF bigrams with `LinearSVC`."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from benches.accuracy import sklearn_pipeline, split
from fastbow import TextClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLASSIFIERS = {"fastbow": TextClassifier, "scikit-learn": sklearn_pipeline}
PEAK_MEMORY = """
import pickle, sys
classifier, train_texts, test_texts, labels = pickle.load(sys.stdin.buffer)
classifier.fit(train_texts, labels).predict(test_texts)
# getrusage would count the parent's peak too.
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


@pytest.fixture(scope="session")
def parts(corpus):
    return split(corpus)


@pytest.fixture(scope="session")
def fitted():
    return {}


@pytest.mark.parametrize("who", CLASSIFIERS)
def test_fit_and_predict(race, parts, fitted, who):
    train_texts, test_texts, train_labels, test_labels = parts
    CLASSIFIERS[who]().fit(train_texts[::20], train_labels[::20]).predict(test_texts[:100])

    def work(texts):
        fitted[who] = CLASSIFIERS[who]().fit(texts[: len(train_texts)], train_labels)
        return fitted[who].predict(texts[len(train_texts) :])

    predicted = race("classifier: fit and predict", who, work, train_texts + test_texts, rounds=1)
    assert np.mean(predicted == np.array(test_labels)) > 0.7


@pytest.mark.parametrize("who", CLASSIFIERS)
def test_one_text(race, parts, fitted, who, tmp_path):
    train_texts, test_texts, train_labels, _ = parts
    classifier = fitted.get(who) or CLASSIFIERS[who]().fit(train_texts, train_labels)
    if who == "fastbow":
        classifier.save(tmp_path / "model")
        classifier = TextClassifier.load(tmp_path / "model")
    texts = test_texts[:100]
    predicted = race(
        "classifier: 100 texts, one at a time",
        who,
        lambda texts: [classifier.predict([text])[0] for text in texts],
        texts,
    )
    assert predicted == classifier.predict(texts).tolist()


@pytest.mark.parametrize("who", CLASSIFIERS)
def test_peak_memory(record, corpus, parts, who):
    job = pickle.dumps((CLASSIFIERS[who](), *parts[:3]))
    kilobytes = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY], input=job)
    record("classifier: peak memory", who, corpus.size, memory=int(kilobytes) * 1024)
