"""fastbow's documented behaviour in plain Python, to compare the kernels with."""

import html
import math
import re
import string
import unicodedata
from collections import Counter

import regex

_UNSPACED = (
    r"[[\p{L}\p{N}]&&[\p{Ideographic}\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Bopomofo}\p{Yi}"
    r"\p{Javanese}\p{Balinese}\p{lb=SA}]--\p{Nd}]"
)
_MARK = r"[\p{M}\p{Emoji_Modifier}]"
_TAG = "[\U000e0020-\U000e007f]"
_UNSEEN = rf"[\u200d{_TAG}]"  # kept only in emoji
_MARKS = rf"[{_MARK}{_UNSEEN}]*"
_KEYCAP = rf"[0-9#*]{_UNSEEN}*\u20e3"
_EMOJI = r"\p{Extended_Pictographic}"
_LETTER = rf"(?:(?!{_KEYCAP})[[\p{{L}}\p{{N}}{_MARK}]--{_UNSPACED}--{_EMOJI}])"
_WORD = "|".join(
    [
        _KEYCAP + _MARKS,
        rf"{_EMOJI}(?:[{_MARK}{_TAG}]*\u200d{_MARKS}{_EMOJI})*{_MARKS}",
        rf"\p{{RI}}{_MARKS}(?:\p{{RI}}{_MARKS})?",
        rf"{_UNSPACED}{_MARKS}",
        rf"{_LETTER}(?:{_UNSEEN}*(?:'{_UNSEEN}*)?{_LETTER})*",
    ]
)
_WORDS = regex.compile(_WORD, regex.V1)
_WORDS_AND_MARKS = regex.compile(rf"{_WORD}|[[!-~]]|[\p{{P}}\p{{S}}--[\ufffd]]{_MARKS}", regex.V1)
_INVISIBLE = regex.compile(rf"[\p{{DI}}--[\u200b{_UNSEEN}]]", regex.V1)
_ACCENT = regex.compile(
    r"[\p{Mn}&&[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u1ab0-\u1aff\u1dc0-\u1dff]]", regex.V1
)


def _decode(text, errors="replace"):
    return text.decode("utf-8", errors) if isinstance(text, bytes) else text


def _encode(text):
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def _unicode_fold(text, tokenizer):
    text = unicodedata.normalize("NFC", _decode(text))
    if tokenizer.lowercase:
        text = text.replace("İ", "I").lower()
    if tokenizer.strip_accents:
        text = _ACCENT.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", text)


def _one_joiner_before_each_emoji(word):
    first, *rest = re.sub("\u200d" if regex.match(_EMOJI, word) else f"\u200d|{_TAG}", "", word)
    return first + "".join("\u200d" + c if regex.match(_EMOJI, c) else c for c in rest)


def _unicode_words(text, tokenizer):
    text = re.sub("[’ʼ]", "'", _INVISIBLE.sub("", _unicode_fold(text, tokenizer)))
    found = (_WORDS_AND_MARKS if tokenizer.punctuation else _WORDS).findall(text)
    return [w if w.isascii() else _one_joiner_before_each_emoji(w) for w in found]


def _keras_fold(text, tokenizer):
    text = _encode(text).lower() if tokenizer.lowercase else _encode(text)
    return text if tokenizer.punctuation else text.translate(None, string.punctuation.encode())


def _sklearn_fold(text, tokenizer):
    text = _decode(text).lower() if tokenizer.lowercase else _decode(text)
    if tokenizer.strip_accents == "ascii":
        return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    if tokenizer.strip_accents:
        return "".join(
            c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
        )
    return text


