"""The steps from documents to words, by one of the rules: standardize, then split."""

import collections
import functools
import html
import operator

import numpy as np

from fastbow._input.documents import Documents
from fastbow._input.terms import Terms, decode, encode
from fastbow._support.workspace import Program, Workspace, borrow_workspace
from fastbow._tokenize.options import TokenizerOptions
from fastbow._tokenize.patterns import byte_ranges, parse_pattern
from fastbow._tokenize.rules import Rule, SklearnRule, UnicodeRule
from fastbow.kernels import word_bounds
from fastbow.kernels.html import await_marked, blank_tags
from fastbow.kernels.layout import FIRST_BYTE, SLACK
from fastbow.kernels.rewrite import CONTEXTUAL, FOLDED, MAX_GROWTH, rewrite_characters
from fastbow.kernels.standardize import copy_bytes_as_keras
from fastbow.kernels.steps import Step

_MOST_TEXT_BYTES = 4_000_000_000  # words' bounds are uint32
_NOT_WHITESPACE = byte_ranges(lambda character: not character.encode().isspace())
_NOT_SPACE = byte_ranges(lambda character: character != " ")
_ALPHANUMERIC = byte_ranges(str.isalnum)


_Options = collections.namedtuple(
    "_Options", "rule split lowercase punctuation strip_accents pattern emoji_sequences"
)
_options_of = operator.attrgetter(*_Options._fields)


def splitting_steps(tokenizer: TokenizerOptions) -> list[Step]:
    return [*_steps_for(_Options._make(_options_of(tokenizer)))]


@functools.lru_cache(maxsize=32)
def _steps_for(tokenizer: _Options) -> list[Step]:
    split, lowercase, punctuation = tokenizer.split, tokenizer.lowercase, tokenizer.punctuation
    whole = split == "none" or (split == "characters" and tokenizer.rule != "unicode")
    if tokenizer.rule == "keras":
        return [
            copy_bytes_as_keras(lowercase, not punctuation),
            word_bounds.take_whole_texts(False) if whole else _split_at(_NOT_WHITESPACE),
        ]
    if tokenizer.rule == "unicode":
        sequences, accents = tokenizer.emoji_sequences, bool(tokenizer.strip_accents)
        return [
            _rewrite(UnicodeRule(lowercase, accents, punctuation, not whole, sequences), lowercase),
            word_bounds.take_whole_texts(False)
            if whole
            else word_bounds.split_words(_ALPHANUMERIC, True, punctuation, sequences),
        ]
    within = split == "characters_within_words"
    pattern = None if whole else parse_pattern(r"\S+" if within else tokenizer.pattern)
    rule = SklearnRule(lowercase, tokenizer.strip_accents, pattern, split == "characters")
    if pattern is None:
        return [_rewrite(rule, lowercase), word_bounds.take_whole_texts(False)]
    steps = [_rewrite(rule, lowercase), _split_at(pattern.byte_ranges)]
    if pattern.foreign_ranges:
        steps.append(word_bounds.empty_words_with(pattern.foreign_ranges))
    if pattern.foreign_ranges or pattern.shortest > 1:
        steps.append(word_bounds.drop_short_words(pattern.shortest))
    return steps


@functools.cache
def verbatim_steps(*, at_spaces: bool = False, hide_spaces: bool = False) -> tuple[Step, ...]:
    """Take bytes as they are: each text as one word, or split at spaces."""
    split = _split_at(_NOT_SPACE) if at_spaces else word_bounds.take_whole_texts(hide_spaces)
    return copy_bytes_as_keras(False, False), split


def html_steps() -> list[Step]:
    return [blank_tags(), await_marked(help=_decode_entities)]


def standardized_as_keras(documents: Documents, lowercase: bool, delete_punctuation: bool) -> Terms:
    """Whole texts, empty ones too, for a caller that splits them itself."""
    with borrow_workspace() as workspace:
        workspace.run(
            Program([copy_bytes_as_keras(lowercase, delete_punctuation)]), documents.spans
        )
        offsets = np.append(0, workspace["text_ends"] - FIRST_BYTE)
        return Terms(workspace["text"][FIRST_BYTE:][: offsets[-1] + SLACK].copy(), offsets)


def _split_at(letters: tuple[int, ...]) -> Step:
    return word_bounds.split_words(letters, False, False, False)


def _rewrite(rule: Rule, lowercase: bool) -> Step:
    return rewrite_characters(rule.tables, lowercase, help=functools.partial(_settle, rule))


def _settle(rule: Rule, workspace: Workspace) -> None:
    """Teach the rule's tables the characters that they lacked, and fold what no table can."""
    documents = _block_of(workspace)
    marks, refolded = workspace["marks"][: documents.rows].copy(), {}
    unseen: dict[bool, set[str]] = {False: set(), True: set()}
    for row in np.flatnonzero(marks % FOLDED).tolist():
        string = documents.read(row).decode("utf-8", "replace")
        if marks[row] & 1 << CONTEXTUAL:
            refolded[row], marks[row] = rule.fold(string), FOLDED
        else:
            unseen[bool(marks[row] & FOLDED)].update(string)
    for folded, characters in unseen.items():
        if characters:
            rule.learn(characters, folded=folded)
    workspace.keep(marks)
    workspace["marks"], workspace["is_marked"] = marks, True
    _replace(workspace, documents, refolded)


def _decode_entities(workspace: Workspace) -> None:
    documents, marks = _block_of(workspace), workspace["marks"]
    rows = np.flatnonzero(marks[: documents.rows]).tolist()
    decoded = {row: encode(html.unescape(decode(documents.read(row)))) for row in rows}
    _replace(workspace, documents, decoded)
    marks[:] = 0


def _block_of(workspace: Workspace) -> Documents:
    return Documents(workspace["spans"], workspace["size"], None)


def _replace(
    workspace: Workspace, documents: Documents, texts: dict[int, str] | dict[int, bytes]
) -> None:
    documents = documents.replace(list(texts), list(texts.values()))
    if MAX_GROWTH * documents.size > _MOST_TEXT_BYTES:
        raise ValueError(f"A document grew to {documents.size:,} bytes as it was folded. Split it.")
    workspace.keep(documents)
    workspace["spans"], workspace["size"] = documents.spans, documents.size
