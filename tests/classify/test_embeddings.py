import gzip

import numpy as np
import pytest

from fastbow import TextClassifier, Vectorizer
from fastbow.classify import DataWarning
from fastbow.classify._models.embeddings import (
    embedding_matrix,
    read_vectors,
    word2vec,
    write_vectors,
)
from tests.classify.samples import TOPICS, sample

GLOVE = "Soup 1 2\nSOUP 9 9\ncoach 3 4\nCoach 9 9\ncafé 5 6\n"


def trained(**options):
    vectorizer = Vectorizer(output_mode="int", ragged=True)
    ids = vectorizer.fit_transform(sample(6000)[0])
    return word2vec(vectorizer.get_vocabulary(), ids, dimensions=16, **options)


@pytest.mark.parametrize("method", ["cbow", "skipgram"])
def test_words_of_one_topic_are_neighbours(method):
    vectors = trained(method=method, epochs=20)
    assert vectors.most_similar("soup")[0][0] in TOPICS["food"]
    assert "[UNK]" not in vectors
    np.testing.assert_array_equal(trained(method=method, epochs=20).vectors, vectors.vectors)


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin", "vectors.bin.gz"])
def test_word2vec_files_round_trip(tmp_path, name):
    vectors = trained()
    write_vectors(vectors, tmp_path / name)
    again = read_vectors(tmp_path / name)
    assert again.index_to_key == vectors.index_to_key
    np.testing.assert_array_equal(again.vectors, vectors.vectors)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("glove.txt", GLOVE.replace("\n", "\r\n").encode()),
        ("glove.txt.gz", gzip.compress(GLOVE.encode())),
        ("repeats.txt", f"Soup 1 2\n{GLOVE}coach 7 7\n".encode()),
        ("repeats.vec", f"6 2\nSoup 1 2\n{GLOVE}".encode()),
        ("fasttext.vec", f"5 2\n{GLOVE}".encode()),
    ],
)
def test_matrix_follows_the_vocabulary(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    matrix, found = embedding_matrix(
        read_vectors(tmp_path / name), ["", "café", "coach", "x", "soup"]
    )
    assert matrix.tolist() == [[0, 0], [5, 6], [3, 4], [0, 0], [1, 2]]
    assert found.tolist() == [False, True, True, False, True]


@pytest.mark.parametrize(
    "content", ["", "text,label\nhello there,a\n", "3 2\na 1 2\n", "a 1 2\nb 1 2 3\n"]
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "vectors").write_text(content)
    with pytest.raises(ValueError, match="not a word2vec or GloVe file"):
        read_vectors(tmp_path / "vectors")


@pytest.mark.parametrize("frozen", [True, False])
def test_vectors_start_the_embedding(tmp_path, frozen):
    (tmp_path / "glove").write_text(GLOVE, encoding="utf-8")
    options = {"embeddings": tmp_path / "glove", "freeze_embeddings": frozen}
    with pytest.warns(DataWarning, match="cover only"):
        classifier = TextClassifier("embedding", epochs=1, **options).fit(*sample())
    vocabulary = classifier._trained.model.vectorizer.get_vocabulary()
    soup = classifier._trained.model.weights[0][vocabulary.index("soup")]
    assert soup == pytest.approx([1, 2], abs=0.1)
    assert (soup.tolist() == [1, 2]) == frozen
    assert classifier.training_["embedding_coverage"]["vocabulary"] == 2 / (len(vocabulary) - 2)
