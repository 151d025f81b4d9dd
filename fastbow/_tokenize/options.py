"""The settings that say what a text's words are, checked."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from fastbow._support.extras import require
from fastbow._support.limits import MAX_WIDTH, one_of, whole_number
from fastbow._tokenize.patterns import DEFAULT_PATTERN, parse_pattern
from fastbow.errors import SavedFileError

RULES = ("unicode", "keras", "sklearn")
CHARACTER_SPLITS = ("characters", "characters_within_words")
SPLITS = ("words", *CHARACTER_SPLITS, "none", "tokenized")


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions:
    """The fields of `fastbow.Tokenizer`, which describes them."""

    rule: str = "unicode"
    split: Any = "words"
    lowercase: bool = True
    punctuation: bool = False
    strip_accents: bool | str = False
    strip_html: bool = False
    stop_words: Iterable[str] | None = None
    stemmer: str | None = None
    word_function: Callable[[str], str | None] | None = None
    pattern: str = DEFAULT_PATTERN
    emoji_sequences: bool = True

    def __post_init__(self) -> None:
        one_of("rule", self.rule, RULES)
        if not hasattr(self.split, "encode_batch"):
            one_of("split", self.split, SPLITS)
        for name in ("lowercase", "punctuation", "strip_html", "emoji_sequences"):
            one_of(name, getattr(self, name), (False, True))
            object.__setattr__(self, name, bool(getattr(self, name)))
        accents = {"unicode": (False, True), "keras": (False,), "sklearn": (False, True, "ascii")}
        one_of(f"strip_accents under the {self.rule} rule", self.strip_accents, accents[self.rule])
        parse_pattern(self.pattern)
        if self.rule != "sklearn" and self.pattern != DEFAULT_PATTERN:
            raise ValueError('A pattern needs rule="sklearn".')
        if self.rule == "sklearn" and self.punctuation:
            raise ValueError(r'Under rule="sklearn", keep punctuation with pattern=r"\S+".')
        if self.split == "tokenized" and self.strip_html:
            raise ValueError("strip_html works on whole texts, not on tokenized documents.")
        if self.stemmer is not None:
            one_of("stemmer", self.stemmer, require("Stemmer", extra="stem").algorithms())
        if not (self.word_function is None or callable(self.word_function)):
            raise TypeError(f"word_function must be callable, not {self.word_function!r}.")
        if self.stop_words is not None:
            object.__setattr__(self, "stop_words", _stop_list(self.stop_words))
        if has_word_steps(self) and self.split == "characters" and self.rule != "unicode":
            raise ValueError(f"The {self.rule} rule's character mode has no words to stop or stem.")


def has_word_steps(options: TokenizerOptions) -> bool:
    return bool(options.stop_words or options.stemmer or options.word_function)


def has_subwords(options: TokenizerOptions) -> bool:
    return not isinstance(options.split, str)


def to_json(options: TokenizerOptions) -> dict[str, Any]:
    if options.word_function is not None:
        raise ValueError(
            f"The word_function {options.word_function!r} cannot be saved: a saved file holds no "
            "code. Pickle the vectorizer instead, or apply the function before vectorizing."
        )
    settings = {field.name: getattr(options, field.name) for field in dataclasses.fields(options)}
    del settings["word_function"]
    if has_subwords(options):
        settings["split"] = {"subwords": options.split.to_str()}
    return settings


def from_json(settings: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a `Tokenizer`."""
    split = settings["split"]
    if isinstance(split, dict):
        parse = require("tokenizers", extra="subwords").Tokenizer.from_str
        try:
            split = parse(split["subwords"])
        except Exception as error:  # the library raises nothing narrower
            raise SavedFileError(
                f"The installed tokenizers cannot read the saved subwords: {error}. "
                "Upgrade it, if the file was saved with a newer one."
            ) from error
    # Format 1 has no such setting, and its vocabularies were made without them.
    return {"emoji_sequences": False, **settings, "split": split}


def _stop_list(words: Iterable[str]) -> tuple[str, ...]:
    if isinstance(words, str):
        one_of("stop_words, if it is not a collection,", words, ["english"])
        words = require("sklearn.feature_extraction.text", extra="sklearn").ENGLISH_STOP_WORDS
    words = list(words)
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"Stop words must be strings, not {word!r}.")
    return tuple(sorted(set(words)))


def widths_of(ngrams: Any) -> tuple[int, ...]:
    """The widths that the argument `ngrams` stands for."""
    if isinstance(ngrams, Iterable) and not isinstance(ngrams, str):
        widths = tuple(whole_number("Each of ngrams", n, 1, MAX_WIDTH) for n in ngrams)
        whole_number("The number of widths in ngrams", len(widths), 1, MAX_WIDTH)
        return widths
    longest = 1 if ngrams is None else whole_number("ngrams", ngrams, 1, MAX_WIDTH)
    return tuple(range(1, longest + 1))