def runs(text, tokenizer):
    """The lists of units within which n-grams are made, and the string that joins them."""
    rule, split = tokenizer.rule, tokenizer.split
    if tokenizer.strip_html:
        untagged = re.sub(rb"<[A-Za-z/!?][^<>]*>", lambda tag: b" " * len(tag[0]), _encode(text))
        text = _encode(html.unescape(_decode(untagged, "surrogateescape")))
    fold = {"unicode": _unicode_fold, "keras": _keras_fold, "sklearn": _sklearn_fold}[rule]
    folded = fold(text, tokenizer)
    if split == "none":
        return [[_decode(folded, "surrogateescape")] if folded else []], " "
    if split == "characters" and rule == "keras":
        return [list(_decode(folded))], " "
    if split == "characters" and rule == "sklearn":
        return [list(re.sub(r"\s\s+", " ", folded))], ""
    if rule == "keras":
        errors = "surrogateescape" if split == "words" else "replace"
        words = [_decode(word, errors) for word in folded.split()]
    elif rule == "sklearn":
        words = re.findall(tokenizer.pattern if split == "words" else r"\S+", folded)
    else:
        words = _unicode_words(text, tokenizer)
    if tokenizer.word_function:
        words = list(filter(None, map(tokenizer.word_function, words)))
    if split == "words":
        return [words], " "
    if split == "characters":
        return [list(" ".join(words))], ""
    return [list(f" {word} ") for word in words], ""


def ngrams(text, tokenizer, widths=(1,)):
    units, joiner = runs(text, tokenizer)
    return [
        joiner.join(run[start : start + width])
        for width in widths
        for run in units
        for start in range(len(run) - width + 1)
    ]


def vocabulary(documents, settings):
    """`documents` are lists of n-grams. Returns the terms, reserved ones aside, and their dfs."""
    occurrences = Counter(term for document in documents for term in document)
    having = Counter(term for document in documents for term in set(document))
    low, high = (
        df * len(documents) if isinstance(df, float) else df
        for df in (settings.min_df, settings.max_df)
    )
    terms = [
        t for t in occurrences if low <= having[t] <= high and not (settings.oov and t == "[UNK]")
    ]
    terms.sort(key=lambda term: (occurrences[term], _encode(term)), reverse=True)
    if settings.max_tokens is not None:
        del terms[settings.max_tokens - len(settings.reserved) :]
    return terms, [having[term] for term in terms]


def sequences(documents, terms, settings):
    columns = {term: column for column, term in enumerate(terms, len(settings.reserved))}
    unknown = len(settings.reserved) - 1
    return [
        [columns.get(term, unknown) for term in document if settings.oov or term in columns]
        for document in documents
    ]


def idf(frequencies, total, settings):
    formula = {
        "keras": lambda df: math.log(1 + total / (1 + df)),
        "sklearn": lambda df: math.log((1 + total) / (1 + df)) + 1,
        "textbook": lambda df: math.log(total / df),
    }[settings.idf]
    weights = list(map(formula, frequencies))
    return [sum(weights) / max(len(weights), 1)] * settings.oov + weights


def row(sequence, length, weights, settings):
    """{column: value}, from a document's columns and its number of n-grams."""
    values = dict(sorted(Counter(sequence).items()))
    for column, count in values.items():
        value = 1 + math.log(count) if settings.sublinear_tf else count
        if settings.output_mode == "multi_hot":
            value = 1
        if settings.output_mode == "tf_idf":
            value *= weights[column] / (length if settings.idf == "textbook" else 1)
        values[column] = value
    power = {None: 0, "l1": 1, "l2": 2}[settings.norm]
    norm = sum(abs(value) ** power for value in values.values()) ** (1 / power) if power else 1
    return {column: value / (norm or 1) for column, value in values.items()}


def _folded_product(left, right):
    return (left * right ^ left * right >> 64) % 2**64


def hash_column(words, bins):
    """The column of an n-gram under `hash_bins`, as docs/vectorizer.md defines it."""
    root_2, root_3, root_5, root_7 = (math.isqrt(n << 128) % 2**64 for n in (2, 3, 5, 7))
    result = None
    for word in map(_encode, words):
        state = len(word) * root_5 % 2**64
        for start in range(0, len(word), 16):
            high, low = divmod(int.from_bytes(word[start : start + 16], "little"), 2**64)
            state = _folded_product(low ^ state ^ root_2, high ^ root_3)
        result = state if result is None else _folded_product(result ^ root_5, state ^ root_7)
    return (result >> 32) * bins >> 32
