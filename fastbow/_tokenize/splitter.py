"""Documents to words, by one of the rules: standardize, then split."""

import functools
import html

import numpy as np

from fastbow._input.documents import Documents, spans_between
from fastbow._input.terms import Terms, decode, encode
from fastbow._support.scratch import Scratch
from fastbow._tokenize.options import TokenizerOptions
from fastbow._tokenize.patterns import byte_ranges, parse_pattern
from fastbow._tokenize.rules import Rule, SklearnRule, UnicodeRule
from fastbow.kernels.html import blank_tags
from fastbow.kernels.layout import FIRST_BYTE, SLACK, Words
from fastbow.kernels.standardize import (
    CONTEXTUAL,
    FOLDED,
    MAX_GROWTH,
    copy_bytes_as_keras,
    rewrite_characters,
)
from fastbow.kernels.word_bounds import drop_short_words, split_words

_MOST_TEXT_BYTES = 4_000_000_000  # words' bounds are uint32
_BOUNDS = (1, np.uint32), (1, np.uint32)
_FOR_COPYING = (1, np.uint8), (1, np.uint8), *_BOUNDS
_FOR_REWRITING = (0, np.uint32), (1, np.uint8), (MAX_GROWTH, np.uint8), *_BOUNDS
_LETTERS = {
    "keras": byte_ranges(lambda character: not character.encode().isspace()),
    "unicode": byte_ranges(str.isalnum),
}


class Splitter:
    """`rule=None` takes bytes as they are; `letters=None` makes one word of each text."""

    def __init__(
        self,
        *,
        rule: Rule | None = None,
        letters: tuple[int, ...] | None = None,
        lowercase: bool = False,
        delete_punctuation: bool = False,
        inner_apostrophes: bool = False,
        punctuation_words: bool = False,
        shortest: int = 1,
    ) -> None:
        self._rule, self._letters, self._shortest = rule, letters, shortest
        self._lowercase, self._delete_punctuation = lowercase, delete_punctuation
        self._word_options = inner_apostrophes, punctuation_words

    @staticmethod
    def of(tokenizer: TokenizerOptions) -> "Splitter":
        split, lowercase, punctuation = tokenizer.split, tokenizer.lowercase, tokenizer.punctuation
        if split == "tokenized" or tokenizer.has_subwords:
            return Splitter()
        whole = split == "none" or (split == "characters" and tokenizer.rule != "unicode")
        make = functools.partial(Splitter, lowercase=lowercase)
        if tokenizer.rule == "sklearn":
            within = split == "characters_within_words"
            pattern = None if whole else parse_pattern(r"\S+" if within else tokenizer.pattern)
            rule = SklearnRule(lowercase, tokenizer.strip_accents, pattern, split == "characters")
            if pattern is None:
                return make(rule=rule)
            return make(rule=rule, letters=pattern.byte_ranges, shortest=pattern.shortest)
        letters = None if whole else _LETTERS[tokenizer.rule]
        if tokenizer.rule == "keras":
            return make(letters=letters, delete_punctuation=not punctuation)
        return make(
            rule=UnicodeRule(lowercase, bool(tokenizer.strip_accents), punctuation, not whole),
            letters=letters,
            inner_apostrophes=True,
            punctuation_words=punctuation,
        )

    def split(self, documents: Documents, scratch: Scratch) -> Words:
        """The words lie in `scratch`."""
        document_ends = np.empty(len(documents.spans), np.int64)
        if self._rule is None:
            staged, text, starts, ends = scratch.get_arrays("copied", documents.size, _FOR_COPYING)
            options = self._lowercase, self._delete_punctuation
            copy_bytes_as_keras(documents.spans, *options, staged, text, document_ends)
        else:
            text, starts, ends = self._rewrite(self._rule, documents, document_ends, scratch)
        if self._letters is None:
            return _whole_texts(text, document_ends, documents.token_ends)
        count = split_words(text, self._letters, *self._word_options, starts, ends, document_ends)
        if self._shortest > 1:
            count = drop_short_words(text, starts, ends, document_ends, self._shortest)
        return Words(text, starts[:count], ends[:count], document_ends, document_ends)

    def _rewrite(
        self, rule: Rule, documents: Documents, text_ends: np.ndarray, scratch: Scratch
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run the kernel until the rule's tables, or the rule itself, have settled every text.

        Returns the text, and room for the bounds of its words.
        """
        marks = np.zeros(len(text_ends), np.uint8)
        while True:
            spans, size = documents.spans, documents.size
            if MAX_GROWTH * size > _MOST_TEXT_BYTES:
                raise ValueError(f"A document grew to {size:,} bytes as it was folded. Split it.")
            codes, staged, text, starts, ends = scratch.get_arrays(
                "rewritten", size, _FOR_REWRITING
            )
            if not rewrite_characters(
                spans, rule.tables, self._lowercase, marks, codes, staged, text, text_ends
            ):
                return text, starts, ends
            documents = _settled(rule, documents, marks)


def standardized_as_keras(documents: Documents, lowercase: bool, delete_punctuation: bool) -> Terms:
    """Whole texts, empty ones too, for a caller that splits them itself."""
    staged, text = np.empty((2, FIRST_BYTE + documents.size + SLACK), np.uint8)
    ends = np.empty(documents.rows, np.int64)
    copy_bytes_as_keras(documents.spans, lowercase, delete_punctuation, staged, text, ends)
    return Terms(text[FIRST_BYTE:], np.append(0, ends - FIRST_BYTE))


def _settled(rule: Rule, documents: Documents, marks: np.ndarray) -> Documents:
    """Teach the rule's tables the characters that they lacked, and fold what no table can."""
    refolded = {}
    unseen: dict[bool, set[str]] = {False: set(), True: set()}
    for row in np.flatnonzero(marks % FOLDED).tolist():
        string = documents.read(row).decode("utf-8", "replace")
        if marks[row] & 1 << CONTEXTUAL:
            refolded[row], marks[row] = rule.fold(string), FOLDED
        else:
            unseen[bool(marks[row] & FOLDED)].update(string)
    for folded, characters in unseen.items():
        rule.learn(characters, folded=folded)
    return documents.replace(list(refolded), list(refolded.values()))


def _whole_texts(text: np.ndarray, text_ends: np.ndarray, token_ends: np.ndarray | None) -> Words:
    """Make a word of each text that is not empty."""
    edges = np.concatenate([[FIRST_BYTE], text_ends]).astype(np.uint32)
    kept = edges[1:] > edges[:-1]
    totals = np.concatenate([[0], kept.cumsum()])
    document_ends = totals[1:] if token_ends is None else totals[token_ends]
    return Words(text, edges[:-1][kept], edges[1:][kept], document_ends, document_ends)


def without_html(documents: Documents, scratch: Scratch) -> Documents:
    text = scratch.get_array("untagged", documents.size, np.uint8)
    has_ampersand = np.empty(documents.rows, bool)
    blank_tags(documents.spans, text, has_ampersand)
    offsets = np.concatenate([[0], documents.spans[:, 1].cumsum()])
    documents = Documents(spans_between(text.ctypes.data, offsets), documents.size, text)
    rows = np.flatnonzero(has_ampersand).tolist()
    return documents.replace(rows, [encode(html.unescape(decode(documents.read(r)))) for r in rows])
