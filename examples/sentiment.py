"""Sentiment with word embeddings and word order, beside the linear model.

    python examples/sentiment.py [DATA]

DATA is anything that `fastbow.read_corpus` reads. Without it, the script makes up short reviews
in which a "not" some way before the adjective turns its meaning round.
"""

import random
import sys

from sklearn.model_selection import train_test_split

import fastbow

ADJECTIVES = {True: ["good", "moving", "clever", "fun"], False: ["dull", "silly", "slow", "bad"]}


def make_up_reviews():
    reviews = {}
    rng = random.Random(0)
    for _ in range(3000):
        liked, negated = rng.random() < 0.5, rng.random() < 0.5
        subject = rng.choice(["the plot", "the acting", "this film", "the ending", "the music"])
        hedges = " ".join(rng.sample(["really", "quite", "so", "very", "all that", "terribly"], 2))
        adjective = rng.choice(ADJECTIVES[liked != negated])
        text = f"{subject} is {'not ' * negated}{hedges} {adjective}"
        reviews[text] = "positive" if liked else "negative"
    return list(reviews), list(reviews.values())


if len(sys.argv) > 1:
    corpus = fastbow.read_corpus(sys.argv[1])
    texts, labels = corpus.texts, corpus.labels
else:
    texts, labels = make_up_reviews()
train_texts, test_texts, train_labels, test_labels = train_test_split(
    texts, labels, stratify=labels, random_state=0
)

classifiers = {
    "linear": fastbow.TextClassifier(),
    "GRU on Word2Vec vectors": fastbow.TextClassifier("gru", embeddings="skipgram", epochs=10),
}
for name, classifier in classifiers.items():
    classifier.fit(train_texts, train_labels)
    print(f"\n{name}\n{classifier.evaluate(test_texts, test_labels)}")
    print(classifier.explain("the plot is not really so good", top=3))
