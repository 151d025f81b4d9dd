"""The flags of the commands that answer every row."""

from typing import Any

from fastbow.cli.flags.reading import data_flags
from fastbow.cli.flags.shared import positive, word_flags


def predict(parser: Any) -> None:
    """Label each row of the data, as the rows arrive. Writes CSV, JSON Lines or Parquet."""
    parser.add_argument("model", metavar="MODEL")
    data_flags(parser, labelled=False, nargs="?", default="-")
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="ends in .csv, .tsv, .jsonl or .parquet, and maybe .gz (default: standard output)",
    )
    add("--keep", action="append", metavar="COLUMN", help="copy this field; repeat it for more")
    add("--keep-all", action="store_true", help="copy every field")
    add("--top", type=positive, metavar="N", help="add the N likeliest classes")
    add("--min-probability", type=float, metavar="P", help="below this, leave the label empty")
    add("--only", action="append", metavar="LABEL", help="write only the rows given this label")
    add("--prefix", help="goes before the answers' names (default: predicted_, if one is taken)")
    add("--probabilities", action="store_true", help="add every class's probability")
    add("--with-text", action="store_true", help="add the text")
    add("--batch-size", type=positive, default=10_000, metavar="N", help="rows to take at a time")
    _scheduler(add)


def vectorize(parser: Any) -> None:
    """Write a SciPy sparse matrix with a row for each text, and its vocabulary. It streams."""
    data_flags(parser, labelled=False)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", default="features.npz", help="default: features.npz")
    word_flags(add)
    add("--output-mode", choices=["count", "multi_hot", "tf_idf", "bm25"], help="default: count")
    add("--k1", type=float, help="for bm25: how soon repeats stop counting (default: 1.5)")
    add("-b", type=float, help="for bm25: how much a text's length matters (default: 0.75)")
    add("--min-df", type=positive, metavar="N", help="keep terms that are in N texts or more")
    add("--hash-bins", type=positive, metavar="N", help="hash into N columns: no vocabulary")
    add("--memory-limit", metavar="SIZE", help="for fitting, such as 500MB")
    add("--save-vectorizer", metavar="FILE", help="keep the vectorizer, for further data")
    add("--vectorizer", metavar="FILE", help="use a saved vectorizer instead of fitting one")
    _scheduler(add)


def _scheduler(add: Any) -> None:
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="run on this Dask cluster; the output is a new folder, with a part for each file",
    )
