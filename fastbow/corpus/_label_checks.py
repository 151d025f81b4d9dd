"""Checks of a result before it is trusted: each mends it, or refuses and names the option."""

import ast
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from fastbow.corpus._cells import Tags, clean
from fastbow.corpus._read_options import Options, flag, listed, note, shown
from fastbow.corpus._result import Corpus, class_counts, names_in
from fastbow.corpus._roles import USUAL_NAMES, VERDICTS, plain_name
from fastbow.errors import CorpusError

_STRAY_ENDING = re.compile(r"(?<=\d)\.0+$|(?<=\w)\.$")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)|\{.*\}", re.DOTALL)
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d+(?![^\s,])|[^\s,][^,]*""")
_SEPARATORS = ",;|\n/ "
_FEW_TAGS = 20
_WITHHELD = {"-1", "-1.0", "?"}
_TAG = re.compile(
    r"(?i:pos|neg|positive|negative|neutral|spam|ham)|[-+]?\d+|[A-Z]{2,}|.*\w[:_]\w.*|.+:|[\[<#@].+"
)
_MARKUP = {
    r"(?im)^@relation\b[\s\S]*^@attribute\b": "an ARFF file. Save the rows below @data as CSV",
    r"\A\s*<\?xml\b": "XML. Save its records as CSV or JSON Lines",
}


def check_lines(sample: str, options: Options) -> None:
    """Refuse to take for plain lines what plainly has more to it."""
    for pattern, advice in _MARKUP.items():
        if re.search(pattern, sample):
            raise CorpusError(f"this is {advice}, or to read each line, pass --format lines.")
    lines = [line.replace(".@", ". @").split() for line in sample.splitlines() if line.strip()]
    if options.label is False or options.label_file or options.label_from_name or not lines:
        return
    for end, inner, place in ((0, 1, "first"), (-1, -2, "last")):
        tags = {line[end] for line in lines}
        if not 1 < len(tags) <= len(lines) / 3 or min(map(len, lines)) < 2:
            continue
        # Questions start with a few words too. A tag is no word, or has no tie to its neighbour.
        neighbours = [line[inner] for line in lines]
        is_outside = sum(w[-1] in ".!?" if end else w[0].isupper() for w in neighbours) > 0.8 * len(
            lines
        )
        is_loose = len(set(neighbours)) > min(len(lines) / 2, 5 * len(tags))
        is_apart = len(tags) <= _FEW_TAGS and not any(tags & set(line[1:-1]) for line in lines)
        are_names = all(map(str.islower, tags)) and (is_outside or (is_loose and is_apart))
        if are_names or (end and is_outside) or all(map(_TAG.fullmatch, tags)):
            raise CorpusError(
                f"the {place} word of every line is one of {shown(sorted(tags))}. Pass "
                f"{flag('format')}: label-{place} if those are labels, or lines if they are text."
            )


def checked(corpus: Corpus, counts: Any, options: Options) -> Corpus:
    """The corpus with its labels as they were meant."""
    labels = corpus.labels
    if labels is None:
        return corpus
    if list in (kinds := set(map(type, labels))) or Tags in kinds:
        given = [label for label in labels if label is not None]
        is_single = all(type(label) is Tags and len(label) == 1 for label in given)
        if is_single and len(listed(options.label)) < 2:
            labels = [label and label[0] for label in labels]
        elif (
            counts.keys() <= {0, 1}
            and len(sizes := set(map(len, map(names_in, given)))) == 1
            and min(sizes) > 2
        ):
            # Three labels cannot be chosen from two: these are a 0 or a 1 for each label.
            labels = [label and [i for i, one in enumerate(label) if one] for label in labels]
        else:
            labels = [None if label is None else list(names_in(label)) for label in labels]
    elif options.label_separator is None:
        if lists := _spelled_lists(counts):
            labels = [None if label is None else list(lists[label]) for label in labels]
            counts = class_counts(labels)
        else:
            _check_combinations(counts)
        if corpus.reading.columns.get("label") == ["answer"] and counts.keys() <= VERDICTS:
            labels = [None if label == "ignore" else label for label in labels]
    corpus = replace(corpus, labels=labels)
    corpus = _without_withheld(_without_headers(corpus, counts), counts)
    return corpus if options.similar_labels == "keep" else _respelled(corpus, counts, options)


def _spelled_lists(classes: Collection[Any]) -> dict[str, list[Any]] | None:
    """Cells such as ['a', 'b'], as data frames and databases write lists. [bug] is a name."""
    if not all(isinstance(name, str) and _BRACKETED.fullmatch(name) for name in classes):
        return None
    items = {name: _ITEM.findall(name[1:-1]) for name in classes}
    is_quoted = all(item[0] in "'\"" for found in items.values() for item in found)
    if not is_quoted and len(set(map(len, items.values()))) == 1:
        return None  # or ranges, such as [0, 5]

    def value(item: str) -> Any:
        try:
            return ast.literal_eval(item) if item[0] in "'\"" else item
        except (SyntaxError, ValueError):
            return item

    return {name: clean(list(map(value, found))) for name, found in items.items()}


def _check_combinations(classes: Collection[Any]) -> None:
    """A class is a combination if its parts also stand alone, or change places."""
    names = set(map(str, classes))
    for mark in _SEPARATORS:
        cut = {n: [part.strip() for part in n.split(mark)] for n in sorted(names) if mark in n}
        places = defaultdict(set)
        for parts in cut.values() if mark != " " else ():
            for place, part in enumerate(parts):
                places[part].add(place)
        found = [
            name
            for name, parts in cut.items()
            if all(part in names or len(places[part]) > 1 for part in parts)
        ]
        if len(found) > (mark in "/ ") and len(found) >= len(cut) / (2 if mark in "/ " else 4):
            raise CorpusError(
                f"the label {shown(found[:1])} looks like several labels. To cut such cells, pass "
                f"{flag('label_separator')} with {mark!r}; to keep each as one class, with ''."
            )


def _without_headers(corpus: Corpus, counts: Any) -> Corpus:
    """Sorting or shuffling a file's lines leaves its header among the rows."""
    names = [name for name in counts if plain_name(name) in USUAL_NAMES["label"]]
    if not names or corpus.labels is None:
        return corpus
    headers = {
        i
        for i, label in enumerate(corpus.labels)
        if label in names and plain_name(corpus.text_array[i].as_py()) in USUAL_NAMES["text"]
    }
    if len(headers) < sum(counts[name] for name in names):
        return corpus
    note(f"Passed over row {corpus.rows[min(headers)]}, which is a header.")
    return corpus.take([i for i in range(len(corpus)) if i not in headers])


