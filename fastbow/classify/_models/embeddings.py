"""Word vectors: trained by gensim on fastbow's words, or read from a file."""

import gzip
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow._engine import Ragged
from fastbow._support.atomic import StrPath, replacing
from fastbow._support.extras import require
from fastbow._support.limits import one_of
from fastbow._support.progress import bar
from fastbow.classify._data.notes import warn
from fastbow.vectorizer import Vectorizer, engine_of

METHODS = ("cbow", "skipgram")
_RESERVED_IDS = 2
_LOW_COVERAGE = 0.5
_ROWS_AT_ONCE = 10_000


def word2vec(
    vocabulary: list[str],
    ids: Ragged,
    *,
    method: str = "cbow",
    dimensions: int = 100,
    window: int = 5,
    epochs: int = 5,
    threads: int = 1,
    seed: int = 0,
    progress: bool = True,
) -> Any:
    """gensim's `KeyedVectors` for the words in `ids`. Only one thread gives repeatable ones."""
    models = require("gensim.models", extra="embeddings")
    one_of("The method", method, METHODS)
    counts = np.bincount(ids.values, minlength=_RESERVED_IDS)
    counts[:_RESERVED_IDS] = 0
    known = np.flatnonzero(counts)
    if not len(known):
        raise ValueError("No word is frequent enough to get a vector.")
    model = models.Word2Vec(
        vector_size=dimensions,
        window=window,
        sg=method == "skipgram",
        min_count=1,
        workers=threads,
        seed=seed,
    )
    # The counts are at hand, so gensim need not scan for them. It skips other ids.
    model.build_vocab_from_freq({str(word): int(counts[word]) for word in known})
    shown = bar("Word2Vec", total=epochs, unit=" epochs", wanted=progress)
    counter = models.callbacks.CallbackAny2Vec()
    counter.on_epoch_end = lambda _: shown.update()
    with shown, tempfile.TemporaryDirectory() as folder:
        # A file is gensim's only route that does not hold the GIL.
        corpus = os.path.join(folder, "ids.txt")
        _write_lines(ids, corpus)
        model.train(
            corpus_file=corpus, total_words=len(ids.values), epochs=epochs, callbacks=[counter]
        )
    vectors = models.KeyedVectors(dimensions)
    vectors.add_vectors([vocabulary[word] for word in known], model.wv[list(map(str, known))])
    return vectors


def _write_lines(ids: Ragged, path: str) -> None:
    rows = pa.LargeListArray.from_arrays(ids.row_splits, ids.values)
    with open(path, "w", encoding="ascii") as file:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            chunk = pa.concat_arrays([rows[start : start + _ROWS_AT_ONCE]])
            lines = pc.binary_join(chunk.cast(pa.list_(pa.string())), " ").to_pylist()
            file.writelines(f"{line}\n" for line in lines)


def write_vectors(vectors: Any, path: StrPath) -> None:
    """Write word2vec's format: binary if the name ends in .bin, else text."""
    with replacing(path) as draft:
        vectors.save_word2vec_format(str(draft), binary=_is_binary(path))


def read_vectors(path: StrPath) -> Any:
    """Read word2vec's text or binary (.bin) format, or GloVe's, which has no header."""
    models = require("gensim.models", extra="embeddings")
    # gensim would also fetch a URL, so it is given only the full path of a file that opens.
    file = Path(path).resolve()
    with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream:
        first = stream.readline().split()
    has_header = len(first) == 2 and all(field.isdigit() for field in first)
    try:
        vectors = models.KeyedVectors.load_word2vec_format(
            str(file), binary=_is_binary(path), no_header=not has_header, unicode_errors="replace"
        )
    except (ValueError, EOFError, TypeError, NotImplementedError) as error:
        raise ValueError(f"{path} is not a word2vec or GloVe file: {error}") from error
    # gensim keeps a repeated word's first vector, and leaves a nameless row at the end.
    del vectors.index_to_key[len(vectors.key_to_index) :]
    vectors.vectors = vectors.vectors[: len(vectors.key_to_index)]
    return vectors


def _is_binary(path: StrPath) -> bool:
    return ".bin" in Path(path).suffixes


def embedding_matrix(vectors: Any, vocabulary: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A row for each word of the vocabulary, zero if it has no vector; and which words have one.

    A word that is missing in lower case takes the vector of its commonest other spelling.
    """
    index = {word.lower(): row for row, word in reversed(list(enumerate(vectors.index_to_key)))}
    index |= vectors.key_to_index
    rows = np.array([index.get(word, -1) for word in vocabulary])
    found = rows >= 0
    matrix = np.zeros((len(rows), vectors.vector_size), dtype=np.float32)
    matrix[found] = vectors.vectors[rows[found]]
    return matrix, found


def starting_vectors(
    source: StrPath, vectorizer: Vectorizer, ids: Ragged, seed: int
) -> tuple[np.ndarray, dict[str, float]]:
    """An `Embedding`'s first weights, and the shares of vocabulary and text that they cover."""
    vocabulary = vectorizer.get_vocabulary()
    if source in METHODS:
        vectors = word2vec(
            vocabulary,
            ids,
            method=str(source),
            seed=seed,
            progress=engine_of(vectorizer).settings.progress,
        )
    else:
        vectors = read_vectors(source)
    matrix, found = embedding_matrix(vectors, vocabulary)
    if not found[_RESERVED_IDS:].any():
        raise ValueError(f"{source} has a vector for none of the training words.")
    coverage = {
        "vocabulary": float(found[_RESERVED_IDS:].mean()),
        "text": float(found[ids.values].mean()),
    }
    if coverage["text"] < _LOW_COVERAGE:
        warn(
            f"The embeddings cover only {coverage['text']:.0%} of the words in the training texts."
        )
    return matrix, coverage
