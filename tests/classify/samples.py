"""Made-up texts whose classes a model can learn."""

import random

TOPICS = {
    "food": ["bread", "soup", "cheese", "apple", "dinner"],
    "sport": ["goal", "match", "coach", "team", "league"],
    "travel": ["train", "hotel", "beach", "ticket", "flight"],
}
FILLER = [f"{first}{second}" for first in ("ba", "ko", "mi", "tu") for second in "dlnrsz"]


def text_about(topics, rng):
    words = [word for topic in topics for word in rng.sample(TOPICS[topic], 2)]
    words += rng.choices(FILLER, k=rng.randint(3, 12))
    return " ".join(rng.sample(words, len(words)))


def sample(rows=150, classes=3, seed=0, noise=0.0):
    """With `noise`, that share of the labels is drawn again at random."""
    rng = random.Random(seed)
    names = list(TOPICS)[:classes]
    topics = [names[row % classes] for row in range(rows)]
    labels = [rng.choice(names) if rng.random() < noise else topic for topic in topics]
    return [text_about([topic], rng) for topic in topics], labels


def multi_label_sample(rows=300, seed=0):
    rng = random.Random(seed)
    labels = [sorted(rng.sample(list(TOPICS), rng.randint(1, 2))) for _ in range(rows)]
    return [text_about(topics, rng) for topics in labels], labels
