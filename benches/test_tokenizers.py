"""The default tokenizer, its word steps and other scripts. Compare the rates."""

import contextlib
import gettext
from pathlib import Path

import pytest

from benches import corpora
from fastbow import Tokenizer, Vectorizer

TOKENIZERS = {
    "keras rule": {"rule": "keras"},
    "default": {},
    "stemming": {"stemmer": "english"},
    "stop words and stemming": {"stop_words": "english", "stemmer": "english"},
}
LANGUAGES = {"de": "German", "hi": "Hindi", "th": "Thai", "el": "Greek", "ru": "Russian"}
SIZE, DOCUMENT_BYTES, ROUNDS = 30_000_000, 1300, 11


def make(name):
    tokenizer = Tokenizer(**TOKENIZERS[name])
    return Vectorizer(tokenizer=tokenizer, ngrams=2, max_tokens=20_000, progress=False)


def test_transform(race, corpus):
    texts = corpora.repeated(corpus.texts, SIZE)
    sides = {f"fastbow, {name}": make(name).fit(texts).transform for name in TOKENIZERS}
    race.in_turn("tokenizers, transform", sides, texts, rounds=ROUNDS)


def test_first_fit(race, corpus):
    """A new vectorizer each round, so that no stem is remembered."""
    sides = {f"fastbow, {name}": lambda t, name=name: make(name).fit(t) for name in TOKENIZERS}
    race.in_turn("tokenizers, fit", sides, corpora.repeated(corpus.texts, SIZE), rounds=ROUNDS)


def translations(language):
    """The system's translated messages, joined into documents as long as a film review."""
    documents = [""]
    for path in sorted(Path("/usr/share/locale", language).glob("*/*.mo")):
        # Python refuses a catalogue whose header is not UTF-8.
        with path.open("rb") as file, contextlib.suppress(UnicodeError):
            for message in gettext.GNUTranslations(file)._catalog.values():
                if len(documents[-1].encode()) > DOCUMENT_BYTES:
                    documents.append("")
                documents[-1] += f"{message} "
    return documents


def test_scripts(race):
    found = {name: translations(language) for language, name in LANGUAGES.items()}
    if not all(map(any, found.values())):
        pytest.skip("this system has no translated messages")
    texts = {f"fastbow, {name}": corpora.repeated(found[name], SIZE) for name in found}
    sides = {who: make("default").fit(each).transform for who, each in texts.items()}
    race.in_turn("scripts, transform", sides, texts, rounds=ROUNDS)
