import os
import signal

import dask.bag
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster

import fastbow.dask
from fastbow import Vectorizer
from tests.support import assert_same_fit, assert_same_matrix, zipf_texts

TEXTS = zipf_texts(4000)
OPTIONS = {"ngrams": 2, "max_tokens": 800, "output_mode": "tf_idf", "max_df": 0.4}


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def expected():
    return Vectorizer(**OPTIONS).fit(TEXTS)


def frame(texts=TEXTS):
    return dask.dataframe.from_pandas(pd.DataFrame({"body": texts, "other": 1}), npartitions=5)


@pytest.mark.parametrize("kind", ["series", "frame", "bag", "parquet"])
def test_fit_and_transform(kind, client, expected, tmp_path):
    frame().to_parquet(tmp_path, compute_kwargs={"scheduler": "sync"})
    bag = dask.bag.concat([dask.bag.from_sequence(part, npartitions=3) for part in (TEXTS, [])])
    texts = {"series": frame()["body"], "frame": frame(), "bag": bag, "parquet": tmp_path}[kind]
    vectorizer = fastbow.dask.fit(Vectorizer(**OPTIONS), texts, column="body", client=client)
    assert_same_fit(vectorizer, expected)
    blocks = fastbow.dask.transform(vectorizer, texts, column="body").compute(scheduler=client)
    assert_same_matrix(scipy.sparse.vstack(blocks), expected.transform(TEXTS))


def test_uncapped_fit(client):
    fitted = fastbow.dask.fit(Vectorizer(ngrams=2), frame()["body"], client=client)
    assert_same_fit(fitted, Vectorizer(ngrams=2).fit(TEXTS))


def test_hashing_learns_its_idf(client):
    options = {"hash_bins": 999, "output_mode": "tf_idf"}
    fitted = fastbow.dask.fit(Vectorizer(**options), frame()["body"], client=client)
    np.testing.assert_array_equal(fitted.idf_weights, Vectorizer(**options).fit(TEXTS).idf_weights)


def test_shards_appear_whole_or_not_at_all(client, expected, tmp_path):
    folder = tmp_path / "shards"
    with pytest.raises(ValueError, match="In partition 4: Row 799 is missing"):
        fastbow.dask.write_shards(
            expected, frame([*TEXTS[1:], None])["body"], folder, client=client
        )
    assert not list(tmp_path.iterdir())
    paths = fastbow.dask.write_shards(expected, frame()["body"], folder, client=client)
    assert paths == sorted(folder.iterdir())
    joined = scipy.sparse.vstack([scipy.sparse.load_npz(path) for path in paths])
    assert_same_matrix(joined, expected.transform(TEXTS))
    with pytest.raises(FileExistsError):
        fastbow.dask.write_shards(expected, frame()["body"], folder, client=client)


def test_worker_killed_in_the_middle(client, expected, tmp_path):
    marker, victim = tmp_path / "killed", TEXTS[2500]

    def die_once(text):
        if text == victim and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return text

    texts = dask.bag.from_sequence(TEXTS, npartitions=12).map(die_once)
    assert_same_fit(fastbow.dask.fit(Vectorizer(**OPTIONS), texts, client=client), expected)
    assert marker.exists()
