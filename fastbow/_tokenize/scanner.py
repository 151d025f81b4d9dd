"""Documents to the units that n-grams are made of: every step of a `Tokenizer`, in order."""

import copy
from collections.abc import Iterable

import numpy as np

from fastbow._input.containers import Reading, Texts, blocks, locate_tokens
from fastbow._input.documents import Documents, locate
from fastbow._support.scratch import Scratch, borrow_scratch
from fastbow._tokenize.ngram_table import NgramTable
from fastbow._tokenize.options import CHARACTER_SPLITS, TokenizerOptions
from fastbow._tokenize.patterns import byte_ranges
from fastbow._tokenize.splitter import Splitter, without_html
from fastbow._tokenize.word_steps import WordSteps
from fastbow.kernels import characters
from fastbow.kernels.layout import SPACE, Words
from fastbow.kernels.word_bounds import total_size

_BLOCK_BYTES = 3 * 2**17
_UNITS_IN_A_WORD = 6
_UNCHANGED = Splitter()
_AT_SPACES = Splitter(letters=byte_ranges(lambda character: character != " "))


class Scanner:
    def __init__(
        self, tokenizer: TokenizerOptions, widths: tuple[int, ...], *, fill_missing: bool = False
    ) -> None:
        self._fill_missing = fill_missing
        self.widths = np.array(widths, np.int64)
        self.longest = max(widths)
        self._strip_html = tokenizer.strip_html
        self._tokenized = tokenizer.split == "tokenized"
        self._splitter = Splitter.of(tokenizer)
        self._spacing = _spacing(tokenizer)
        self._subwords = None
        if tokenizer.has_subwords:
            self._subwords = copy.deepcopy(tokenizer.split)
            self._subwords.no_truncation()
            self._subwords.no_padding()
        self._word_steps = None
        if tokenizer.has_word_steps:
            self._word_steps = WordSteps(tokenizer, self._stop_words(tokenizer))
        self._whole_texts = tokenizer.split == "none"
        self._hides_spaces = self.longest > 1 and (self._tokenized or tokenizer.has_subwords)
        in_characters = self._spacing is not None
        keras_characters = tokenizer.rule == "keras" and tokenizer.split == "characters"
        self.gap = int(keras_characters or not in_characters)  # spaces between an n-gram's units
        # Blocks stay small enough for all of their working arrays to fit the cache.
        units = (_UNITS_IN_A_WORD if in_characters else 1) * max(self.longest, len(widths), 2)
        self.block_bytes = max(2 * _BLOCK_BYTES // units, 2**12)

    def blocks(self, texts: Texts) -> Iterable[Documents]:
        return blocks(texts, Reading(self.block_bytes, self._tokenized, self._fill_missing))

    def scan(self, documents: Documents, scratch: Scratch) -> Words:
        """The result lies in `scratch`."""
        if self._strip_html:
            documents = without_html(documents, scratch)
        if self._subwords is not None:
            strings = [text.decode("utf-8", "replace") for text in documents.read_all()]
            encodings = self._subwords.encode_batch(strings, add_special_tokens=False)
            documents = locate_tokens(tuple(encoding.tokens for encoding in encodings))
        words = self._splitter.split(documents, scratch)
        if self._word_steps is not None:
            words = self._word_steps.apply(words, scratch)
        elif self._hides_spaces:
            # Else the word "a b" and the bigram of "a" and "b" would have one name.
            text = words.text[: words.ends.max(initial=0)]
            text[text == SPACE] = ord("_")
        if self._spacing is not None:
            words = _split_characters(words, self._spacing, scratch)
        return words

    def spell(self, text: object) -> list[str]:
        """The n-grams of one text, by width and then by place."""
        table, (documents,) = NgramTable(), self.blocks([text])
        with borrow_scratch() as scratch:
            ids = table.add(self.scan(documents, scratch), self.longest, scratch)[self.widths - 1]
        return table.spell(ids[ids != 0], self.gap).to_list()

    def parse(self, terms: Documents, scratch: Scratch) -> Words:
        """Split vocabulary terms into their units, with nothing standardized."""
        if self.longest == 1 or self._whole_texts:
            return _UNCHANGED.split(terms, scratch)
        if self._spacing is None:
            return _AT_SPACES.split(terms, scratch)
        units = _split_characters(_UNCHANGED.split(terms, scratch), characters.UNSPACED, scratch)
        if not self.gap:
            return units
        lengths = np.diff(units.document_ends, prepend=0)
        places = np.arange(len(units.starts)) - np.repeat(units.document_ends - lengths, lengths)
        kept, ends = places % 2 == 0, ((lengths + 1) // 2).cumsum()
        return Words(units.text, units.starts[kept], units.ends[kept], ends, ends)

    def _stop_words(self, tokenizer: TokenizerOptions) -> frozenset[bytes]:
        """The stop words as texts would spell them. scikit-learn takes them as they are."""
        listed = tuple(tokenizer.stop_words or ())
        if tokenizer.rule == "sklearn":
            return frozenset(map(str.encode, listed))
        with borrow_scratch() as scratch:
            words = self._splitter.split(locate(listed), scratch)
            single = words.document_ends[np.diff(words.document_ends, prepend=0) == 1] - 1
            return frozenset(
                words.text[words.starts[word] : words.ends[word]].tobytes() for word in single
            )


def _spacing(tokenizer: TokenizerOptions) -> int | None:
    if tokenizer.split not in CHARACTER_SPLITS:
        return None
    if tokenizer.split == "characters_within_words":
        return characters.AROUND_WORDS
    return {
        "unicode": characters.BETWEEN_WORDS,
        "keras": characters.UNSPACED,
        "sklearn": characters.FOR_WHITESPACE_RUNS,
    }[tokenizer.rule]


def _split_characters(words: Words, spacing: int, scratch: Scratch) -> Words:
    most = total_size(words.starts, words.ends) + 2 * len(words.starts)
    starts = scratch.get_array("character starts", most, np.uint32)
    ends = scratch.get_array("character ends", most, np.uint32)
    document_ends = np.empty_like(words.document_ends)
    word_ends = np.empty(len(words.starts), np.int64)
    count = characters.split_characters(
        words, spacing, Words(words.text, starts, ends, document_ends, word_ends)
    )
    run_ends = word_ends if spacing == characters.AROUND_WORDS else document_ends
    return Words(words.text, starts[:count], ends[:count], document_ends, run_ends)
