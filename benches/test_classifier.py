"""`TextClassifier` beside TF-IDF bigrams with `LinearSVC`, and on data that is long or wide.

`benches/accuracy.py` compares more models, on several labels too.
"""

import time

import numpy as np
import pytest

from benches import corpora, peak
from benches.accuracy import sklearn_pipeline, split
from fastbow import TextClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLASSIFIERS = {"fastbow": TextClassifier, "scikit-learn": sklearn_pipeline}
STREAM_BYTES, MEMORY_LIMIT = 330_000_000, 400_000_000


def warm_up(make):
    texts = [f"{word} {n}" for n in range(20) for word in ("aa", "bb")]
    make().fit(texts, [0, 1] * 20).predict(texts)


def test_fit_and_predict(race, corpus):
    train_texts, test_texts, labels, test_labels = split(corpus)

    def side(make):
        warm_up(make)
        return lambda texts: make().fit(texts[: len(labels)], labels).predict(texts[len(labels) :])

    sides = {who: side(make) for who, make in CLASSIFIERS.items()}
    results = race.in_turn("classifier: fit and predict", sides, train_texts + test_texts, rounds=2)
    ours, theirs = (np.mean(results[who] == np.array(test_labels)) for who in CLASSIFIERS)
    assert ours > theirs - 0.01


def test_one_text(race, corpus):
    train_texts, test_texts, labels, _ = split(corpus)
    fitted = {who: make().fit(train_texts, labels) for who, make in CLASSIFIERS.items()}
    sides = {
        who: lambda texts, predict=classifier.predict: [predict([text])[0] for text in texts]
        for who, classifier in fitted.items()
    }
    results = race.in_turn("classifier: 100 texts, singly", sides, test_texts[:100], rounds=5)
    for who, classifier in fitted.items():
        assert results[who] == classifier.predict(test_texts[:100]).tolist()


def _memory(path, who):
    train_texts, test_texts, labels, _ = split(corpora.load(path))
    warm_up(make := CLASSIFIERS[who])
    return peak.added_by(lambda: make().fit(train_texts, labels).predict(test_texts))[0]


@pytest.mark.parametrize("who", CLASSIFIERS)
def test_memory(record, corpus, corpus_path, who):
    added = peak.in_new_process(_memory, corpus_path, who)
    record("classifier: memory", who, corpus.size, memory=added)


def _spliced(texts, labels):
    """Batches of one class each, of new texts: the start of one and the end of another."""
    random, labels, size = np.random.default_rng(0), np.array(labels), 0
    while size < STREAM_BYTES:
        label = random.choice(labels)
        pairs = random.choice(np.flatnonzero(labels == label), (500, 2))
        batch = [texts[a][: len(texts[a]) // 2] + texts[b][len(texts[b]) // 2 :] for a, b in pairs]
        size += corpora.size_of(batch)
        yield batch, [label] * len(batch)


def _stream(path, limit):
    train_texts, test_texts, labels, test_labels = split(corpora.load(path))
    warm_up(TextClassifier)
    classifier, start = TextClassifier(memory_limit=limit), time.perf_counter()
    added, _ = peak.added_by(lambda: classifier.fit(_spliced(train_texts, labels)))
    return added, time.perf_counter() - start, classifier.score(test_texts, test_labels)


def test_stream(corpus_path):
    results = [peak.in_new_process(_stream, corpus_path, n) for n in (MEMORY_LIMIT, "16GB")]
    for name, (added, seconds, accuracy) in zip(("limited", "in memory"), results, strict=True):
        print(f"\n{name}: {added / 1e6:.0f} MB, {seconds:.1f} s, {accuracy:.2%} right")
    (added, _, limited), (*_, in_memory) = results
    assert added < MEMORY_LIMIT
    assert limited > in_memory - 0.005


def _many_classes(path):
    """Each text is the start of one of the corpus's, with two words that tell its class."""
    texts, labels = corpora.load(path).texts, np.arange(40_000) % 5000
    texts = [f"{texts[n % len(texts)][:80]} a{k % 71} b{k // 71}" for n, k in enumerate(labels)]
    warm_up(TextClassifier)
    classifier, figures = TextClassifier(), {}
    for name, work in {
        "fit": lambda: classifier.fit(texts[:20_000], labels[:20_000]),
        "evaluate": lambda: classifier.evaluate(texts[20_000:], labels[20_000:]).to_dict(),
    }.items():
        start = time.perf_counter()
        added, result = peak.added_by(work)
        figures[name] = added, time.perf_counter() - start
    return figures, result["accuracy"]


def test_many_classes(corpus_path):
    figures, accuracy = peak.in_new_process(_many_classes, corpus_path)
    for name, (added, seconds) in figures.items():
        print(f"\n{name}: {added / 1e6:.0f} MB, {seconds:.1f} s, {accuracy:.2%} right")
    assert figures["evaluate"][0] < 20_000 * 5000
