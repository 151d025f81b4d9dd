"""The drop-ins beside scikit-learn's own classes."""

import re

import pytest
from sklearn.feature_extraction import text

import fastbow.sklearn
from benches import peers

ROUNDS = 2
BIGRAMS = {"ngram_range": (1, 2)}
CAPPED = {**BIGRAMS, "max_features": 20_000}
CASES = {
    "tf-idf bigrams, fit_transform": CAPPED,
    "tf-idf bigrams, transform": CAPPED,
    "tf-idf bigrams, no cap, fit_transform": BIGRAMS,
    "tf-idf char_wb 2-5, fit_transform": {"analyzer": "char_wb", "ngram_range": (2, 5)},
    "tf-idf char_wb 4-5, fit_transform": {"analyzer": "char_wb", "ngram_range": (4, 5)},
    "tf-idf bigrams, str.split, fit_transform": {
        **CAPPED,
        "tokenizer": str.split,
        "token_pattern": None,
    },
    "tf-idf bigrams, letters only, fit_transform": {**CAPPED, "token_pattern": r"\b[a-zA-Z]{2,}\b"},
    "tf-idf bigrams, a preprocessor, fit_transform": {
        **CAPPED,
        "preprocessor": lambda text: text.lower().replace("<br />", " "),
    },
    "tf-idf bigrams, a tokenizer, fit_transform": {
        **CAPPED,
        "tokenizer": re.compile(r"\w+|[!?]").findall,
        "token_pattern": None,
    },
    "tf-idf, an analyzer, fit_transform": {"analyzer": lambda text: text.lower().split()},
    "HashingVectorizer unigrams, transform": {},
    "HashingVectorizer bigrams, transform": BIGRAMS,
}


def contender(module, work, texts):
    parameters = CASES[work]
    if work.startswith("Hashing"):
        return module.HashingVectorizer(**parameters).transform
    if work.endswith("fit_transform"):
        return lambda texts: module.TfidfVectorizer(**parameters).fit_transform(texts)
    fitted = fastbow.sklearn.TfidfVectorizer(**parameters).fit(texts)
    return (fitted.to_sklearn() if module is text else fitted).transform


@pytest.mark.parametrize("work", CASES)
def test_drop_in(race, corpus, work):
    modules = {"fastbow.sklearn": fastbow.sklearn, "scikit-learn": text}
    sides = {who: contender(module, work, corpus.texts) for who, module in modules.items()}
    sides["fastbow.sklearn"](corpus.texts)  # compiles the kernels
    results = race.in_turn(work, sides, corpus.texts, rounds=ROUNDS)
    peers.assert_equal(*map(results.get, sides))
