"""The flags that say how to read the data."""

import argparse
from typing import Any

_DATA_HELP = "files, folders, or - for standard input"
_FORMATS = [
    *("csv", "json", "parquet", "arrow", "excel"),
    *("fasttext", "label-first", "label-last", "lines", "documents"),
]


class _Paths(list[str]):
    def __str__(self) -> str:
        return ", ".join(self)


class _OneOrSeveral(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, paths: Any, option: Any = None) -> None:
        paths = [paths] if isinstance(paths, str) else paths
        setattr(namespace, self.dest, paths[0] if len(paths) == 1 else _Paths(paths))


def data_flags(parser: Any, *, labelled: bool, **data_options: Any) -> None:
    data_options["nargs"] = "*" if "default" in data_options else "+"
    parser.add_argument(
        "data", metavar="DATA", action=_OneOrSeveral, help=_DATA_HELP, **data_options
    )
    add = parser.add_argument_group("reading (worked out from the data unless given)").add_argument
    add(
        "--text",
        action="append",
        metavar="COLUMN",
        help="a name, a number or a dotted path; repeat it to join columns",
    )
    if labelled:
        add("--label", action="append", metavar="COLUMN", help="repeat it for several labels")
        add("--label-separator", metavar="MARK", help="cuts a cell into several labels")
        add("--label-file", metavar="FILE", help="holds DATA's labels, by line, id or file name")
        add("--label-from-name", action="store_const", const=True, help="each file is a class")
        add("--similar-labels", choices=["merge", "keep"], help="for labels such as Spam and spam")
    add("--split", metavar="COLUMN", help="holds train, validation or test")
    add(
        "--no-split",
        dest="split",
        action="store_const",
        const=False,
        help="ignore the data's split",
    )
    add("--format", choices=_FORMATS)
    add("--encoding", help="such as utf-8 or cp1252")
    add(
        "--delimiter",
        type=lambda mark: "\t" if mark in ("tab", r"\t") else mark,
        help="a character, or tab",
    )
    add("--quotes", action=argparse.BooleanOptionalAction, help="whether quotes enclose cells")
    add("--quote-char", metavar="MARK", help="what encloses cells")
    add("--escape-char", metavar="MARK", help="what stands before a quote inside a cell")
    add("--header", type=int, metavar="ROW", help="the header's row number, or 0 for none")
    add("--sheet", help="of a workbook")
    add("--bad-lines", metavar="FILE", help="put DATA's malformed lines there, and go on")
