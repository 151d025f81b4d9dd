"""`fastbow vectorize`."""

import json
import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from fastbow._support.atomic import replacing
from fastbow.cli.data import text_batches, training_texts
from fastbow.cli.flags.shared import given
from fastbow.cli.npz import write_npz
from fastbow.cli.outputs import check_outputs
from fastbow.cli.terminal import print_figures, print_json
from fastbow.vectorizer import Vectorizer, engine_of, vectorizer_of

_SETTINGS = (
    *("tokenizer", "ngrams", "max_tokens", "min_df", "hash_bins"),
    *("output_mode", "k1", "b", "memory_limit"),
)


def run(arguments: Namespace) -> None:
    settings = given(arguments, *_SETTINGS)
    if arguments.vectorizer and settings:
        raise ValueError(f"A saved vectorizer has its own settings: leave out {list(settings)}.")
    output = Path(arguments.output)
    vocabulary = output.with_suffix(".vocabulary.json")
    files = [None if arguments.scheduler else output, vocabulary, arguments.save_vectorizer]
    check_outputs([*files, arguments.bad_lines], [arguments.data, arguments.vectorizer])
    if arguments.vectorizer:
        vectorizer = vectorizer_of(
            engine_of(Vectorizer.load(arguments.vectorizer)).copy(progress=False)
        )
        if engine_of(vectorizer).settings.output_mode == "int":
            raise ValueError(f"{arguments.vectorizer} gives sequences of ids, not a sparse matrix.")
    else:
        vectorizer = Vectorizer(**settings, progress=False)  # The reader shows the progress.
    hashing = engine_of(vectorizer).settings.hash_bins is not None
    must_fit = not arguments.vectorizer and engine_of(vectorizer).can_learn

    # The files replace earlier ones together, when the block ends.
    with ExitStack() as stack:
        if arguments.scheduler:
            from fastbow.cli.cluster import write_shards

            summary: dict[str, object] = {
                "shards": len(write_shards(vectorizer, must_fit, arguments))
            }
        else:
            summary = _write_matrix(vectorizer, must_fit, arguments, stack)
        summary |= {"columns": vectorizer.num_features, "output": str(output)}
        if not hashing:
            terms = json.dumps(
                vectorizer.get_vocabulary(), separators=(",\n", ":"), ensure_ascii=False
            )
            draft = stack.enter_context(replacing(vocabulary))
            draft.write_text(terms, "utf-8", "backslashreplace")
            summary["vocabulary"] = str(vocabulary)
        if arguments.save_vectorizer:
            vectorizer.save(arguments.save_vectorizer)
    if arguments.json:
        print_json(summary)
    else:
        print_figures("Features", {name.capitalize(): value for name, value in summary.items()})


def _write_matrix(
    vectorizer: Vectorizer, must_fit: bool, arguments: Namespace, stack: ExitStack
) -> dict[str, object]:
    path = arguments.data
    if must_fit:
        if isinstance(path, str):
            path = _rereadable(path, stack)
        else:
            path = type(path)(_rereadable(each, stack) for each in path)
        vectorizer.fit(training_texts(arguments, path, "Counting"))
    # Plain arrays: importing SciPy would take a fifth of a small file's time.
    batches = (
        engine_of(vectorizer).entries(batch.text_array)
        for batch in text_batches(arguments, path, "Vectorizing", keep_empty=True)
    )
    draft = stack.enter_context(replacing(arguments.output))
    rows, entries = write_npz(batches, vectorizer.num_features, draft)
    if not rows:
        raise ValueError("There are no texts to vectorize.")
    return {"rows": rows, "entries": entries}


def _rereadable(path: str, stack: ExitStack) -> str:
    """A pipe can be read once, and fitting and transforming each need the texts."""
    if path != "-" and (Path(path).is_file() or Path(path).is_dir()):
        return path
    source = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), Path(path).name)
    with copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    return str(copy)
