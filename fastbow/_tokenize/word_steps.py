"""Stop words, a user's function and stemming, run once for each distinct word."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbow._input.documents import locate
from fastbow._input.terms import Terms, decode, encode
from fastbow._support.extras import require
from fastbow._support.scratch import Scratch
from fastbow._support.threads import ForkSafeLock, Lender
from fastbow._tokenize.ngram_table import NgramTable, resized
from fastbow._tokenize.options import TokenizerOptions
from fastbow.kernels.layout import PREAMBLE, SLACK, Words
from fastbow.kernels.word_bounds import replace_words

# Past these sizes, what is remembered is dropped, so that memory stays bounded on a stream.
_REMEMBERED_WORDS = 2**20
_REMEMBERED_BYTES = 2**26


class _Replacements:
    """One thread's map from a word to the bounds of its replacement in `text`."""

    def __init__(self) -> None:
        self.table = NgramTable()
        self.known = 1
        self.bounds = np.zeros((1, 2), np.uint32)
        self.used = len(PREAMBLE)
        self.text = resized(np.frombuffer(PREAMBLE, np.uint8), self.used + SLACK)

    def extend(self, new: Terms) -> None:
        known, used = self.known + len(new), self.used + len(new.content)
        if known > len(self.bounds):
            self.bounds = resized(self.bounds, 2 * known)
        if used + SLACK > len(self.text):
            self.text = resized(self.text, 2 * used + SLACK)
        self.text[self.used : used] = new.content
        self.bounds[self.known : known, 0] = self.used + new.offsets[:-1]
        self.bounds[self.known : known, 1] = self.used + new.offsets[1:]
        self.known, self.used = known, used


class WordSteps:
    def __init__(self, tokenizer: TokenizerOptions, stop_words: frozenset[bytes]) -> None:
        self._stop_words = stop_words
        self._function = tokenizer.word_function
        self._stemmer = None
        if tokenizer.stemmer is not None:
            self._stemmer = require("Stemmer", extra="stem").Stemmer(tokenizer.stemmer, 0)
        self._replacements = Lender(_Replacements)
        self._results: dict[bytes, bytes] = {}
        self._lock = ForkSafeLock()  # neither stemmers nor users' functions are thread-safe

    def apply(self, words: Words, scratch: Scratch) -> Words:
        """Replace and drop `words` in place."""
        replacements = self._replacements.take()
        table = replacements.table
        ids = table.add(words, 1, scratch)[0]
        if len(table) > replacements.known:
            new = table.spell(np.arange(replacements.known, len(table)), gap=0).to_bytes()
            replacements.extend(Terms.copy_of(locate(self._results_for(new))))
        text = replacements.text
        bounds = replacements.bounds.ravel().view(np.uint64)
        count = replace_words(ids, bounds, words.starts, words.ends, words.document_ends)
        if len(table) < _REMEMBERED_WORDS and table.spelled + len(text) < _REMEMBERED_BYTES:
            self._replacements.give_back(replacements)
        return words._replace(text=text, starts=words.starts[:count], ends=words.ends[:count])

    def _results_for(self, words: list[bytes]) -> tuple[bytes, ...]:
        with self._lock:
            results = self._results
            new = list(itertools.filterfalse(results.__contains__, words))
            results.update(zip(new, self._run_steps(new), strict=True))
            if len(results) > _REMEMBERED_WORDS:
                self._results = {}
            return tuple(map(results.__getitem__, words))

    def _run_steps(self, words: list[bytes]) -> list[bytes]:
        """An empty result drops the word."""
        if not self._stop_words.isdisjoint(words):
            words = [b"" if word in self._stop_words else word for word in words]
        if self._function is not None:
            words = [word and _call(self._function, decode(word)) for word in words]
        if self._stemmer is not None:
            words = _stems(self._stemmer, words)
        # As in tokenized documents, a space would make the word look like an n-gram.
        return [word.replace(b" ", b"_") for word in words] if b" " in b"".join(words) else words


def _stems(stemmer: Any, words: list[bytes]) -> list[bytes]:
    try:
        return stemmer.stemWords(words)
    except UnicodeDecodeError:  # the "keras" rule lets such words through; they stay as they are
        return words if len(words) == 1 else [_stems(stemmer, [word])[0] for word in words]


def _call(function: Callable[[str], str | None], word: str) -> bytes:
    result = function(word)
    if result is None or isinstance(result, str):
        return encode(result or "")
    raise TypeError(f"word_function must return str or None, but gave {result!r} for {word!r}.")
