"""Run each of the engine's kernels once, on a few texts."""

import numpy as np

from fastbow._encode.columns import MurmurColumns, VocabularyColumns
from fastbow._encode.encoder import Encoder
from fastbow._encode.weighting import Weighting
from fastbow._fit.counter import count_ngrams
from fastbow._fit.pruning import choose_with_pruning
from fastbow._input.terms import Terms
from fastbow._support.limits import MIN_MEMORY_LIMIT
from fastbow._tokenize.scanner import Scanner
from fastbow.tokenizer import Tokenizer

_TEXTS = ["<b>Été</b> a b", "a b c"]


def warm_up_stages() -> None:
    words = Tokenizer(rule="sklearn", pattern=r"\b[a-z]+\b", strip_html=True, stop_words=["c"])
    scanner = Scanner(words, (1, 2))
    blocks = list(scanner.blocks(_TEXTS))
    counted = choose_with_pruning(
        blocks,
        scanner,
        1,
        1,
        lambda _: count_ngrams(blocks, scanner, MIN_MEMORY_LIMIT, 1).totals(1),
    )
    counted.partition(2, 0)
    encoder = Encoder(scanner, VocabularyColumns(scanner, counted.terms))
    encoder.sequences(blocks, None, None).to_padded()
    scanner = Scanner(Tokenizer(split="characters_within_words"), (4,), whole_short_words=True)
    encoder = Encoder(scanner, MurmurColumns(scanner, 2, signed=True))
    encoder.entries(blocks, None, Weighting(norm="l2"), np.float32)
    VocabularyColumns(Scanner(words, (1,)), Terms.of(["a"]))