def _without_withheld(corpus: Corpus, counts: Any) -> Corpus:
    """A label such as -1 is none where whole splits have it, and no other row does."""
    marks = [name for name in counts if str(name) in _WITHHELD]
    if len(marks) != 1 or not corpus.splits or not corpus.labels or len(counts) < 3:
        return corpus
    pairs = list(zip(corpus.splits, corpus.labels, strict=True))
    hidden = {split for split, label in pairs if label == marks[0]}
    if "train" in hidden or any(split in hidden and label != marks[0] for split, label in pairs):
        return corpus
    note(f"Every label of the {shown(hidden)} part is {marks[0]}: took them for withheld.")
    return replace(corpus, labels=[None if split in hidden else label for split, label in pairs])


def _respelled(corpus: Corpus, counts: Any, options: Options) -> Corpus:
    """Refuse or merge labels such as Spam and spam, or 1 and 1.0."""
    commonest: dict[str, Any] = {}
    usual = {name: commonest.setdefault(_gist(name), name) for name, _ in counts.most_common()}
    odd = {name for name in usual if usual[name] != name}
    labels = corpus.labels or []
    found = ((i, n) for i, label in enumerate(labels) for n in names_in(label) if n in odd)
    if not odd or not (first := next(found, None)):
        return corpus
    if options.similar_labels is None:
        index, name = first
        raise CorpusError(
            f"the label {shown([name])} (row {corpus.rows[index]}) looks like another spelling of "
            f"{shown([usual[name]])}. Pass {flag('similar_labels')}: merge to make them one "
            "class, or keep for two."
        )
    merged = [list(map(usual.get, x)) if isinstance(x, list) else usual.get(x) for x in labels]
    return replace(corpus, labels=merged)


def _gist(name: object) -> str:
    return _STRAY_ENDING.sub("", unicodedata.normalize("NFKC", str(name)).casefold())
