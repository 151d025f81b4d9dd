"""Three sentences in each encoding, small enough to check by hand."""

import numpy as np

from fastbow import Vectorizer

TEXTS = ["The cat sat.", "The cat saw the dog.", "A dog barked!"]


def show(title, vectorizer, texts=TEXTS):
    print(f"\n{title}\n{vectorizer.get_vocabulary()}")
    print(vectorizer.transform(texts).toarray().round(2))


words = Vectorizer(output_mode="int").fit(TEXTS)
ids = words.transform(TEXTS)
print(f"Word ids, padded with 0\n{words.get_vocabulary()}\n{ids}")
print("\nOne-hot: a row for each word of the first text")
print(np.eye(words.num_features, dtype=int)[ids[0][ids[0] > 0]])

counts = Vectorizer(output_mode="count").fit(TEXTS)
show("Count: the sum of those rows", counts)
show("Multi-hot: only whether a word is there", Vectorizer(output_mode="multi_hot").fit(TEXTS))

tf_idf = Vectorizer(output_mode="tf_idf").fit(TEXTS)
show("TF-IDF: count times ln(1 + texts / (1 + texts with the word))", tf_idf)
by_hand = 2 * np.log(1 + 3 / (1 + 2))
print(f'"the" is twice in the second text, and in 2 of the 3 texts: {by_hand:.2f}')

show("Bigrams keep a little of the word order", Vectorizer(ngrams=(2,)).fit(TEXTS))
show("Unknown words share the first column", counts, ["The zebra saw a gnu."])
