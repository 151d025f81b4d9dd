"""Settings, a scanner and what has been learned: the stages, put together."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastbow._encode.statistics import Statistics, measure
from fastbow._engine import passes
from fastbow._engine.learned import Learned
from fastbow._engine.settings import Settings
from fastbow._engine.vocabulary import Vocabulary
from fastbow._fit.fixed_columns import ColumnCounts
from fastbow._input.containers import Texts, count_in_memory
from fastbow._input.documents import Documents, in_batches, only_block
from fastbow._support.archive import State
from fastbow._support.threads import ForkSafeLock, lazy
from fastbow._tokenize.options import from_json, to_json
from fastbow._tokenize.scanner import Scanner
from fastbow.tokenizer import Tokenizer


class Engine:
    """With `fixed_columns`, the vocabulary was given, and only an idf can be learned."""

    def __init__(
        self, settings: Settings, vocabulary: Vocabulary | None = None, fixed_columns: bool = False
    ) -> None:
        self.settings, self.fixed_columns = settings, fixed_columns
        self._learned = Learned(settings, vocabulary)
        self._adding = ForkSafeLock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scanner"}

    @lazy
    def scanner(self) -> Scanner:
        settings = self.settings
        return Scanner(
            settings.tokenizer, settings.ngrams, fill_missing=settings.missing == "empty"
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self._learned.vocabulary

    @property
    def has_columns(self) -> bool:
        return self._learned.has_columns

    @property
    def can_learn(self) -> bool:
        return not self.fixed_columns or self.settings.has_idf

    def adopt(self, vocabulary: Vocabulary) -> None:
        """Take a vocabulary that was fitted elsewhere, with these settings."""
        self._learned = Learned(self.settings, vocabulary)

    def copy(self, **machine_settings: Any) -> "Engine":
        """The same columns, without counts or lookup tables, and with other `threads`, say."""
        settings = dataclasses.replace(self.settings, **machine_settings)
        return Engine(settings, self.vocabulary if self.has_columns else None, self.fixed_columns)

    def tuned(self, settings: Settings) -> "Engine":
        """The same engine, counts included, with `settings` that give the same results."""
        engine = Engine(settings, None, self.fixed_columns)
        engine._learned = self._learned.under(settings)
        return engine

    def fit(self, texts: Texts) -> None:
        blocks = self.scanner.blocks(texts)
        rows = block.rows if (block := only_block(blocks)) else count_in_memory(texts)
        if self._is_capped and not block:
            blocks = passes.held_if_short(blocks, self.settings)
            if rows is not None and isinstance(blocks, Iterator):
                blocks = passes.Reread(self.scanner, texts)
        self._learned = self._fitted(blocks, rows)

    def fit_transform(self, texts: Texts) -> Any:
        blocks = list(self.scanner.blocks(texts))
        rows = sum(block.rows for block in blocks)
        learned = self._learned = self._fitted(blocks, rows)
        return self._encode(learned, passes.shown(blocks, "vectorizing", rows, self.settings), rows)

    def partial_fit(self, texts: Texts) -> None:
        if self.can_learn:
            self._learned.require_counts()
            self._add(self.count(texts))

    def merge(self, other: "Engine") -> None:
        ours, theirs = self._identity(), other._identity()
        if different := [name for name in ours if ours[name] != theirs[name]]:
            raise ValueError(f"Cannot merge vectorizers that differ in {', '.join(different)}.")
        if self.can_learn:
            self._learned.require_counts()
            if (counts := other._learned.require_counts()) is not None:
                self._add(counts)

    def count(self, texts: Texts) -> Any:
        """The texts' `NgramCounts`, or with fixed columns their `ColumnCounts`."""
        return self._count(self._read(texts, "counting")[0])

    def transform(self, texts: Texts) -> Any:
        return self._encode(self._learned, *self._read(texts, "vectorizing"))

    def transform_batches(self, texts: Texts, batch_size: int) -> Iterator[Any]:
        learned = self._learned
        for batch in in_batches(self._read(texts, "vectorizing")[0], batch_size):
            yield self._encode(learned, batch, sum(block.rows for block in batch))

    def entries(self, texts: Texts) -> list[np.ndarray]:
        """The matrix as plain arrays: int32 indices, float32 values and int64 row splits."""
        learned = self._learned
        blocks, rows = self._read(texts, "vectorizing")
        return learned.encoder(self.scanner).entries(blocks, rows, learned.weighting, np.float32)

    def to_arrow(self, texts: Texts) -> Any:
        from fastbow._encode.arrow_lists import entry_lists, id_lists

        if self.settings.output_mode == "int":
            return id_lists(self.transform(texts))
        return entry_lists(*self.entries(texts))

    def statistics(self, texts: Texts) -> Statistics:
        blocks, learned = self.scanner.blocks(texts), self._learned
        if not learned.has_columns:
            blocks = list(blocks)
            learned = self._fitted(blocks, None)
        return measure(blocks, learned.encoder(self.scanner))

    def to_state(self) -> State:
        settings = self.settings.result_arguments()
        settings.update(
            tokenizer=to_json(self.settings.tokenizer), fixed_columns=self.fixed_columns
        )
        return State(settings, self.vocabulary.to_arrays() if self.has_columns else {})

    @staticmethod
    def from_state(state: State, *, threads: int | None = None) -> "Engine":
        tokenizer = Tokenizer(**from_json(state.settings["tokenizer"]))
        given = {**state.settings, "tokenizer": tokenizer}
        fixed_columns = bool(given.pop("fixed_columns"))
        settings = Settings.of(**given, threads=threads, memory_limit=None, progress=True)
        if not (state.arrays or settings.hash_bins):
            return Engine(settings)
        vocabulary = Vocabulary.from_arrays(state.arrays, settings)
        return Engine(settings, vocabulary, fixed_columns or settings.hash_bins is not None)

    @property
    def _is_capped(self) -> bool:
        return self.settings.max_tokens is not None and not self.fixed_columns

    def _identity(self) -> dict[str, Any]:
        settings = self.settings
        split = settings.tokenizer.split
        terms = self.vocabulary.terms if self.fixed_columns else None
        tokenizer = {**vars(settings.tokenizer), "split": getattr(split, "to_str", lambda: split)()}
        given = None if terms is None else terms.to_bytes()
        return {**settings.result_arguments(), "tokenizer": tokenizer, "vocabulary": given}

    def _read(self, texts: Texts, task: str) -> tuple[Iterable[Documents], int | None]:
        """The blocks, behind a progress bar, and their number of rows if it is known."""
        blocks = self.scanner.blocks(texts)
        if block := only_block(blocks):
            return blocks, block.rows
        rows = count_in_memory(texts)
        return passes.shown(blocks, task, rows, self.settings), rows

    def _count(self, blocks: Iterable[Documents]) -> Any:
        if self.fixed_columns:
            return ColumnCounts.of(blocks, self._learned.encoder(self.scanner))
        return passes.count_terms(blocks, self.scanner, self.settings)

    def _add(self, counts: Any) -> None:
        with self._adding:
            self._learned = self._learned.plus(counts)

    def _fitted(self, blocks: Iterable[Documents], rows: int | None) -> Learned:
        settings = self.settings
        if not self.can_learn:
            return self._learned
        if self._is_capped and not isinstance(blocks, Iterator):
            vocabulary = passes.fit_in_memory(blocks, self.scanner, settings)
            if vocabulary is not None:
                return Learned(settings, vocabulary)
        learned = self._learned.anew(self._count(passes.shown(blocks, "counting", rows, settings)))
        vocabulary = learned.vocabulary
        dropped_terms = self._is_capped or settings.filters_terms
        return Learned(settings, vocabulary) if dropped_terms else learned

    def _encode(self, learned: Learned, blocks: Iterable[Documents], rows: int | None) -> Any:
        settings, encoder = self.settings, learned.encoder(self.scanner)
        if settings.output_mode != "int":
            return encoder.matrix(blocks, rows, learned.weighting, np.float32)
        length = settings.output_sequence_length
        sequences = encoder.sequences(blocks, rows, length)
        return sequences if settings.ragged else sequences.to_padded(length)
