"""The flags that say how to read the data."""

import argparse
from typing import Any

_DATA_HELP = "a file, a folder, or - for standard input"


def data_flags(parser: Any, *, labelled: bool, **data_options: Any) -> None:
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
