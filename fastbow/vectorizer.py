"""Texts to bag-of-n-gram matrices or id sequences."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from fastbow import archive
from fastbow.atomic import StrPath
from fastbow.documents import Documents, in_batches, only_block
from fastbow.encoder import Encoder
from fastbow.fitting import ColumnCounts, Reread, count_terms, fit_in_memory, held_if_short
from fastbow.learned import Learned
from fastbow.limits import whole_number
from fastbow.progress import with_progress
from fastbow.scanner import Scanner
from fastbow.settings import Settings
from fastbow.statistics import Statistics, measure
from fastbow.texts import Texts, count_in_memory
from fastbow.tokenizer import Tokenizer
from fastbow.vocabulary import Vocabulary


class Vectorizer:
    """Turns texts into sparse rows of n-gram counts, or into sequences of ids.

    1. `tokenizer` finds the words: "unicode", "keras", "sklearn" or a `Tokenizer`.
    2. `ngrams` joins them: 3 means the widths 1, 2 and 3; a tuple lists widths and is no range.
    3. Each n-gram gets a column. `fit` ranks terms by occurrences, keeps those within `min_df`
       and `max_df` (an int counts documents, a float is a share), and stops at `max_tokens`
       columns, reserved ones included. With `oov`, unknown n-grams share the column "[UNK]".
       A `vocabulary` (with `idf_weights`, for tf-idf) or `hash_bins` takes the place of `fit`.
    4. `output_mode` "count", "multi_hot" and "tf_idf" give a float32 `csr_array`. `idf` is
       "keras", ln(1 + N / (1 + df)); "sklearn", ln((1 + N) / (1 + df)) + 1; or "textbook",
       ln(N / df), with counts divided by the document's length. `sublinear_tf` turns a count
       into 1 + ln(count), and `norm` is "l1" or "l2".
       "int" gives int32 ids, cut and padded with 0 to `output_sequence_length`, or `ragged`.

    `threads` (all cores by default), `memory_limit` (for fitting, such as "500MB") and `progress`
    (a bar on a terminal, for long work) change no result, and are not saved. Any number of threads
    may transform with one vectorizer at once.
    """

    def __init__(
        self,
        *,
        tokenizer: str | Tokenizer = "unicode",
        ngrams: int | Iterable[int] | None = None,
        max_tokens: int | None = None,
        output_mode: str = "count",
        output_sequence_length: int | None = None,
        ragged: bool = False,
        vocabulary: Iterable[str | bytes] | None = None,
        idf_weights: Sequence[float] | np.ndarray | None = None,
        hash_bins: int | None = None,
        min_df: int | float = 1,
        max_df: int | float = 1.0,
        oov: bool = True,
        norm: str | None = None,
        sublinear_tf: bool = False,
        idf: str = "keras",
        threads: int | None = None,
        memory_limit: int | str | None = None,
        progress: bool = True,
    ) -> None:
        self.settings = Settings.of(
            tokenizer=tokenizer,
            ngrams=ngrams,
            max_tokens=max_tokens,
            output_mode=output_mode,
            output_sequence_length=output_sequence_length,
            ragged=ragged,
            hash_bins=hash_bins,
            min_df=min_df,
            max_df=max_df,
            oov=oov,
            norm=norm,
            sublinear_tf=sublinear_tf,
            idf=idf,
            threads=threads,
            memory_limit=memory_limit,
            progress=progress,
        )
        self.fixed_columns = any(
            given is not None for given in (vocabulary, idf_weights, hash_bins)
        )
        given = (
            Vocabulary.given(vocabulary, idf_weights, self.settings) if self.fixed_columns else None
        )
        self.learned = Learned(self.settings, given)

    def fit(self, texts: Texts) -> Self:
        """Learn the vocabulary and idf anew. With fixed columns, only the idf is learned."""
        blocks = self.scanner.blocks(texts)
        rows = block.rows if (block := only_block(blocks)) else count_in_memory(texts)
        if self._is_capped and not block:
            blocks = held_if_short(blocks, self.settings)
            if rows is not None and isinstance(blocks, Iterator):
                blocks = Reread(self.scanner, texts)
        return self._fit(blocks, rows)

    def fit_transform(self, texts: Texts) -> Any:
        """`fit`, then `transform`. The texts of an iterator are held in memory."""
        blocks = list(self.scanner.blocks(texts))
        rows = sum(block.rows for block in blocks)
        shown = with_progress(blocks, "vectorizing", rows, self.settings.progress)
        return self._fit(blocks, rows)._encode(shown, rows)

    def partial_fit(self, texts: Texts) -> Self:
        """Add texts. However they are chunked, the result is that of one `fit` on them all."""
        if self.can_learn:
            self.learned.require_counts()
            blocks = self._read(texts, "counting")[0]
            self.learned = self.learned.plus(self._count(blocks))
        return self

    def merge(self, other: "Vectorizer") -> Self:
        """Add the texts that `other`, which has the same settings, has seen by `partial_fit`."""
        ours, theirs = self._identity(), other._identity()
        if different := [name for name in ours if ours[name] != theirs[name]]:
            raise ValueError(f"Cannot merge vectorizers that differ in {', '.join(different)}.")
        if self.can_learn:
            self.learned.require_counts()
            if (counts := other.learned.require_counts()) is not None:
                self.learned = self.learned.plus(counts)
        return self

    def transform(self, texts: Texts) -> Any:
        """A `csr_array` of shape (texts, num_features); for "int", an array or a `Ragged`."""
        return self._encode(*self._read(texts, "vectorizing"))

    def transform_batches(self, texts: Texts, *, batch_size: int = 4096) -> Iterator[Any]:
        """`transform` for `batch_size` texts at a time, in constant memory."""
        batch_size = whole_number("batch_size", batch_size, 1, 2**31)
        for batch in in_batches(self._read(texts, "vectorizing")[0], batch_size):
            yield self._encode(batch, sum(block.rows for block in batch))

    def tokenize(self, text: Any) -> list[str]:
        """The words and n-grams that one text becomes, by width and then by place."""
        return [term for block in self.scanner.blocks([text]) for term in self.scanner.spell(block)]

    def statistics(self, texts: Texts) -> Statistics:
        """Document lengths, OOV rate and coverage. Before `fit`, for the texts' own vocabulary."""
        blocks: Iterable[Documents] = self.scanner.blocks(texts)
        source = self
        if not self.learned.has_columns:
            blocks = list(blocks)
            source = Vectorizer(**self.settings.arguments())._fit(blocks, None)
        return measure(blocks, source.encoder)

    def get_vocabulary(self) -> list[str]:
        """The terms in column order. Bytes that are not UTF-8 appear as lone surrogates."""
        terms = self.learned.vocabulary.terms
        if terms is None:
            raise ValueError("A vectorizer with hash_bins has no vocabulary.")
        return self.settings.reserved + terms.to_list()

    @property
    def num_features(self) -> int:
        """The number of columns, or of distinct ids."""
        return self.learned.vocabulary.size(self.settings)

    @property
    def idf_weights(self) -> np.ndarray | None:
        """For "tf_idf", each column's idf. That of "[UNK]" is the mean of the others."""
        return _copy(self.learned.vocabulary.idf)

    @property
    def document_frequencies(self) -> np.ndarray | None:
        """In how many of the fitted texts each column's term occurs."""
        return _copy(self.learned.vocabulary.document_frequencies)

    def save(self, path: StrPath) -> None:
        """Write one file, atomically, with the settings, vocabulary and idf."""
        archive.write(path, "vectorizer", self.to_state())

    @classmethod
    def load(cls, path: StrPath, *, threads: int | None = None) -> Self:
        with archive.reading(path, "vectorizer") as state:
            return cls.from_state(state, threads=threads)

    def to_state(self) -> archive.State:
        settings = self.settings.result_arguments()
        settings.update(
            tokenizer=self.settings.tokenizer.to_json(), fixed_columns=self.fixed_columns
        )
        learned = self.learned
        return archive.State(
            settings, learned.vocabulary.to_arrays() if learned.has_columns else {}
        )

    @classmethod
    def from_state(cls, state: archive.State, *, threads: int | None = None) -> Self:
        settings = {**state.settings, "tokenizer": Tokenizer.from_json(state.settings["tokenizer"])}
        fixed_columns = settings.pop("fixed_columns")
        vectorizer = cls(**settings, threads=threads)
        if state.arrays:
            vectorizer.adopt(Vocabulary.from_arrays(state.arrays, vectorizer.settings))
            vectorizer.fixed_columns |= bool(fixed_columns)
        return vectorizer

    def adopt(self, vocabulary: Vocabulary) -> None:
        """Take a vocabulary that was fitted elsewhere, with these settings."""
        self.learned = Learned(self.settings, vocabulary)

    @functools.cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.settings.tokenizer, self.settings.ngrams)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scanner"}

    def __repr__(self) -> str:
        defaults = Vectorizer().settings.arguments()
        changed = (f"{k}={v!r}" for k, v in self.settings.arguments().items() if v != defaults[k])
        return f"Vectorizer({', '.join(changed)})"

    @property
    def encoder(self) -> Encoder:
        return self.learned.encoder(self.scanner)

    @property
    def _is_capped(self) -> bool:
        return self.settings.max_tokens is not None and not self.fixed_columns

    @property
    def can_learn(self) -> bool:
        return not self.fixed_columns or self.settings.output_mode == "tf_idf"

    def _identity(self) -> dict[str, Any]:
        settings = self.settings
        split = settings.tokenizer.split
        given = self.get_vocabulary() if self.fixed_columns and not settings.hash_bins else None
        tokenizer = {**vars(settings.tokenizer), "split": getattr(split, "to_str", lambda: split)()}
        return {**settings.result_arguments(), "tokenizer": tokenizer, "vocabulary": given}

    def _read(self, texts: Texts, task: str) -> tuple[Iterable[Documents], int | None]:
        """The blocks, behind a progress bar, and their number of rows if it is known."""
        blocks = self.scanner.blocks(texts)
        if block := only_block(blocks):
            return blocks, block.rows
        rows = count_in_memory(texts)
        return with_progress(blocks, task, rows, self.settings.progress), rows

    def _count(self, blocks: Iterable[Documents]) -> Any:
        if self.fixed_columns:
            return ColumnCounts.of(blocks, self.encoder)
        return count_terms(blocks, self.scanner, self.settings)

    def _fit(self, blocks: Iterable[Documents], rows: int | None) -> Self:
        if not self.can_learn:
            return self
        if self._is_capped and not isinstance(blocks, Iterator):
            vocabulary = fit_in_memory(blocks, self.scanner, self.settings)
            if vocabulary is not None:
                self.adopt(vocabulary)
                return self
        shown = with_progress(blocks, "counting", rows, self.settings.progress)
        learned = self.learned.anew(self._count(shown))
        vocabulary = learned.vocabulary
        dropped_terms = self._is_capped or self.settings.filters_terms
        self.learned = Learned(self.settings, vocabulary) if dropped_terms else learned
        return self

    def _encode(self, blocks: Iterable[Documents], rows: int | None) -> Any:
        settings, learned = self.settings, self.learned
        encoder = learned.encoder(self.scanner)
        if settings.output_mode != "int":
            return encoder.matrix(blocks, rows, learned.weighting, np.float32)
        sequences = encoder.sequences(blocks, rows, settings.output_sequence_length)
        return (
            sequences if settings.ragged else sequences.to_padded(settings.output_sequence_length)
        )


def _copy(array: np.ndarray | None) -> np.ndarray | None:
    return None if array is None else array.copy()
