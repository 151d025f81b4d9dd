"""The flags of the commands that answer every row."""

from typing import Any

from fastbow.cli.flags.reading import data_flags
from fastbow.cli.flags.shared import positive, word_flags


def predict(parser: Any) -> None:
    """Write a line of CSV, or of JSON, for each row of the data, as the rows arrive."""
    parser.add_argument("model", metavar="MODEL")
    data_flags(parser, labelled=False, nargs="?", default="-")
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add("--probabilities", action="store_true", help="add every class's probability")
    add("--with-text", action="store_true", help="add the text")
    add("--batch-size", type=positive, default=10_000, metavar="N", help="rows to take at a time")


def vectorize(parser: Any) -> None:
    """Write a SciPy sparse matrix with a row for each text, and its vocabulary. It streams."""
    data_flags(parser, labelled=False)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", default="features.npz", help="default: features.npz")
    word_flags(add)
    add("--output-mode", choices=["count", "multi_hot", "tf_idf"], help="default: count")
    add("--min-df", type=positive, metavar="N", help="keep terms that are in N texts or more")
    add("--hash-bins", type=positive, metavar="N", help="hash into N columns: no vocabulary")
    add("--memory-limit", metavar="SIZE", help="for fitting, such as 500MB")
    add("--save-vectorizer", metavar="FILE", help="keep the vectorizer, for further data")
    add("--vectorizer", metavar="FILE", help="use a saved vectorizer instead of fitting one")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="run on this Dask cluster; DATA is Parquet, and the output a folder of shards",
    )
