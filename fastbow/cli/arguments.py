"""The command line's grammar. It imports nothing heavy."""

import argparse
from collections.abc import Sequence
from typing import Any

from fastbow import __version__

MODELS = ("linear", "dense", "embedding", "conv", "lstm", "gru")
_DATA_HELP = "a file, a folder, or - for standard input"


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="fastbow", description="From raw text to n-gram features and a trained classifier."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for add in (_train, _evaluate, _predict, _explain, _inspect, _compare, _vectorize, _embed):
        name, summary = add.__name__.lstrip("_"), add.__doc__
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(command=name)
        add(command)
        command.add_argument("--json", action="store_true", help="print JSON, for scripts")
    if argv and argv[0] in commands.choices:
        # Through the main parser, a flag could not stand before an optional DATA or TEXT.
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def _train(parser: Any) -> None:
    """Train a classifier, measure it on rows that it has not seen, and save it."""
    _data(parser, labelled=True)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument("--model", choices=MODELS, default="linear", help="default: linear")
    _report(parser)
    splitting = _splitting(parser)
    splitting.add_argument("--test", metavar="DATA", help="test on this data")
    splitting.add_argument(
        "--test-size",
        type=float,
        default=0.2,
        metavar="SHARE",
        help="the rows to test on, if the data has no test part; 0 trains on all (default: 0.2)",
    )
    add = parser.add_argument_group("the model").add_argument
    _words(add)
    add("--class-weight", choices=["balanced"], help="give rare classes as much say as common ones")
    add("--threshold", type=_threshold, help="a probability, or f1 to find the best one")
    add("-C", type=float, help="how closely the linear model fits (default: 1)")
    add("--epochs", type=_positive, help="the most epochs of a Keras model (default: 50)")
    add("--sequence-length", type=_positive, metavar="N", help="the words a sequence model reads")
    add("--embeddings", metavar="SOURCE", help="cbow, skipgram, or a word2vec or GloVe file")
    add("--freeze-embeddings", action="store_true", help="leave those vectors as they are")


def _evaluate(parser: Any) -> None:
    """Measure a saved classifier on labelled data, or on its test part if it has one."""
    parser.add_argument("model", metavar="MODEL")
    _data(parser, labelled=True)
    _report(parser)


def _predict(parser: Any) -> None:
    """Write a line of CSV, or of JSON, for each row of the data, as the rows arrive."""
    parser.add_argument("model", metavar="MODEL")
    _data(parser, labelled=False, nargs="?", default="-")
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add("--probabilities", action="store_true", help="add every class's probability")
    add("--with-text", action="store_true", help="add the text")
    add("--batch-size", type=_positive, default=10_000, metavar="N", help="rows to take at a time")


def _explain(parser: Any) -> None:
    """Show the words and phrases that pushed a prediction."""
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("text", metavar="TEXT", nargs="?", help="default: all of standard input")
    parser.add_argument("--label", help="explain this class instead of the predicted one")
    parser.add_argument("--top", type=_positive, default=10, metavar="N", help="default: 10")


def _inspect(parser: Any) -> None:
    """Describe data: classes, lengths, coverage, duplicates, and words that give labels away."""
    _data(parser, labelled=True)


def _compare(parser: Any) -> None:
    """Compare models on validation rows. Test rows are not used."""
    _data(parser, labelled=True)
    _splitting(parser)
    add = parser.add_argument
    add(
        "--models",
        nargs="+",
        choices=MODELS,
        metavar="MODEL",
        help=f"any of {', '.join(MODELS)} (default: linear, and dense if Keras is installed)",
    )
    add("--yardstick", metavar="NAME", help="a Hugging Face text classifier, by name or folder")
    add(
        "--yardstick-labels",
        nargs="+",
        default=[],
        metavar="ITS=YOURS",
        help="what its labels mean, such as POSITIVE=1 NEGATIVE=0",
    )
    add(
        "--sample",
        type=_positive,
        metavar="N",
        help="validate on this many rows (default: all, or 500 with a yardstick)",
    )


