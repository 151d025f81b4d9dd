"""Stop words, a user's function and stemming, run once for each distinct word."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastbow._input.documents import locate
from fastbow._input.terms import Terms, decode, encode
from fastbow._support.extras import require
from fastbow._support.threads import ForkSafeLock, Lender
from fastbow._tokenize.ngram_table import NgramTable, resized
from fastbow._tokenize.options import TokenizerOptions
from fastbow.kernels.layout import PREAMBLE, SLACK
from fastbow.kernels.lookup import ADD_ALL
from fastbow.kernels.steps import Step
from fastbow.kernels.word_bounds import replace_words

# Past these sizes, what is remembered is dropped, so that memory stays bounded on a stream.
_REMEMBERED_WORDS = 2**20
_REMEMBERED_BYTES = 2**26


class _Replacements:
    """One thread's map from a word to the bounds of its replacement in `text`."""

    def __init__(self, results_for: Callable[[list[bytes]], tuple[bytes, ...]]) -> None:
        self._results_for = results_for
        self.table = NgramTable()
        self.known = 1
        self.bounds = np.zeros((1, 2), np.uint32)
        self.used = len(PREAMBLE)
        self.text = resized(np.frombuffer(PREAMBLE, np.uint8), self.used + SLACK)
        self._finding = self.table.finding(1, ADD_ALL)

    def steps(self) -> list[Step]:
        return [self._finding, replace_words(*self._arguments(), help=self._extend)]

    def _arguments(self) -> tuple[np.ndarray, ...]:
        return self.table.ids_given, self.text, self.bounds[: self.known].ravel().view(np.uint64)

    def _extend(self, workspace: object) -> tuple[np.ndarray, ...]:
        words = self.table.spell(np.arange(self.known, len(self.table)), gap=0).to_bytes()
        new = Terms.copy_of(locate(self._results_for(words)))
        known, used = self.known + len(new), self.used + len(new.content)
        if known > len(self.bounds):
            self.bounds = resized(self.bounds, 2 * known)
        if used + SLACK > len(self.text):
            self.text = resized(self.text, 2 * used + SLACK)
        self.text[self.used : used] = new.content
        self.bounds[self.known : known, 0] = self.used + new.offsets[:-1]
        self.bounds[self.known : known, 1] = self.used + new.offsets[1:]
        self.known, self.used = known, used
        return self._arguments()


class WordSteps:
    def __init__(self, tokenizer: TokenizerOptions, stop_words: frozenset[bytes]) -> None:
        self._stop_words = stop_words
        self._function = self._stemmer = None
        if tokenizer.word_function is not None:
            call = functools.partial(_call, tokenizer.word_function)
            self._function = functools.lru_cache(_REMEMBERED_WORDS)(call)
        if tokenizer.stemmer is not None:
            self._stemmer = require("Stemmer", extra="stem").Stemmer(tokenizer.stemmer, 0)
        self._replacements = Lender(lambda: _Replacements(self._results_for))
        self._lock = ForkSafeLock()  # neither stemmers nor users' functions are thread-safe

    @contextmanager
    def borrow(self) -> Iterator[list[Step]]:
        """Steps that replace and drop words, for one thread."""
        replacements = self._replacements.take()
        yield replacements.steps()
        table, text = replacements.table, replacements.text
        if len(table) < _REMEMBERED_WORDS and table.spelled + len(text) < _REMEMBERED_BYTES:
            self._replacements.give_back(replacements)

    def _results_for(self, words: list[bytes]) -> tuple[bytes, ...]:
        """An empty result drops the word. Threads stem for themselves: sharing costs more."""
        if not self._stop_words.isdisjoint(words):
            words = [b"" if word in self._stop_words else word for word in words]
        with self._lock:
            if self._function is not None:
                words = [word and self._function(word) for word in words]
            if self._stemmer is not None:
                words = _stems(self._stemmer, words)
        # As in tokenized documents, a space would make the word look like an n-gram.
        has_spaces = b" " in b"".join(words)
        return tuple((word.replace(b" ", b"_") for word in words) if has_spaces else words)


def _stems(stemmer: Any, words: list[bytes]) -> list[bytes]:
    try:
        return stemmer.stemWords(words)
    except UnicodeDecodeError:  # the "keras" rule lets such words through; they stay as they are
        return words if len(words) == 1 else [_stems(stemmer, [word])[0] for word in words]


def _call(function: Callable[[str], str | None], spelling: bytes) -> bytes:
    result = function(word := decode(spelling))
    if result is None or isinstance(result, str):
        return encode(result or "")
    raise TypeError(f"word_function must return str or None, but gave {result!r} for {word!r}.")
