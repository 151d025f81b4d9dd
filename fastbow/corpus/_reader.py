"""`read_corpus` and `read_batches`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from fastbow._support.atomic import StrPath
from fastbow._support.progress import bar
from fastbow.corpus._assembly import parts_of
from fastbow.corpus._label_checks import checked
from fastbow.corpus._read_options import Options, blaming, note
from fastbow.corpus._result import Corpus, counted, joined, sliced
from fastbow.errors import CorpusError

_BATCH_BYTES = 1 << 23


def read_corpus(
    path: StrPath | Sequence[StrPath],
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | Literal[False] | None = None,
    **options: Any,
) -> Corpus:
    """Read a file, a folder, standard input ("-"), or a list of those.

    Whatever is not given is worked out from the data. Where that could go two ways,
    `CorpusError` names the argument to pass.

    Args:
        text: The text's column, by name in any letter case or by number from "1". A dot reaches
            into a record. Several columns are joined with line breaks.
        label: The label's column, or False to read none. Several columns are several labels.
        split, group, time: Further columns. `split=False` ignores the data's own split.
        keep: Columns to return in `fields`, or True for all.
        raw_json: With `keep=True`, return JSON records as written, in `json_lines`.
        saved_columns: An earlier `reading.columns`. Data that has columns must have these.
        label_separator: Cuts a cell into several labels; "" keeps every cell whole.
        label_file: A file of labels: one a line, or a table of ids or file names and labels.
        label_from_name: Take each file's class from its name.
        similar_labels: "merge" or "keep" labels such as Spam and spam.
        format: "csv" (any delimiter), "json" (or JSON Lines), "parquet", "arrow", "excel",
            "fasttext", "label-first", "label-last", "lines" or "documents".
        encoding, delimiter, quote_char, escape_char: Of a text file. `escape_char=""` is none.
        quotes: Whether quotation marks enclose cells, or are plain text.
        header: The header's row number, or 0 (False) if there is none.
        sheet: A workbook's sheet.
        keep_empty: Keep empty lines and rows of empty cells, as empty texts.
        on_bad_line: A function that is given the bytes of each malformed line, which is then
            left out and counted.
    """
    return read_all(path, Options(text=text, label=label, **options))


def read_all(path: Any, options: Options, keep_texts: Callable[[Any], Any] | None = None) -> Corpus:
    """`read_corpus`. If `keep_texts` takes the texts as they come, the corpus has none."""
    parts, empty = [], []
    with bar("Reading", unit=" texts", unit_scale=True) as progress:
        for part in parts_of(path, options):
            empty.append(part.row_array.filter(pc.equal(pc.binary_length(part.text_array), 0)))
            if keep_texts:
                keep_texts(part.text_array)
                part = replace(part, text_array=pa.chunked_array([pa.nulls(len(part))]))
            parts.append(part)
            progress.update(len(part))
    with blaming(path):
        if not parts:
            raise CorpusError("there are no rows.")
        corpus = checked(joined(parts), options)
    if count := sum(map(len, empty)):
        note(f"Empty texts: {count:,}. The first is in row {next(filter(len, empty))[0]}.")
    return corpus


def read_batches(
    path: StrPath | Sequence[StrPath], *, batch_size: int = 10_000, **options: Any
) -> Iterator[Corpus]:
    """Read in bounded memory: at most `batch_size` documents, or about 8 MB, at a time.

    The options are those of `read_corpus`. The checks that need all the labels are left out, and
    labels that can be several, such as fastText's, are always lists.
    """
    waiting, rows, size = list[Corpus](), 0, 0
    for part in parts_of(path, Options(batch_size=batch_size, **options)):
        waiting.append(part)
        rows, size = rows + len(part), size + part.text_array.nbytes
        # Kept fields can change their types from one part to the next, so those are not joined.
        if options.get("keep") or rows >= batch_size or size >= _BATCH_BYTES:
            whole, starts = joined(waiting), range(0, rows, batch_size)
            batches = [sliced(whole, slice(start, start + batch_size)) for start in starts]
            is_unfilled = len(batches[-1]) < batch_size < rows and not options.get("keep")
            waiting = [batches.pop()] if is_unfilled else []
            rows, size = sum(map(len, waiting)), sum(p.text_array.nbytes for p in waiting)
            yield from map(counted, batches)
    if waiting:
        yield counted(joined(waiting))
