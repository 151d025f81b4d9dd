"""`read_corpus`, which works out the dialect and columns, against pandas, which is told them."""

import pandas as pd
import pyarrow as pa
import pytest

from fastbow import read_corpus

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, force_ascii=False
    ),
}
PANDAS = {
    "csv": lambda path: pd.read_csv(path, dtype=str, keep_default_na=False),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False, convert_dates=False),
}
LEAST_BYTES = 50_000_000


@pytest.fixture(scope="module", params=WRITERS)
def written(request, corpus, tmp_path_factory):
    """The corpus as a file, repeated until it is large."""
    copies = -(-LEAST_BYTES // sum(len(text.encode()) for text in corpus.texts))
    texts = list(corpus.texts) * copies
    labels = [f"class{number % 5}" for number in range(len(texts))]
    path = tmp_path_factory.mktemp("reading") / f"corpus.{request.param}"
    WRITERS[request.param](pd.DataFrame({"text": texts, "label": labels}), path)
    return request.param, path, texts, labels


@pytest.mark.parametrize("who", ["fastbow", "pandas"])
@pytest.mark.parametrize("result", ["columns", "lists"])
def test_read(race, written, result, who):
    format, path, texts, labels = written

    def with_fastbow(_):
        found = read_corpus(path)
        return found.texts if result == "lists" else found.text_array, found.labels

    def with_pandas(_):
        frame = PANDAS[format](path)
        columns = frame["text"], frame["label"]
        return [column.tolist() for column in columns] if result == "lists" else columns

    read = with_fastbow if who == "fastbow" else with_pandas
    found = race(f"read {format} into {result}", who, read, texts, prepare=lambda _: None)
    assert list(found[1]) == labels
    assert pa.table({"text": found[0]})["text"].to_pylist() == texts
