"""inspect, compare, vectorize and embed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import LocalCluster

from fastbow import Vectorizer, read_corpus
from fastbow.classify._models.embeddings import read_vectors
from fastbow.corpus import _reader, _streams
from tests.classify.samples import TOPICS, sample


def test_inspect(fastbow):
    assert "No word or pair of words gives" not in fastbow("inspect -", stdin="a b\nA b!\nc\n").out
    found = fastbow("inspect - --json", stdin="a b\nA b!\nc\n").json
    assert (found["rows"], found["duplicates"], found["distinct_words"]) == (3, 1, 3)
    assert found["length_percentiles"]["100"] == 2


def test_compare_never_uses_the_test_rows(fastbow, write):
    texts, labels = sample(200, 2)
    write(
        "a.csv",
        text=texts,
        label=labels[:100] + ["z"] * 100,
        split=["train"] * 100 + ["test"] * 100,
    )
    found = fastbow("compare a.csv --json --models linear").json
    assert found["validation_rows"] == 20
    assert [(model["model"], model["accuracy"]) for model in found["models"]] == [
        ("majority baseline", 0.5),
        ("linear", 1),
        ("linear, unigrams", 1),
        ("linear, bigrams", 1),
    ]
    assert " MB" in fastbow("compare a.csv --models embedding").out


def test_compare_gives_unigrams_no_characters(fastbow, write):
    texts = [f"{stem}{number}x" for number in range(100) for stem in ("good", "poor")]
    write("a.csv", text=texts, label=["yes", "no"] * 100)
    found = fastbow("compare a.csv --json --models linear").json["models"]
    assert [model["accuracy"] > 0.9 for model in found] == [False, True, False, False]


@pytest.fixture
def always_sport(fastbow):
    """A tiny Hugging Face classifier that has one answer."""
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TOPICS["food"]]
    transformers.BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained("tiny")
    sizes = {"dim": 4, "hidden_dim": 4, "n_heads": 1, "n_layers": 1, "max_position_embeddings": 8}
    config = transformers.DistilBertConfig(
        vocab_size=len(words), id2label={0: "FOODS", 1: "GAMES"}, **sizes
    )
    model = transformers.DistilBertForSequenceClassification(config)
    model.classifier.bias.data[1] = 100
    model.save_pretrained("tiny")
    return "tiny"


def test_compare_with_a_yardstick(fastbow, write, always_sport):
    write("held.csv", text=sample(10, seed=1)[0], label=["sport"] * 7 + ["food"] * 3)
    line = f"compare data.csv --validation held.csv --models linear --yardstick {always_sport}"
    assert "--yardstick-labels GAMES=LABEL" in fastbow(line).err
    yardstick = fastbow(f"{line} --json --yardstick-labels GAMES=sport").json["models"][-1]
    assert (yardstick["model"], yardstick["accuracy"]) == ("tiny", 0.7)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--ngrams 2 --max-tokens 50", {"ngrams": 2, "max_tokens": 50}),
        ("--output-mode tf_idf --memory-limit 50MB", {"output_mode": "tf_idf"}),
        ("--hash-bins 16", {"hash_bins": 16}),
        ("--output-mode bm25 --k1 1.2 -b 0.5", {"output_mode": "bm25", "k1": 1.2, "b": 0.5}),
        ("--output-mode bm25 --hash-bins 16", {"output_mode": "bm25", "hash_bins": 16}),
    ],
)
@pytest.mark.parametrize("source", ["data.csv", "-"])
def test_vectorize_equals_the_library(fastbow, monkeypatch, flags, options, source):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(_reader, "_BATCH_BYTES", 500)
    result = fastbow(f"vectorize {source} -o x.npz {flags}", stdin=Path("data.csv").read_text())
    assert result.status == 0, result.err
    vectorizer = Vectorizer(**options)
    expected = vectorizer.fit_transform(read_corpus("data.csv").texts)
    np.testing.assert_array_equal(scipy.sparse.load_npz("x.npz").toarray(), expected.toarray())
    if "hash_bins" not in options:
        assert json.loads(Path("x.vocabulary.json").read_text()) == vectorizer.get_vocabulary()


def test_vectorize_learns_from_the_training_part_and_can_be_repeated(fastbow, write):
    write("a.csv", text=["b a b", "zebra a"], split=["train", "test"])
    fastbow("vectorize a.csv --save-vectorizer v")
    assert scipy.sparse.load_npz("features.npz").toarray().tolist() == [[2, 1], [0, 1]]
    fastbow("vectorize - --vectorizer v -o new.npz", stdin="a\n\nb\n")
    assert scipy.sparse.load_npz("new.npz").toarray().tolist() == [[0, 1], [0, 0], [1, 0]]


def test_vectorize_on_a_cluster_equals_one_process(fastbow):
    Path("parts").mkdir()
    texts = [*sample(40)[0], "zebra", None]
    frame = pd.DataFrame(
        {"Title": texts, "Body": "and more", "Split": ["Train"] * 40 + ["test"] * 2}
    )
    frame[:20].to_parquet("parts/0.parquet")
    frame[20:].to_parquet("parts/1.parquet")
    line = "vectorize parts --ngrams 2 --output-mode tf_idf --text title --text body --json"
    assert fastbow(f"{line} -o alone.npz").json["rows"] == 42
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert (
            fastbow(f"{line} -o shards --scheduler", cluster.scheduler_address).json["shards"] == 2
        )
    shards = scipy.sparse.vstack(list(map(scipy.sparse.load_npz, sorted(Path("shards").iterdir()))))
    np.testing.assert_array_equal(shards.toarray(), scipy.sparse.load_npz("alone.npz").toarray())
    assert Path("shards.vocabulary.json").read_text() == Path("alone.vocabulary.json").read_text()


def test_a_bad_row_leaves_earlier_output(fastbow):
    fastbow("vectorize data.csv")
    with open("data.csv", "a") as file:
        file.write("one,two,three\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "row 152" in fastbow("vectorize data.csv --hash-bins 8").err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_embed(fastbow, write):
    write("a.csv", text=[*sample(6000)[0], *["unseen"] * 9], split=["train"] * 6000 + ["test"] * 9)
    line = "embed a.csv -o v.txt --picture p.png --epochs 20 --dimensions 16 --threads 1 --json"
    result = fastbow(f"{line} --neighbours Soup unseen")
    assert result.json["neighbours"]["soup"][0][0] in TOPICS["food"]
    assert "'unseen' has no vector" in result.err
    assert read_vectors("v.txt").vectors.shape == (result.json["words"], 16)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
