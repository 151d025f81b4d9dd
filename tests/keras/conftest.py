import pytest

from fastbow import Vectorizer
from tests.keras.support import reviews


@pytest.fixture(scope="session")
def corpus():
    return reviews(403)


@pytest.fixture(scope="session")
def vectorizer(corpus):
    return Vectorizer(tokenizer="keras", ngrams=2, max_tokens=300, output_mode="tf_idf").fit(
        corpus[0]
    )
