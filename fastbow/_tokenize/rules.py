"""What the "unicode" and "sklearn" rules do to each character.

The rules are written here, in Python. Kernels apply them from a table that is filled as
characters are met. A document with a character whose form depends on its neighbours is folded
here as a whole instead.
"""

import functools
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from fastbow._tokenize.patterns import WordPattern
from fastbow.kernels import standardize as kinds

_SURROGATES = slice(0xD800, 0xE000)
_CAPITAL_SIGMA = "Σ"  # lowers to ς at the end of a word


class Rule(ABC):
    def __init__(self, lowercase: bool, strip_accents: bool | str) -> None:
        self._lowercase, self._strip_accents = lowercase, strip_accents
        self.tables = np.zeros((2, kinds.TABLE_SIZE), np.int64)
        self.tables[0, _SURROGATES] = self.tables[0, -1] = kinds.CONTEXTUAL << kinds.KIND_SHIFT

    @abstractmethod
    def fold(self, text: str) -> str:
        """Normalize case, accents and spelling."""

    @abstractmethod
    def _is_contextual(self, character: str) -> bool:
        """Whether folding it alone can differ from folding it in a text."""

    @abstractmethod
    def _classify(self, character: str) -> tuple[int, str]:
        """The kind of a folded character, and what to write for it."""

    def learn(self, characters: Iterable[str], *, folded: bool) -> None:
        """Fill in table entries. Threads may race here: they write equal values."""
        table = self.tables[int(folded)]
        for character in characters:
            if table[ord(character)]:
                continue
            form = character if folded else self.fold(character)
            if not folded and (len(form) > 1 or any(map(self._is_contextual, character + form))):
                kind, written = kinds.CONTEXTUAL, ""
            else:
                kind, written = self._classify(form) if form else (kinds.PLAIN, "")
            spelling = written.encode()
            header = kind << kinds.KIND_SHIFT | len(spelling) << kinds.SIZE_SHIFT
            table[ord(character)] = header | int.from_bytes(spelling, "little")


class _UnicodeClasses:
    def __init__(self) -> None:
        import regex

        def compile_class(members: str) -> "regex.Pattern[str]":
            return regex.compile(f"[{members}]", regex.VERSION1)

        self.combining = compile_class(r"\p{NFC_QC=M}\P{ccc=0}")
        self.invisible = compile_class(r"\p{Default_Ignorable_Code_Point}--[\u200b]")
        self.mark = compile_class(r"\p{M}\p{Emoji_Modifier}")
        self.flag_half = compile_class(r"\p{Regional_Indicator}")
        self.emoji = compile_class(r"\p{Extended_Pictographic}")
        self.letter = compile_class(r"\p{L}\p{N}")
        self.unspaced = compile_class(
            r"\p{Ideographic}\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Bopomofo}\p{Yi}"
            r"\p{Javanese}\p{Balinese}\p{Line_Break=Complex_Context}--\p{Nd}"
        )
        self.punctuation = compile_class(r"\p{P}\p{S}--[\ufffd]")
        # Vowel signs of Indic scripts and Thai, and kana voicing marks, are spelling, not accents.
        self.accent = compile_class(
            r"[\p{Mn}&&[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u1ab0-\u1aff\u1dc0-\u1dff]]"
        )


_unicode_classes = functools.cache(_UnicodeClasses)


@functools.cache
class UnicodeRule(Rule):
    def __init__(
        self, lowercase: bool, strip_accents: bool, punctuation: bool, split: bool
    ) -> None:
        super().__init__(lowercase, strip_accents)
        self._punctuation, self._split = punctuation, split

    def fold(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        if self._lowercase:
            # Python lowers İ to i plus a dot, which would part "İstanbul" from "istanbul".
            text = text.replace("İ", "i").lower()
        if self._strip_accents:
            text = _unicode_classes().accent.sub("", unicodedata.normalize("NFD", text))
        return unicodedata.normalize("NFC", text)

    def _is_contextual(self, character: str) -> bool:
        return character == _CAPITAL_SIGMA or bool(_unicode_classes().combining.match(character))

    def _classify(self, character: str) -> tuple[int, str]:
        classes = _unicode_classes()
        if character.isascii() or not self._split:
            return kinds.PLAIN, character
        if character in "’ʼ":
            return kinds.PLAIN, "'"
        if character == "\N{ZERO WIDTH JOINER}":
            return kinds.JOINER, ""
        if classes.invisible.match(character):
            return kinds.MARK, ""
        if classes.mark.match(character):
            return kinds.MARK, character
        if classes.flag_half.match(character):
            return kinds.FLAG_HALF, f" {character} "
        if classes.emoji.match(character):
            return kinds.EMOJI, f" {character} "
        if classes.letter.match(character):
            alone = classes.unspaced.match(character)
            return (kinds.ALONE, f" {character} ") if alone else (kinds.PLAIN, character)
        if self._punctuation and classes.punctuation.match(character):
            return kinds.ALONE, f" {character} "
        return kinds.PLAIN, " "


@functools.lru_cache(maxsize=32)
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

    def _is_contextual(self, character: str) -> bool:
        # Kernels collapse only ASCII whitespace.
        wide_space = self._collapse and character.isspace() and not character.isascii()
        return wide_space or character == _CAPITAL_SIGMA

    def _classify(self, character: str) -> tuple[int, str]:
        kept = character.isascii() or self._pattern is None or self._pattern.is_letter(character)
        return kinds.PLAIN, character if kept else " "
