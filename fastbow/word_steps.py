"""Stop words, a user's function and stemming, run once for each distinct word."""

import os
import threading
import weakref

import numpy as np

from fastbow.extras import require
from fastbow.kernels.layout import PREAMBLE, SLACK, Words
from fastbow.kernels.split import replace_words
from fastbow.scratch import Scratch
from fastbow.table import NgramTable, resized
from fastbow.terms import Terms
from fastbow.threads import Lender
from fastbow.tokenizer import Tokenizer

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
    def __init__(self, tokenizer: Tokenizer, stop_words: frozenset[str]) -> None:
        self._stop_words = stop_words
        self._function = tokenizer.word_function
        self._stemmer = None
        if tokenizer.stemmer is not None:
            self._stemmer = require("Stemmer", extra="stem").Stemmer(tokenizer.stemmer, 0)
        self._replacements = Lender(_Replacements)
        self._results: dict[str, str] = {}
        self._lock = threading.Lock()  # neither stemmers nor users' functions are thread-safe
        _ALL_STEPS.add(self)

    def apply(self, words: Words, scratch: Scratch) -> Words:
        """Replace and drop `words` in place."""
        replacements = self._replacements.take()
        table = replacements.table
        ids = table.add(words, 1, scratch)[0]
        if len(table) > replacements.known:
            new = table.spell(np.arange(replacements.known, len(table)), gap=0).to_list()
            replacements.extend(Terms.of(self._results_for(new)))
        text = replacements.text
        count = replace_words(ids, replacements.bounds, *words[1:4])
        if len(table) < _REMEMBERED_WORDS and table.spelled + len(text) < _REMEMBERED_BYTES:
            self._replacements.give_back(replacements)
        return words._replace(text=text, starts=words.starts[:count], ends=words.ends[:count])

    def _results_for(self, words: list[str]) -> list[str]:
        with self._lock:
            results = self._results
            new = [word for word in words if word not in results]
            results.update(zip(new, self._run_steps(new), strict=True))
            if len(results) > _REMEMBERED_WORDS:
                self._results = {}
            return [results[word] for word in words]

    def _run_steps(self, words: list[str]) -> list[str]:
        """An empty result drops the word."""
        words = ["" if word in self._stop_words else word for word in words]
        if self._function is not None:
            words = [word and _checked(self._function(word), word) for word in words]
        if self._stemmer is not None:
            # Stemmers take only valid Unicode.
            stem = self._stemmer.stemWord
            words = [stem(word) if word.isprintable() else word for word in words]
        return [word.replace(" ", "_") for word in words]


def _checked(result: object, word: str) -> str:
    if result is None or isinstance(result, str):
        return result or ""
    raise TypeError(f"word_function must return str or None, but gave {result!r} for {word!r}.")


_ALL_STEPS: weakref.WeakSet[WordSteps] = weakref.WeakSet()


def _renew_locks() -> None:
    """A thread that held a lock at `fork` does not exist in the child."""
    for steps in _ALL_STEPS:
        steps._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
