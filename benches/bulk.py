"""`fastbow predict --keep-all` beside a fastText loop that does the same. Linux only.

python -m benches.bulk [--corpus PARQUET] [--megabytes 500] [--ngrams 2] [--rounds 1]

Each side runs in a new process, timed from start to exit. It needs `pip install fasttext`.
"""

import argparse
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

from benches import peak

BATCH = 2000


def for_fasttext(text):
    return text.lower().replace("\n", " ")


def with_fasttext(folder, source, output):
    import fasttext

    model = fasttext.load_model(str(folder / "fasttext"))

    def answers(texts):
        labels, shares = model.predict(list(map(for_fasttext, texts)))
        return [label[9:] for (label,) in labels], [float(share) for (share,) in shares]

    if source.suffix == ".jsonl":
        with source.open() as lines, output.open("w") as file:
            while records := list(map(json.loads, itertools.islice(lines, BATCH))):
                labels, shares = answers([record["text"] for record in records])
                for record, label, share in zip(records, labels, shares, strict=True):
                    file.write(json.dumps(record | {"label": label, "probability": share}) + "\n")
    else:
        import pyarrow as pa
        import pyarrow.parquet as pq

        file = pq.ParquetFile(source)
        fields = [*file.schema_arrow, ("label", pa.string()), ("probability", pa.float64())]
        with pq.ParquetWriter(output, pa.schema(fields), compression="zstd") as writer:
            for batch in file.iter_batches(BATCH):
                columns = [*batch.columns, *answers(batch["text"].to_pylist())]
                writer.write_batch(pa.record_batch(columns, schema=writer.schema))
    return peak.resident("VmHWM")


def with_fastbow(folder, source, output):
    from fastbow.cli import run_as_process

    sys.argv[1:] = "predict", f"{folder}/fastbow", str(source), "--keep-all", "-o", str(output)
    assert run_as_process() == 0
    return peak.resident("VmHWM")


def prepare(folder, corpus_path, megabytes, ngrams):
    """Train both on the same rows and n-grams, and write the crawl in both formats."""
    import random

    import fasttext
    import pyarrow as pa
    import pyarrow.parquet as pq

    from benches import corpora
    from fastbow import TextClassifier

    corpus = corpora.load(corpus_path)
    rows = list(zip(corpus.texts, map(str, corpus.labels), strict=True))
    rows = random.Random(0).sample(rows, min(len(rows), 25_000))
    TextClassifier(ngrams=ngrams).fit(*map(list, zip(*rows, strict=True))).save(folder / "fastbow")
    lines = "".join(f"__label__{label} {for_fasttext(text)}\n" for text, label in rows)
    (folder / "training").write_text(lines, "utf-8")
    # 10 dimensions, as in fastText's paper: it predicts faster than with its default of 100.
    options = {"wordNgrams": ngrams, "dim": 10, "lr": 0.5, "epoch": 10, "verbose": 0, "thread": 1}
    fasttext.train_supervised(str(folder / "training"), **options).save_model(f"{folder}/fasttext")

    records, size = [], 0
    with (folder / "crawl.jsonl").open("w") as file:
        for number, text in enumerate(itertools.cycle(corpus.texts)):
            meta = {"url": f"site{number % 997}/page/{number}", "score": number % 7 / 4}
            records.append({"id": number, "text": text, "meta": meta})
            if (size := size + file.write(f"{json.dumps(records[-1])}\n")) >= megabytes * 1e6:
                break
    pq.write_table(pa.Table.from_pylist(records), folder / "crawl.parquet", row_group_size=20_000)


def agreement(source, ours, theirs):
    """Check that both kept every field. Returns the share of rows on which the models agree."""
    import pyarrow.compute as pc
    import pyarrow.json
    import pyarrow.parquet

    read = pyarrow.json.read_json if source.suffix == ".jsonl" else pyarrow.parquet.read_table
    source, ours, theirs = map(read, (source, ours, theirs))
    assert ours.column_names == theirs.column_names
    assert ours.select(source.column_names) == source == theirs.select(source.column_names)
    return pc.mean(pc.equal(ours["label"], theirs["label"])).as_py()


def race(folder, ending, rounds):
    source, best = folder / f"crawl.{ending}", {}
    outputs = {run: folder / f"{run.__name__}.{ending}" for run in (with_fastbow, with_fasttext)}
    for _, (run, output) in itertools.product(range(rounds), outputs.items()):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        memory = peak.in_new_process(run, folder, source, output)
        best[run] = min(best.get(run, (float("inf"),)), (time.perf_counter() - start, memory))
    (ours, memory), (theirs, _) = best.values()
    print(
        f"{ending}: fastbow {ours:.1f} s in {memory / 1e6:.0f} MB, fastText {theirs:.1f} s: "
        f"{theirs / ours:.1f}×. Labels agree on {agreement(source, *outputs.values()):.1%}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus")
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--formats", nargs="*", default=["jsonl", "parquet"])
    parser.add_argument("--ngrams", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keep the models and data here, for more runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        if not (folder / "crawl.parquet").exists():
            folder.mkdir(exist_ok=True)
            prepare(folder, arguments.corpus, arguments.megabytes, arguments.ngrams)
        for ending in arguments.formats:
            race(folder, ending, arguments.rounds)
