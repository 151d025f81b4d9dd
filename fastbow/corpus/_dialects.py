"""Which marks separate, enclose and escape the cells of a text file."""

import functools
import importlib.util
import io
import itertools
import re
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

from fastbow._support import limits
from fastbow.corpus._header import filled_cells, filled_width, named_header
from fastbow.corpus._read_options import Options, flag
from fastbow.corpus._roles import JUDGED_ROWS, is_sentence, repeats
from fastbow.corpus._streams import SAMPLE_BYTES
from fastbow.errors import CorpusError

_DELIMITERS = "\t,;|"


def _own_csv_module() -> Any:
    """A second instance of the module, since the first one's limit is the whole process's."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.MAX_DOCUMENT_BYTES)
    return module


own_csv = _own_csv_module()


class Dialect(NamedTuple):
    delimiter: str
    quote: str | None = '"'
    escape: str | None = None
    spaced: bool = False

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        if self.escape:  # Before any other character it is text, as in C:\temp.
            special = f"{self.delimiter}{self.quote}{self.escape}\r\n"
            pair = re.compile(f"{re.escape(self.escape)}(.)", re.DOTALL)
            guard = functools.partial(
                pair.sub, lambda m: m[0] if m[1] in special else m[0][0] + m[0]
            )
            lines = map(guard, lines)
        return own_csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=own_csv.QUOTE_MINIMAL if self.quote else own_csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def rows(self, sample: str, limit: int | None = None) -> list[list[str]]:
        rows = self.reader(io.StringIO(sample, newline=""))
        return list(itertools.islice(filter(filled_width, rows), limit))


def find_dialect(sample: str, options: Options, promised: str) -> Dialect:
    """The delimiter that makes the best table. The file's name may have `promised` one."""

    def merit(dialect: Dialect) -> tuple[Any, ...]:
        """Known column names count most, then even rows, then a column of classes."""
        rows, mark = dialect.rows(sample, JUDGED_ROWS), dialect.delimiter
        header = named_header(rows, options)
        is_named = header is not None and (len(rows[header]) > 1 or mark == promised)
        width, evenness = shape_of(rows[header or 0 :])
        has_classes = _has_classes(rows)
        is_punctuation = not dialect.spaced and 2 * sample.count(f"{mark} ") > sample.count(mark)
        if mark != promised and (width == 1 or (is_punctuation and not (has_classes or is_named))):
            evenness = 0
        is_table, evenness = width > 1 and evenness > 0.5, round(evenness, 1)
        return is_named and is_table, is_named, is_table, evenness, has_classes, not is_punctuation

    marks = options.delimiter or dict.fromkeys(promised + _DELIMITERS)
    present = [mark for mark in marks if mark in sample or mark == promised] or list(marks)[:1]
    merits = {}
    for dialect in (find_quoting(sample, mark, options) for mark in present):
        merits[dialect] = merit(dialect)
        if merits[dialect][:4] == (True, True, True, 1):  # No other could be much better.
            break
    return max(merits, key=merits.__getitem__)


def check_unambiguous(dialect: Dialect, sample: str, options: Options) -> None:
    """Refuse a sample that two usual writers could have made, of different texts."""
    if not dialect.quote or dialect.quote not in sample:
        return
    is_usual = dialect.delimiter != "\t" and dialect.quote == (options.quote_char or '"')
    if not is_usual and options.quotes is None:
        rows, raw = dialect.rows(sample), dialect._replace(quote=None).rows(sample)
        if len(rows) < len(raw) and shape_of(raw) == (max(shape_of(rows)[0], 2), 1):
            raise CorpusError(
                "a pair of quotation marks spans what could be several rows. Pass --quotes if they "
                "enclose a cell, or --no-quotes if they are text (quotes=True or False in Python)."
            )
    # A writer that escapes with backslashes quotes every text, and never leaves one single.
    are_paired = "\\" in sample and "\\" not in sample.replace("\\\\", "")
    if are_paired and options.escape_char is None and not dialect.escape:
        rows = dialect.rows(sample)
        is_doubled = any(dialect.quote in cell for row in rows for cell in row)
        if sample.count(dialect.quote) >= 2 * len(rows) and not is_doubled:
            raise CorpusError(
                "all backslashes come in pairs, and a pair could stand for one. Pass "
                f"{flag('escape_char')}: a backslash if it does, or '' if both are text."
            )


