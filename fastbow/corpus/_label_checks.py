"""Checks of the labels as a whole: each mends them, or refuses and names the option."""

import ast
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from fastbow.corpus._cells import Tags, are_flags, clean, truth
from fastbow.corpus._read_options import Options, flag, listed, note, shown
from fastbow.corpus._result import Corpus, class_counts, counted, names_in
from fastbow.corpus._roles import USUAL_NAMES, VERDICTS, plain_name
from fastbow.errors import CorpusError

_STRAY_ENDING = re.compile(r"(?<=\d)\.0+$|(?<=\w)\.$")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)|\{.*\}", re.DOTALL)
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d+(?![^\s,])|[^\s,][^,]*""")
_PAIR = re.compile(r"""['"]([^'"]+)['"]: *([^\s,}]+)""")
_SEPARATOR = re.compile(r"[,;|\n/ ]|(?<=[\w ])[+&#:]+(?=[\w ])")
_WITHHELD = {"-1", "-1.0", "?"}

type Labels = list[Any]
type Counts = Counter[Any]


def checked(corpus: Corpus, options: Options) -> Corpus:
    """The corpus with its labels as they were meant, and counted in its `reading`."""
    try:
        counts, has_lists = Counter(corpus.labels), False
        del counts[None]
    except TypeError:
        counts, has_lists = class_counts(corpus.labels), True
    if headers := _header_rows(corpus, counts):
        corpus = corpus.take([i for i in range(len(corpus)) if i not in headers])
        counts = class_counts(corpus.labels)
    for check in (_as_sets if has_lists else _unspelled, _without_withheld, _respelled):
        if corpus.labels and (mended := check(corpus, corpus.labels, counts, options)):
            corpus, counts = replace(corpus, labels=mended), class_counts(mended)
    return counted(corpus, counts)


def _header_rows(corpus: Corpus, counts: Counts) -> set[int]:
    """Sorting, shuffling or joining the lines of files leaves a header among the rows."""
    texts, labels = (
        {*USUAL_NAMES[role], *map(plain_name, corpus.reading.columns.get(role, ()))}
        for role in ("text", "label")
    )
    names = [name for name in counts if plain_name(name) in labels or plain_name(name) in texts]
    rows = {i: x for i, x in enumerate(corpus.labels or ()) if x in names} if names else {}
    if not all(plain_name(corpus.text_array[i].as_py()) in texts | labels for i in rows):
        return set()  # These are classes, such as "question".
    for i, label in rows.items():
        if plain_name(label) in texts:
            raise CorpusError(
                f"row {corpus.rows[i]} is a header with the columns in another order. Save the "
                "rows from there on as a file of their own."
            )
        note(f"Passed over row {corpus.rows[i]}, which is a header.")
    return set(rows)


def _unspelled(corpus: Corpus, labels: Labels, counts: Counts, options: Options) -> Labels | None:
    """Cells such as ['a', 'b'], as data frames and databases write lists. [bug] is a name."""
    if options.label_separator is not None:
        return None
    if all(isinstance(name, str) and _BRACKETED.fullmatch(name) for name in counts):
        items = {name: _ITEM.findall(name[1:-1]) for name in counts}
        is_quoted = all(item[0] in "'\"" for found in items.values() for item in found)
        sizes = set(map(len, items.values()))
        if is_quoted or len(sizes) > 1 or min(sizes) > 2:  # and not ranges, such as [0, 5]
            lists = {name: _spelled(name, found) for name, found in items.items()}
            return _as_sets(corpus, list(map(lists.get, labels)), counts, options)
    _check_combinations(set(map(str, counts)))
    return None


def _spelled(cell: str, items: list[str]) -> Any:
    def value(item: str) -> Any:
        try:
            return ast.literal_eval(item) if item[0] in "'\"" else item
        except (SyntaxError, ValueError):
            return item

    record = dict(_PAIR.findall(cell))
    return clean(record if record and are_flags(record.values()) else list(map(value, items)))


def _check_combinations(names: Collection[str]) -> None:
    """A class is a combination if its parts also stand alone, or change places."""
    for mark in sorted(set(_SEPARATOR.findall("\0".join(names))), reverse=True):
        cut = {n: [part.strip() for part in n.split(mark)] for n in sorted(names) if mark in n}
        places = defaultdict(set)
        for parts in cut.values() if mark != " " else ():
            for place, part in enumerate(parts):
                places[part].add(place)
        found = [n for n in cut if all(part in names or len(places[part]) > 1 for part in cut[n])]
        is_rare_in_names = mark in ",;|\n"
        if len(found) >= (len(cut) / 4 if is_rare_in_names else max(len(cut) / 2, 2)):
            raise CorpusError(
                f"the label {shown(found[:1])} looks like several labels. To cut such cells, pass "
                f"{flag('label_separator')} with {mark!r}; to keep each as one class, with ''."
            )


def _as_sets(corpus: Corpus, labels: Labels, counts: Counts, options: Options) -> Labels:
    """If any row has a list, all have, unless every row has just one tag."""
    sizes = {len(names_in(label)) for label in labels if label is not None}
    are_tags = all(type(label) is Tags for label in labels if label is not None)
    if are_tags and sizes == {1} and len(listed(options.label)) < 2:
        return [label and label[0] for label in labels]
    if len(sizes) == 1 and min(sizes) > 2 and are_flags(class_counts(labels)):
        # Three labels cannot be chosen from two: these are a 0 or a 1 for each label.
        return [label and [i for i, one in enumerate(label) if truth(one)] for label in labels]
    return [None if label is None else list(names_in(label)) for label in labels]


def _without_withheld(corpus: Corpus, labels: Labels, counts: Counts, _: Options) -> Labels | None:
    """A label such as -1 is none where whole splits have it, and no other row does."""
    if corpus.reading.columns.get("label") == ["answer"] and counts.keys() <= VERDICTS:
        return [None if label == "ignore" else label for label in labels]
    marks = [name for name in counts if str(name) in _WITHHELD]
    if len(marks) != 1 or not corpus.splits or len(counts) < 3:
        return None
    pairs = list(zip(corpus.splits, labels, strict=True))
    hidden = {split for split, label in pairs if label == marks[0]}
    if "train" in hidden or any(split in hidden and label != marks[0] for split, label in pairs):
        return None
    note(f"Every label of the {shown(hidden)} part is {marks[0]}: took them for withheld.")
    return [None if split in hidden else label for split, label in pairs]


def _respelled(corpus: Corpus, labels: Labels, counts: Counts, options: Options) -> Labels | None:
    """Refuse or merge labels such as Spam and spam, or 1 and 1.0."""
    commonest: dict[str, Any] = {}
    usual = {name: commonest.setdefault(_gist(name), name) for name, _ in counts.most_common()}
    if len(commonest) == len(usual) or options.similar_labels == "keep":
        return None
    if options.similar_labels == "merge":
        return [list(map(usual.get, x)) if isinstance(x, list) else usual.get(x) for x in labels]
    i, name = next((i, n) for i, x in enumerate(labels) for n in names_in(x) if usual.get(n) != n)
    raise CorpusError(
        f"the label {shown([name])} (row {corpus.rows[i]}) looks like another spelling of "
        f"{shown([usual[name]])}. Pass {flag('similar_labels')}: merge to make them one "
        "class, or keep for two."
    )


def _gist(name: object) -> str:
    return _STRAY_ENDING.sub("", unicodedata.normalize("NFKC", str(name)).casefold())
