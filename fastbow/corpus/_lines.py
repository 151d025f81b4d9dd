"""Files of a text a line, which may carry its label as a tag."""

import re
from collections.abc import Iterator

from fastbow.corpus._cells import Block, Column, Roles, Table, Tags
from fastbow.corpus._read_options import Options, flag, shown
from fastbow.corpus._streams import numbered_lines
from fastbow.errors import CorpusError

_TAGS = {
    "fasttext": re.compile(r"__label__(\S+)[ \t]*"),
    "label-first": re.compile(r"^(\S+?)(?:\s+|[:#|]{2,}\s*|$)"),
    "label-last": re.compile(r"[\s@#]([^\s@#]+)$"),
}
_NO_WORD = re.compile(
    r"(?i:pos|neg|positive|negative|neutral|spam|ham)|[-+]?\d+|[A-Z]{2,}|.*\w[:_]\w.*|.+:|[\[<#@].+"
)
_FEW_TAGS = 20


def lines_table(pieces: Iterator[bytes], format: str, options: Options) -> Table:
    tag = _TAGS.get(format)

    def blocks(_: Roles) -> Iterator[Block]:
        for numbers, lines, _data in numbered_lines(pieces, options, options.keep_empty):
            if tag is None:
                yield Block(numbers, {"text": lines})
                continue
            cut = [tag.split(line) for line in lines.to_pylist()]
            texts = ["".join(parts[::2]).strip() for parts in cut]
            yield Block(numbers, {"text": texts, "label": [Tags(p[1::2]) or None for p in cut]})

    return Table([Column(key, key) for key in ["text", "label"][: 1 + bool(tag)]], blocks, "none")


def check_untagged(sample: str) -> None:
    """Refuse to take for plain texts lines that all start or end in one of a few tags."""
    lines = [line for line in map(str.strip, sample.splitlines()) if line]
    for place, end in (("first", 0), ("last", -1)):
        cut = [_TAGS[f"label-{place}"].split(line) for line in lines]
        texts = ["".join(parts[::2]).rstrip("#").split() for parts in cut]
        tags = {"".join(parts[1::2]) for parts in cut}
        if not 1 < len(tags) <= len(lines) / 3 or "" in tags or not all(texts):
            continue
        # Questions start with a few words too. A tag is no word, or has no tie to its neighbour.
        neighbours = [words[end] for words in texts]
        bounds = sum(word[-1] in ".!?" if end else word[0].isupper() for word in neighbours)
        is_outside = bounds > 0.8 * len(lines)
        is_loose = len(set(neighbours)) > min(len(lines) / 2, 5 * len(tags))
        is_apart = len(tags) <= _FEW_TAGS and (end or all(map(tags.isdisjoint, texts)))
        are_names = all(map(str.islower, tags)) and (is_outside or (is_loose and is_apart))
        if are_names or (end and is_outside) or all(map(_NO_WORD.fullmatch, tags)):
            raise CorpusError(
                f"the {place} word of every line is one of {shown(sorted(tags))}. Pass "
                f"{flag('format')}: label-{place} if those are labels, or lines if they are text."
            )