def _has_classes(rows: list[list[str]]) -> bool:
    width = shape_of(rows)[0]
    columns = (filled_cells(rows, i) for i in range(min(width, JUDGED_ROWS)))
    return width > 1 and any(repeats(c) and not all(map(is_sentence, c)) for c in columns)


def shape_of(rows: list[list[str]]) -> tuple[int, float]:
    """The usual number of cells, and the share of the rows that have it."""
    width = max(statistics.multimode(map(len, rows)), default=1)
    return width, sum(len(row) == width for row in rows) / max(len(rows), 1)


def find_quoting(sample: str, delimiter: str, options: Options) -> Dialect:
    """RFC 4180, or for tabs no quoting, unless the sample shows that a writer did otherwise."""
    first_line = re.split("[\r\n]", sample.lstrip(), maxsplit=1)[0]
    spaced = first_line.count(delimiter) == first_line.count(f"{delimiter} ") > 0
    usual = Dialect(delimiter, options.quote_char or '"', options.escape_char or None, spaced)
    if options.quotes is False:
        return usual._replace(quote=None)
    is_open = options.quotes is None and options.quote_char is None
    # The first wins a tie. Other marks are tried only if the sample has them where they would be.
    rivals = [usual._replace(quote=None)] * (is_open and delimiter == "\t") + [usual]
    is_escaped = f"\\{usual.quote}" in sample or f"\\{delimiter}" in sample
    if is_escaped and options.escape_char is None:
        rivals.append(usual._replace(escape="\\"))
    if not options.quote_char and re.search(_opening("'", delimiter, spaced), sample):
        rivals += [dialect._replace(quote="'") for dialect in rivals if dialect.quote]
        rivals += [usual._replace(quote="'", escape="\\")] * ("\\'" in sample)

    signs = {dialect: _quoting_signs(sample, dialect) for dialect in rivals if len(rivals) > 1}
    rivals = [rival for rival in rivals if rival in (rivals[0], usual) or signs[rival][0]]

    def merit(dialect: Dialect) -> tuple[float, bool, bool]:
        is_tidy, is_shown = signs[dialect]
        return shape_of(dialect.rows(sample))[1], is_shown and is_tidy, is_shown

    return max(rivals, key=merit) if len(rivals) > 1 else usual


def _opening(quote: str, delimiter: str, spaced: bool) -> str:
    """A pattern for a quote that starts a cell. To look back from it is much the quickest way."""
    q, d = re.escape(quote), re.escape(delimiter)
    return f"{q}(?:(?<![^{d}\r\n]{q})" + f"|(?<={d} {q})" * spaced + ")"


def _quoting_signs(sample: str, dialect: Dialect) -> tuple[bool, bool]:
    """Whether quotes stand only where a writer puts them, and whether a writer had cause to."""
    if not dialect.quote:
        return True, False
    q, d = re.escape(dialect.quote), re.escape(dialect.delimiter)
    if dialect.escape:
        sample = re.sub(f"(?s){re.escape(dialect.escape)}[{q}{d}\\\\\r\n]", "\1", sample)
    cell = _opening(dialect.quote, dialect.delimiter, dialect.spaced) + f"((?:[^{q}]++|{q}{q})*+)"
    is_cut = len(sample) > SAMPLE_BYTES // 8
    rest = re.split(cell + f"(?:{q}(?![^{d}\r\n])" + r"|\Z" * is_cut + ")", sample)
    quoted, is_tidy = rest[1::2], dialect.quote not in "".join(rest[::2])
    needs = re.compile(f"[{q}{d}\r\n]" + "|^$" * (dialect.quote == '"'))
    is_shown = any(map(needs.search, quoted)) or len(quoted) >= max(sample.count("\n") - 1, 2)
    return is_tidy, is_shown or dialect.escape is not None


def holds_a_table(sample: str, dialect: Dialect, options: Options) -> bool:
    """Whether a file whose name says nothing has columns, and not just commas in its sentences."""
    rows = dialect.rows(sample, JUDGED_ROWS)
    header = named_header(rows, options)
    if header is not None and len(rows[header]) > 1:
        return True
    if dialect.delimiter != "\t" and options.label is False:
        return False
    if sum(sum(map(bool, row)) > 1 for row in rows) <= len(rows) / 2:
        return False
    return dialect.delimiter == "\t" or _has_classes(rows)