def _vectorize(parser: Any) -> None:
    """Write a SciPy sparse matrix with a row for each text, and its vocabulary. It streams."""
    _data(parser, labelled=False)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", default="features.npz", help="default: features.npz")
    _words(add)
    add("--output-mode", choices=["count", "multi_hot", "tf_idf"], help="default: count")
    add("--min-df", type=_positive, metavar="N", help="keep terms that are in N texts or more")
    add("--hash-bins", type=_positive, metavar="N", help="hash into N columns: no vocabulary")
    add("--memory-limit", metavar="SIZE", help="for fitting, such as 500MB")
    add("--save-vectorizer", metavar="FILE", help="keep the vectorizer, for further data")
    add("--vectorizer", metavar="FILE", help="use a saved vectorizer instead of fitting one")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="run on this Dask cluster; DATA is Parquet, and the output a folder of shards",
    )


def _embed(parser: Any) -> None:
    """Train Word2Vec on the data, or on its training part if it has one."""
    _data(parser, labelled=False)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="write word2vec's format; binary if FILE ends in .bin",
    )
    add("--neighbours", nargs="+", default=[], metavar="WORD", help="list the nearest words")
    add("--picture", metavar="FILE", help="draw common words with t-SNE, as .png, .svg or .pdf")
    add("--method", choices=["cbow", "skipgram"], help="default: cbow")
    add("--dimensions", type=_positive, metavar="N", help="default: 100")
    add("--window", type=_positive, metavar="N", help="default: 5")
    add("--epochs", type=_positive, metavar="N", help="default: 5")
    add(
        "--min-df",
        type=_positive,
        default=3,
        metavar="N",
        help="texts a word must be in (default: 3)",
    )
    add("--threads", type=_positive, metavar="N", help="default: all; 1 gives repeatable vectors")
    add("--seed", type=int, default=0)


def _data(parser: Any, *, labelled: bool, **data_options: Any) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA_HELP, **data_options)
    add = parser.add_argument_group("reading (worked out from the data unless given)").add_argument
    add(
        "--text",
        action="append",
        metavar="COLUMN",
        help="a name or number; repeat it to join columns",
    )
    if labelled:
        add("--label", metavar="COLUMN")
        add("--label-separator", metavar="MARK", help="cuts a cell into several labels")
        add("--similar-labels", choices=["merge", "keep"], help="for labels such as Spam and spam")
    add("--split", metavar="COLUMN", help="holds train, validation or test")
    add(
        "--no-split",
        dest="split",
        action="store_const",
        const=False,
        help="ignore the data's split",
    )
    add("--format", choices=["csv", "json", "parquet", "excel", "fasttext", "lines"])
    add("--encoding", help="such as utf-8 or cp1252")
    add(
        "--delimiter",
        type=lambda mark: "\t" if mark in ("tab", r"\t") else mark,
        help="a character, or tab",
    )
    add("--quotes", action=argparse.BooleanOptionalAction, help="whether quotes enclose cells")
    add("--header", type=int, metavar="ROW", help="the header's row number, or 0 for none")
    add("--sheet", help="of a workbook")


def _splitting(parser: Any) -> Any:
    group = parser.add_argument_group("splitting (stratified unless given)")
    group.add_argument("--group", metavar="COLUMN", help="keep each author, say, on one side")
    group.add_argument("--time", metavar="COLUMN", help="hold out the latest rows")
    group.add_argument("--validation", metavar="DATA", help="validate on this data")
    group.add_argument("--seed", type=int, default=0)
    return group


def _words(add: Any) -> None:
    add("--tokenizer", choices=["unicode", "keras", "sklearn"])
    add("--ngrams", type=_positive, metavar="N", help="use runs of 1 to N words")
    add("--max-tokens", type=_positive, metavar="N", help="keep the N commonest terms")


def _report(parser: Any) -> None:
    parser.add_argument("--report", metavar="FILE", help="write a self-contained HTML page")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _threshold(text: str) -> float | str:
    try:
        return text if text == "f1" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither f1 nor a number") from None


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that the user gave, as keyword arguments."""
    return {n: value for n in names if (value := getattr(arguments, n, None)) is not None}
