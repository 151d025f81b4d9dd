"""The recipes of docs/pipelines.md, beside what each library's users would run otherwise."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from benches import peers, recipes
from fastbow import Tokenizer, Vectorizer

ROUNDS = 3


def as_matrix(features, width):
    features = pa.chunked_array([features] if isinstance(features, pa.Array) else features)
    indices, values = (pc.struct_field(features, name) for name in ("indices", "values"))
    splits = np.append(0, pc.list_value_length(indices).to_numpy().cumsum())
    arrays = (pc.list_flatten(values).to_numpy(), pc.list_flatten(indices).to_numpy(), splits)
    return scipy.sparse.csr_array(arrays, shape=(len(features), width))


@pytest.fixture(scope="module")
def ours(corpus):
    return Vectorizer(tokenizer="sklearn", ngrams=2, max_tokens=20_000).fit(corpus.texts)


@pytest.fixture(scope="module")
def contenders(ours):
    """Functions from an Arrow or Polars column to the same Arrow array of features."""
    return {"fastbow": ours.transform_arrow, "scikit-learn": recipes.scikit_learn_into_arrow(ours)}


def test_arrow(race, corpus, ours):
    column = pa.array(corpus.texts)
    both = {"its own transform": ours.transform, "fastbow transform_arrow": ours.transform_arrow}
    results = race.in_turn("Arrow output", both, corpus.texts, rounds=20, prepare=lambda _: column)
    matrix, features = map(results.get, both)
    peers.assert_equal(as_matrix(features, ours.num_features), matrix)


def race_recipe(race, work, recipe, prepare, corpus, ours, contenders):
    """`recipe(vectorize, prepare(texts))` returns the column of features."""
    sides = {who: functools.partial(recipe, vectorize) for who, vectorize in contenders.items()}
    results = race.in_turn(work, sides, corpus.texts, rounds=ROUNDS, prepare=prepare)
    for features in results.values():
        peers.assert_equal(as_matrix(features, ours.num_features), ours.transform(corpus.texts))


def test_datasets(race, corpus, ours, contenders):
    datasets = pytest.importorskip("datasets")
    datasets.disable_progress_bars()

    def recipe(vectorize, dataset):
        return dataset.with_format("arrow").map(
            lambda batch: batch.append_column("features", vectorize(batch["text"])),
            batched=True,
            batch_size=10_000,
        )[:]["features"]

    def prepare(texts):
        return datasets.Dataset.from_dict({"text": texts})

    race_recipe(race, "datasets.map", recipe, prepare, corpus, ours, contenders)


def test_polars(race, corpus, ours, contenders):
    pl = pytest.importorskip("polars")

    def recipe(vectorize, frame):
        vectorized = pl.col("text").map_batches(
            lambda column: pl.Series(vectorize(column)),
            pl.Struct({"indices": pl.List(pl.Int32), "values": pl.List(pl.Float32)}),
            is_elementwise=True,
        )
        return frame.with_columns(features=vectorized).collect()["features"].to_arrow()

    def prepare(texts):
        return pl.LazyFrame({"text": texts})

    race_recipe(race, "Polars with_columns", recipe, prepare, corpus, ours, contenders)


def test_bm25(race, corpus):
    pytest.importorskip("bm25s")
    sides = {"fastbow": recipes.index_with_fastbow, "bm25s": recipes.index_with_bm25s}
    results = race.in_turn("BM25 indexing", sides, corpus.texts, rounds=ROUNDS)
    recipes.assert_same_scores(*map(results.get, sides), corpus.texts[:20])


def test_spark(race, corpus, tmp_path):
    """From Parquet files to hashed unigram and bigram counts, which a sink then discards.

    The two hash differently, so each text's number of n-grams is compared.
    """
    pytest.importorskip("pyspark")
    from pyspark.ml import feature
    from pyspark.sql import functions as sql

    from tests.pipelines.on_spark import by_the_recipe, local_session

    # Spark's tokenizer makes an empty word of each further space.
    texts = [" ".join(text.split()) or "empty" for text in corpus.texts]
    for part in range(2):
        pq.write_table(pa.table({"text": texts[part::2]}), tmp_path / f"{part}.parquet")
    tokenizer = Tokenizer(rule="sklearn", pattern=r"\S+")
    vectorizer = Vectorizer(tokenizer=tokenizer, ngrams=2, hash_bins=2**18)
    with local_session() as spark:
        reviews = spark.read.parquet(str(tmp_path))
        theirs = feature.Tokenizer(inputCol="text", outputCol="words").transform(reviews)
        theirs = feature.NGram(n=2, inputCol="words", outputCol="pairs").transform(theirs)
        theirs = theirs.withColumn("terms", sql.concat("words", "pairs"))
        theirs = feature.HashingTF(inputCol="terms", outputCol="features").transform(theirs)
        frames = {
            "Spark's HashingTF": theirs.select("text", "features"),
            "fastbow in mapInArrow": by_the_recipe(spark, vectorizer, reviews),
        }
        totals = [
            {row.text: sum(row.features.values) for row in frame.take(200)}
            for frame in frames.values()
        ]
        assert totals[0] == totals[1]
        sinks = {who: f.write.format("noop").mode("overwrite") for who, f in frames.items()}
        sides = {who: lambda _, sink=sink: sink.save() for who, sink in sinks.items()}
        race.in_turn("Spark", sides, corpus.texts, rounds=ROUNDS)
