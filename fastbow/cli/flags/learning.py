"""The flags of the commands that train, measure and explore."""

import argparse
from typing import Any

from fastbow.cli.flags.reading import data_flags
from fastbow.cli.flags.shared import positive, word_flags

MODELS = ("linear", "dense", "embedding", "conv", "lstm", "gru")


def train(parser: Any) -> None:
    """Train a classifier, measure it on rows that it has not seen, and save it."""
    data_flags(parser, labelled=True)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument("--model", choices=MODELS, default="linear", help="default: linear")
    _report(parser)
    _resources(parser)
    splitting = _splitting(parser)
    splitting.add_argument("--test", metavar="DATA", help="test on this data")
    splitting.add_argument(
        "--test-size",
        type=float,
        default=0.2,
        metavar="SHARE",
        help="without a test part, the rows to test on before training on all (default: 0.2)",
    )
    add = parser.add_argument_group("the model").add_argument
    word_flags(add)
    add(
        "--characters",
        action=argparse.BooleanOptionalAction,
        help="add character n-grams to the linear model (default: by the shape of the texts)",
    )
    add("--phrase-weight", type=float, help="of each width of n-grams, against the one below")
    add("--class-weight", choices=["balanced"], help="give rare classes as much say as common ones")
    add("--threshold", type=_threshold, help="a probability, or f1 to find the best one")
    add(
        "-C",
        type=float,
        help="how closely the linear model fits (default: chosen on validation rows)",
    )
    add("--epochs", type=positive, help="the most epochs of a Keras model (default: 50)")
    add("--sequence-length", type=positive, metavar="N", help="the words a sequence model reads")
    add("--embeddings", metavar="SOURCE", help="cbow, skipgram, or a word2vec or GloVe file")
    add("--freeze-embeddings", action="store_true", help="leave those vectors as they are")


def evaluate(parser: Any) -> None:
    """Measure a saved classifier on labelled data, or on its test part if it has one."""
    parser.add_argument("model", metavar="MODEL")
    data_flags(parser, labelled=True)
    _report(parser)
    _resources(parser)


def explain(parser: Any) -> None:
    """Show the words and phrases that pushed a prediction."""
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("text", metavar="TEXT", nargs="?", help="default: all of standard input")
    parser.add_argument("--label", help="explain this class instead of the predicted one")
    parser.add_argument("--top", type=positive, default=10, metavar="N", help="default: 10")


def inspect(parser: Any) -> None:
    """Describe data: classes, lengths, coverage, duplicates, and words that give labels away."""
    data_flags(parser, labelled=True)


def compare(parser: Any) -> None:
    """Compare models on validation rows. Test rows are not used."""
    data_flags(parser, labelled=True)
    _splitting(parser)
    _resources(parser)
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
        type=positive,
        metavar="N",
        help="validate on this many rows (default: all, or 500 with a yardstick)",
    )


def embed(parser: Any) -> None:
    """Train Word2Vec on the data, or on its training part if it has one."""
    data_flags(parser, labelled=False)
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
    add("--dimensions", type=positive, metavar="N", help="default: 100")
    add("--window", type=positive, metavar="N", help="default: 5")
    add("--epochs", type=positive, metavar="N", help="default: 5")
    add(
        "--min-df",
        type=positive,
        default=3,
        metavar="N",
        help="texts a word must be in (default: 3)",
    )
    add("--threads", type=positive, metavar="N", help="default: all; 1 gives repeatable vectors")
    add("--seed", type=int, default=0)


def _splitting(parser: Any) -> Any:
    group = parser.add_argument_group("splitting (stratified unless given)")
    group.add_argument("--group", metavar="COLUMN", help="keep each author, say, on one side")
    group.add_argument("--time", metavar="COLUMN", help="hold out the latest rows")
    group.add_argument("--validation", metavar="DATA", help="validate on this data")
    group.add_argument("--seed", type=int, default=0)
    return group


def _resources(parser: Any) -> None:
    parser.add_argument("--threads", type=positive, metavar="N", help="default: all cores")
    parser.add_argument(
        "--memory-limit", metavar="SIZE", help="such as 500MB (default: half of what is free)"
    )


def _report(parser: Any) -> None:
    parser.add_argument("--report", metavar="FILE", help="write a self-contained HTML page")


def _threshold(text: str) -> float | str:
    try:
        return text if text == "f1" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither f1 nor a number") from None
