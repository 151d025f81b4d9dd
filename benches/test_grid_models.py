"""The grid's cells for the classifier and the dense head, on up to 5,000 texts."""

import functools
import random

import numpy as np
import pytest

from benches.accuracy import sklearn_pipeline
from fastbow import TextClassifier, Vectorizer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MAKERS = {"fastbow": TextClassifier, "scikit-learn": sklearn_pipeline}


@pytest.fixture(scope="module")
def labelled(corpus):
    if corpus.labels is None or len(set(corpus.labels)) > len(corpus.labels) / 10:
        pytest.skip("the corpus has no classes")
    rows = random.Random(0).sample(range(len(corpus.texts)), min(len(corpus.texts), 5000))
    return [[column[row] for row in rows] for column in (corpus.texts, corpus.labels)]


@pytest.fixture(scope="module")
def fitted(labelled):
    return {who: make().fit(*labelled) for who, make in MAKERS.items()}


@pytest.mark.usefixtures("fitted")
@pytest.mark.parametrize("rows", [500, 5000])
def test_fit(race, labelled, rows):
    texts, labels = (column[:rows] for column in labelled)
    sides = {who: functools.partial(make().fit, y=labels) for who, make in MAKERS.items()}
    race.in_turn(f"TextClassifier: fit, {rows} texts", sides, texts, rounds=2)


@pytest.mark.parametrize("rows", [1, 64, 5000])
def test_predict(race, labelled, fitted, rows):
    sides = {who: model.predict for who, model in fitted.items()}
    work = f"TextClassifier: predict, {rows} texts"
    race.in_turn(work, sides, labelled[0][:rows], rounds=30 if rows < 100 else 3)


def test_head(race, labelled):
    from benches import test_keras_training as training

    texts, labels = labelled[0], np.unique(labelled[1], return_inverse=True)[1]
    vectorizer = Vectorizer(max_tokens=training.FEATURES, **training.BAGS).fit(texts)
    sides = {
        who: functools.partial(training.trained, training.set_up(who, vectorizer, texts, labels))
        for who in ["fastbow", *training.KERAS]
    }
    race.in_turn("dense_head: an epoch", sides, texts, rounds=2)
