"""What the "unicode" and "sklearn" rules do to each character.

The rules are written here, in Python. Kernels apply them from a table that is filled as
characters are met. A document that the table cannot settle is folded here as a whole instead.
"""

import functools
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastbow._tokenize import unicode_facts
from fastbow._tokenize.patterns import FOREIGN, WordPattern
from fastbow._tokenize.unicode_facts import is_in
from fastbow.kernels import rewrite as kinds

_SURROGATES = slice(0xD800, 0xE000)
_ASCII = "".join(map(chr, range(128)))
_TAGS = range(0xE0020, 0xE0080)
_MOST_WRITTEN = 6
_nfc = functools.partial(unicodedata.normalize, "NFC")


class _Entry(NamedTuple):
    """See `kernels.rewrite`."""

    kind: int
    written: str = ""
    weight: int = 0
    limit: int = kinds.NO_LIMIT

    def packed(self) -> int:
        spelling = self.written.encode("utf-8", "surrogateescape")
        limit = self.limit << kinds.LIMIT_SHIFT if self.kind == kinds.MARK else 0
        header = self.kind << kinds.KIND_SHIFT | len(spelling) << kinds.SIZE_SHIFT
        return (
            header | self.weight << kinds.WEIGHT_SHIFT | limit | int.from_bytes(spelling, "little")
        )


_CONTEXTUAL = _Entry(kinds.CONTEXTUAL)


class Rule(ABC):
    def __init__(self, lowercase: bool, strip_accents: bool | str) -> None:
        self._lowercase, self._strip_accents = lowercase, strip_accents
        as_given, folded = np.zeros((2, kinds.TABLE_SIZE), np.int64)
        as_given[_SURROGATES] = as_given[-1] = _CONTEXTUAL.packed()
        self.tables = kinds.Characters(as_given, folded, np.zeros(kinds.TABLE_SIZE, np.uint8))

    @abstractmethod
    def fold(self, text: str) -> str:
        """Normalize case, accents and spelling."""

    @abstractmethod
    def _classify(self, character: str) -> _Entry:
        """The entry of a folded character."""

    @abstractmethod
    def _fold_alone(self, character: str) -> _Entry:
        """The entry of a character as given: contextual, if a text could fold it otherwise."""

    def learn(self, characters: Iterable[str], *, folded: bool) -> None:
        """Fill in table entries. Threads may race here: they write equal values."""
        table = self.tables.folded if folded else self.tables.as_given
        for character in (*_ASCII, *characters):  # a sigma may look at ASCII in another block
            if not table[code := ord(character)]:
                self.tables.casing[code] = _casing(character)
                table[code] = (self._classify if folded else self._as_given)(character).packed()

    def _as_given(self, character: str) -> _Entry:
        entry = self._fold_alone(character)
        if character != "Σ" or self.fold("aΣ") == self.fold("a") + self.fold("Σ"):
            return entry
        are_letters = entry.written == "σ" and self._classify("ς").written == "ς"
        return entry._replace(kind=kinds.SIGMA) if are_letters else _CONTEXTUAL


def _casing(character: str) -> int:
    """How `str.lower` takes it when it looks around a capital sigma."""
    if f"{character}Σ".lower().endswith("ς"):
        return kinds.CASED
    return kinds.CASE_IGNORABLE if f"a{character}Σ".lower().endswith("ς") else kinds.UNCASED


