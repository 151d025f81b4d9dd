"""The Spark recipe of docs/pipelines.md. It needs Java, so only `ci/spark` runs it."""

import os
import re
import sys

from fastbow import Vectorizer
from tests.support import ROOT, zipf_texts

(RECIPE,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/pipelines.md").read_text("utf-8"), re.S)


def local_session():
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def by_the_recipe(spark, vectorizer, reviews):
    names = {"spark": spark, "vectorizer": vectorizer, "reviews": reviews, "__name__": "__main__"}
    exec(RECIPE, names)
    return names["vectorized"]


def test_the_recipe():
    texts = [*zipf_texts(300), None]
    vectorizer = Vectorizer(ngrams=2, output_mode="tf_idf", missing="empty").fit(texts)
    with local_session() as spark:
        reviews = spark.createDataFrame(list(enumerate(texts)), "id long, text string")
        rows = by_the_recipe(spark, vectorizer, reviews).collect()
    assert [(row.id, row.text) for row in rows] == list(enumerate(texts))
    assert [row.features.asDict() for row in rows] == vectorizer.transform_arrow(texts).to_pylist()
