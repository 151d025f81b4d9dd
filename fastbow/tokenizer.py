"""The settings that say what a text's words are."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from fastbow._tokenize.options import TokenizerOptions, widths_of
from fastbow._tokenize.scanner import Scanner


@dataclass(frozen=True, kw_only=True)
class Tokenizer(TokenizerOptions):
    """How a text becomes words. The steps, in order:

    1. `strip_html`: replace tags by spaces, and decode entities.
    2. `lowercase`, and `strip_accents` (True, or with the "sklearn" rule also "ascii").
    3. Find words by `rule`:
       "unicode": letters, digits and marks, with inner apostrophes; each emoji, and each
       character of a script without spaces, is a word.
       "keras": as `TextVectorization`; deletes ASCII punctuation and splits at ASCII whitespace.
       "sklearn": as `CountVectorizer`; words match `pattern`, one repeated character class.
       With `punctuation`, "unicode" makes a word of each mark and "keras" leaves them in place.
       With `emoji_sequences`, a keycap or a flag such as Scotland's is one word.
    4. Once for each distinct word: drop `stop_words` (a collection, or "english"), apply
       `word_function` (returning None drops the word), and stem with the Snowball `stemmer`.
    5. `split`:
       "words";
       "characters", for n-grams across words (with the "keras" and "sklearn" rules, their own
       character modes);
       "characters_within_words", each word padded with a space on both sides;
       "none", the whole text as one word;
       "tokenized", for documents that are lists of words, or a `tokenizers.Tokenizer`: both skip
       steps 2 and 3.
    """

    def tokenize(self, text: Any, *, ngrams: int | Iterable[int] | None = None) -> list[str]:
        """The words and n-grams that one text becomes, by width and then by place."""
        return Scanner(self, widths_of(ngrams)).spell(text)
