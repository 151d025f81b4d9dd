"""Documents to the units that n-grams are made of: every step of a `Tokenizer`, in order."""

import copy
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fastbow._input.containers import Reading, Texts, blocks, locate_tokens
from fastbow._input.documents import Documents, locate
from fastbow._support.workspace import ONE_BLOCK, Program, Workspace, borrow_workspace
from fastbow._tokenize.ngram_table import NgramTable
from fastbow._tokenize.options import (
    CHARACTER_SPLITS,
    TokenizerOptions,
    has_subwords,
    has_word_steps,
)
from fastbow._tokenize.splitter import html_steps, splitting_steps, verbatim_steps
from fastbow._tokenize.word_steps import WordSteps
from fastbow.kernels import characters
from fastbow.kernels.lookup import ADD_ALL
from fastbow.kernels.steps import Step, in_python

Runner = Callable[[Documents, Workspace], np.ndarray]
"""Returns the job's row splits, if a step writes them."""

# For unigrams and bigrams of words. A block's arrays leave most of the cache to the vocabulary,
# and a job is long enough to make the Python around it negligible.
_BLOCK_BYTES, _JOB_BYTES = 60_000, 2**22
_BLOCKS_FOR_PYTHON = 6  # times larger, where nearly every block needs Python
_UNITS_IN_A_WORD = 6


class Scanner:
    """With `whole_short_words`, a padded word shorter than the first width is an n-gram too."""

    def __init__(
        self,
        tokenizer: TokenizerOptions,
        widths: tuple[int, ...],
        *,
        fill_missing: bool = False,
        whole_short_words: bool = False,
    ) -> None:
        self.widths, self.longest = np.array(widths, np.int64), max(widths)
        self._spacing, self._whole_texts = _spacing(tokenizer), tokenizer.split == "none"
        self._subwords = None
        if has_subwords(tokenizer):
            self._subwords = copy.deepcopy(tokenizer.split)
            self._subwords.no_truncation()
            self._subwords.no_padding()
        tokenized = tokenizer.split == "tokenized"
        if tokenized or has_subwords(tokenizer):
            # Else the word "a b" and the bigram of "a" and "b" would have one name.
            hide_spaces = self.longest > 1 and not has_word_steps(tokenizer)
            splitting = list(verbatim_steps(hide_spaces=hide_spaces))
        else:
            splitting = splitting_steps(tokenizer)
        self._untagging = html_steps() if tokenizer.strip_html else []
        self._to_words = splitting if self._subwords else self._untagging + splitting
        self._word_steps = None
        if has_word_steps(tokenizer):
            self._word_steps = WordSteps(tokenizer, _stop_words(tokenizer, splitting))
        in_characters = self._spacing is not None
        self._to_units = [characters.split_characters(self._spacing)] if in_characters else []
        self.after_matrix = [characters.promote_short_runs(widths[0])] if whole_short_words else []
        keras_characters = tokenizer.rule == "keras" and tokenizer.split == "characters"
        self.gap = int(keras_characters or not in_characters)  # spaces between an n-gram's units
        density = (_UNITS_IN_A_WORD if in_characters else 1) * max(self.longest, len(widths), 2) / 2
        self.job_bytes = int(_JOB_BYTES / density)
        self.python_block_bytes = int(_BLOCKS_FOR_PYTHON * _BLOCK_BYTES / density)
        self.block_bytes = int(_BLOCK_BYTES / density)
        if self._word_steps:
            self.block_bytes = self.python_block_bytes
        if tokenized or self._subwords:  # a job of tokens is one block
            self.job_bytes = self.python_block_bytes
        self._reading = Reading(self.job_bytes, tokenized, fill_missing)

    def blocks(self, texts: Texts) -> Iterable[Documents]:
        """The texts, located, in parts of about a job."""
        return blocks(texts, self._reading)

    def runner(self, then: Sequence[Step], *, whole: bool = False) -> Runner:
        """A function that finds the units of each block of a job, and runs the steps `then`.

        With `whole` a job is one block, and the workspace still has its fields afterwards.
        """
        block_bytes, word_steps = ONE_BLOCK if whole else self.block_bytes, self._word_steps
        shared = Program([*self._to_words, *self._to_units, *then])

        def run(job: Documents, workspace: Workspace) -> np.ndarray:
            if self._subwords is not None:
                job = self._to_subwords(job, workspace)
            if word_steps is None:
                return workspace.run(shared, job.spans, job.token_ends, block_bytes)
            with word_steps.borrow() as replacing:
                program = Program([*self._to_words, *replacing, *self._to_units, *then])
                return workspace.run(program, job.spans, job.token_ends, block_bytes)

        return run

    def spell(self, text: object) -> list[str]:
        """The n-grams of one text, by width and then by place."""
        table, (documents,) = NgramTable(), self.blocks([text])
        with borrow_workspace() as workspace:
            steps = [table.finding(self.longest, ADD_ALL), *self.after_matrix]
            self.runner(steps, whole=True)(documents, workspace)
            ids = workspace["matrix"][self.widths - 1]
        return table.spell(ids[ids != 0], self.gap).to_list()

    def parsing_steps(self) -> list[Step]:
        """Split vocabulary terms into their units, with nothing standardized."""
        if self.longest == 1 or self._whole_texts:
            return [*verbatim_steps()]
        if self._spacing is None:
            return [*verbatim_steps(at_spaces=True)]
        steps = [*verbatim_steps(), characters.split_characters(characters.UNSPACED)]
        return [*steps, in_python(_drop_gaps)] if self.gap else steps

    def _to_subwords(self, documents: Documents, workspace: Workspace) -> Documents:
        if self._untagging:
            workspace.run(Program(self._untagging), documents.spans)
            documents = Documents(workspace["spans"], workspace["size"], None)
        strings = [text.decode("utf-8", "replace") for text in documents.read_all()]
        encodings = self._subwords.encode_batch(strings, add_special_tokens=False)  # type: ignore[union-attr]
        return locate_tokens(tuple(encoding.tokens for encoding in encodings))


def _drop_gaps(workspace: Workspace) -> None:
    """Keep every other character of each term."""
    units = workspace["words"]
    lengths = np.diff(units.document_ends, prepend=0)
    places = np.arange(len(units.starts)) - np.repeat(units.document_ends - lengths, lengths)
    kept, ends = places % 2 == 0, ((lengths + 1) // 2).cumsum()
    workspace["words"] = units = units._make(
        (units.text, units.starts[kept], units.ends[kept], ends, ends)
    )
    workspace.keep(units)


def _stop_words(tokenizer: TokenizerOptions, splitting: list[Step]) -> frozenset[bytes]:
    """The stop words as texts would spell them. scikit-learn takes them as they are."""
    listed = tuple(tokenizer.stop_words or ())
    if tokenizer.rule == "sklearn" or not listed:
        return frozenset(map(str.encode, listed))
    with borrow_workspace() as workspace:
        documents = locate(listed)
        workspace.run(Program(splitting), documents.spans)
        text, starts, ends, document_ends, _ = workspace["words"]
        single = document_ends[np.diff(document_ends, prepend=0) == 1] - 1
        return frozenset(text[starts[word] : ends[word]].tobytes() for word in single)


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