@functools.cache
class UnicodeRule(Rule):
    def __init__(
        self, lowercase: bool, strip_accents: bool, punctuation: bool, split: bool, sequences: bool
    ) -> None:
        super().__init__(lowercase, strip_accents)
        self._punctuation, self._split, self._sequences = punctuation, split, sequences

    def fold(self, text: str) -> str:
        text = self._lower(_nfc(text))
        if self._strip_accents:
            text = unicode_facts.pattern_of("accent").sub("", unicodedata.normalize("NFD", text))
        return _nfc(text)

    def _lower(self, text: str) -> str:
        # Python lowers İ to i plus a dot, which would part "İstanbul" from "istanbul".
        return text.replace("İ", "i").lower() if self._lowercase else text

    def _fold_alone(self, character: str) -> _Entry:
        """Unicode's quick check, which must hold for each form that folding passes through."""
        form = self.fold(character)
        forms = {character, _nfc(character), self._lower(_nfc(character)), form} - {""}
        weight, limits = max(map(_weight, forms)), set(map(_limit, forms))
        entry, limit = self._spell(form), min(limits)
        # A dropped starter would bring its neighbours together.
        is_safe = len(limits) == 1 and (form or unicodedata.combining(character))
        if not is_safe or (limit != kinds.NO_LIMIT and entry.kind != kinds.MARK):
            return _CONTEXTUAL
        room = min(_MOST_WRITTEN, kinds.MAX_GROWTH * len(character.encode()))
        fits = len(entry.written.encode()) <= room
        return entry._replace(weight=weight, limit=limit) if fits else _CONTEXTUAL

    def _spell(self, form: str) -> _Entry:
        """Some letters, such as Hindi's क़, fold to a letter and marks."""
        first, *rest = list(map(self._classify, form)) or [_Entry(kinds.MARK)]
        if rest and (first.kind != kinds.PLAIN or any(each.kind != kinds.MARK for each in rest)):
            return _CONTEXTUAL
        return first._replace(written="".join(each.written for each in (first, *rest)))

    def _classify(self, character: str) -> _Entry:
        if character.isascii() or not self._split:
            return _Entry(kinds.MARK if is_in("mark", character) else kinds.PLAIN, character)
        if character in "’ʼ":
            return _Entry(kinds.PLAIN, "'")
        if character == "\N{ZERO WIDTH JOINER}":
            return _Entry(kinds.JOINER)
        if self._sequences and character == "\N{COMBINING ENCLOSING KEYCAP}":
            return _Entry(kinds.KEYCAP, character)
        if self._sequences and ord(character) in _TAGS:
            return _Entry(kinds.TAG, character)
        if is_in("invisible", character):
            return _Entry(kinds.MARK)
        if is_in("mark", character):
            return _Entry(kinds.MARK, character)
        spaced = f" {character} "
        if is_in("flag_half", character):
            return _Entry(kinds.FLAG_HALF, spaced)
        if is_in("emoji", character):
            return _Entry(kinds.EMOJI, spaced)
        if is_in("letter", character):
            alone = is_in("unspaced", character)
            return _Entry(kinds.ALONE, spaced) if alone else _Entry(kinds.PLAIN, character)
        if self._punctuation and is_in("punctuation", character):
            return _Entry(kinds.ALONE, spaced)
        return _Entry(kinds.PLAIN, " ")


def _weight(form: str) -> int:
    """The combining class that it ends with; for a starter, whether a mark might join it."""
    is_open = len(form) > 1 or form.isascii() or unicode_facts.may_compose_with_next(form)
    return unicodedata.combining(form[-1]) or is_open * kinds.MAY_COMPOSE


def _limit(form: str) -> int:
    if unicode_facts.may_compose_with_previous(form[0]):
        return 0
    return unicodedata.combining(form[0]) or kinds.NO_LIMIT


class SklearnRule(Rule):
    """With no `pattern`, nothing is a separator; with `collapse`, runs of whitespace shrink."""

    def __init__(
        self,
        lowercase: bool,
        strip_accents: bool | str,
        pattern: WordPattern | None,
        collapse: bool,
    ) -> None:
        super().__init__(lowercase, strip_accents)
        self._pattern, self._collapse = pattern, collapse

    def fold(self, text: str) -> str:
        if self._lowercase:
            text = text.lower()
        if self._strip_accents == "ascii":
            text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        elif self._strip_accents:
            decomposed = unicodedata.normalize("NFKD", text)
            text = "".join(part for part in decomposed if not unicodedata.combining(part))
        return re.sub(r"\s\s+", " ", text) if self._collapse else text

    def _fold_alone(self, character: str) -> _Entry:
        form = self.fold(character)
        # Kernels collapse only ASCII whitespace.
        wide_space = any(each.isspace() and not each.isascii() for each in character + form)
        if len(form) > 1 or (self._collapse and wide_space):
            return _CONTEXTUAL
        return self._classify(form)

    def _classify(self, character: str) -> _Entry:
        pattern = self._pattern
        if character.isascii() or pattern is None or pattern.is_letter(character):
            return _Entry(kinds.PLAIN, character)
        spoils_its_word = pattern.foreign_ranges and re.match(r"\w", character)
        return _Entry(kinds.PLAIN, FOREIGN if spoils_its_word else " ")
