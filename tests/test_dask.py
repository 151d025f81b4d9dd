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
from fastbow import TextClassifier, Vectorizer, read_corpus
from tests.classify.samples import sample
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


def test_files_come_in_the_order_of_read_corpus(client, expected, tmp_path):
    for number in range(12):
        folder = tmp_path / f"day={number // 6 + 9}"
        folder.mkdir(exist_ok=True)
        pd.DataFrame({"text": [f"w{number}"]}).to_parquet(folder / f"part-{number}.parquet")
    backwards = sorted(tmp_path.glob("*/*"), reverse=True)
    for paths, read in [(tmp_path,) * 2, (backwards,) * 2, (f"{tmp_path}/*/*.parquet", tmp_path)]:
        blocks = fastbow.dask.transform(expected, paths).compute(scheduler=client)
        assert_same_matrix(scipy.sparse.vstack(blocks), expected.transform(read_corpus(read).texts))


@pytest.mark.parametrize("columns", [{"max_tokens": 800}, {"hash_bins": 999}])
def test_bm25(client, columns):
    options = {"output_mode": "bm25", **columns}
    fitted = fastbow.dask.fit(Vectorizer(**options), frame()["body"], client=client)
    blocks = fastbow.dask.transform(fitted, frame()["body"]).compute(scheduler=client)
    assert_same_matrix(scipy.sparse.vstack(blocks), Vectorizer(**options).fit_transform(TEXTS))


@pytest.fixture(scope="module")
def classifier():
    return TextClassifier().fit(*sample())


@pytest.mark.parametrize("kind", ["series", "frame", "bag", "files"])
def test_predict(kind, client, classifier, tmp_path):
    texts = [*sample(40, seed=1)[0], None]
    frame(texts).assign(label=7).to_parquet(
        tmp_path / "day=1", compute_kwargs={"scheduler": "sync"}
    )
    bag = dask.bag.from_sequence(texts, npartitions=3)
    data = {"series": frame(texts)["body"], "frame": frame(texts), "bag": bag, "files": tmp_path}
    lazy = fastbow.dask.predict(classifier, data[kind], column="body", top=2, min_probability=0.6)
    answers = lazy.compute(scheduler=client)
    assert answers.dtypes.equals(lazy.dtypes)
    if kind == "files":
        assert (set(answers.pop("label")), set(answers["day"])) == ({7}, {"1"})
        answers = answers.rename(columns=lambda name: name.removeprefix("predicted_"))
    shares = classifier.predict_proba([*texts[:-1], ""])
    best = classifier.classes_[shares.argmax(axis=1)]
    assert answers["label"].fillna("").tolist() == np.where(shares.max(1) < 0.6, "", best).tolist()
    assert [labels[0] for labels in answers["top_labels"]] == best.tolist()
    assert answers["probability"].tolist() == pytest.approx(shares.max(axis=1), abs=1e-6)
    assert answers["label"].isna().any()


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


def deadly_bag(marker):
    """The worker that first meets one of the texts is killed."""
    victim = TEXTS[2500]

    def die_once(text):
        if text == victim and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return text

    return dask.bag.from_sequence(TEXTS, npartitions=12).map(die_once)


def test_worker_killed_in_a_fit(client, expected, tmp_path):
    texts = deadly_bag(tmp_path / "killed")
    assert_same_fit(fastbow.dask.fit(Vectorizer(**OPTIONS), texts, client=client), expected)
    assert (tmp_path / "killed").exists()


def test_worker_killed_in_a_prediction(client, classifier, tmp_path):
    answers = fastbow.dask.predict(classifier, deadly_bag(tmp_path / "killed"))
    assert answers.compute(scheduler=client)["text"].tolist() == TEXTS
    assert (tmp_path / "killed").exists()
