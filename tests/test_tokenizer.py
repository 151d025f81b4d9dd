import random
import unicodedata
from collections import Counter

import numpy as np
import pytest
import Stemmer
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from ci import unicode_classes
from fastbow import Tokenizer, Vectorizer
from fastbow._tokenize.rules import Rule, UnicodeRule
from tests import reference
from tests.support import assert_same_matrix, run_python, zipf_texts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Good.<br />I LIKED it, a lot", "good br i liked it a lot"),
        ("don't DON’T 'quoted' rock''n l'été", "don't don't quoted rock n l'été"),
        ("Straße İstanbul ΟΔΟΣ Привет", "straße istanbul οδος привет"),
        ("cafe\u0301 CAFÉ", "café café"),
        ("किताब पानी", "किताब पानी"),
        ("我爱NLP。カレー", "我 爱 nlp カ レ ー"),
        ("ที่นี่ ๑๒", "ที่ นี่ ๑๒"),
        ("한국어 단어", "한국어 단어"),
        ("hi😀😀👍🏽 ❤️❤ 👨‍👩‍👧 🇫🇷🇩🇪", "hi 😀 😀 👍🏽 ❤ ❤ 👨‍👩‍👧 🇫🇷 🇩🇪"),
        ("a\xa0b\u3000c\u2028d\u200be_f 3.14", "a b c d e f 3 14"),
        ("soft\xadware می\u200cروم \ufeffbom", "software میروم bom"),
        (b"caf\xe9 au\x80lait \xe2\x82", "caf au lait"),
    ],
)
def test_default_words(text, words):
    assert Tokenizer().tokenize(text) == words.split()


@pytest.mark.parametrize(
    ("options", "text", "words"),
    [
        ({"lowercase": False}, "Été A", ["Été", "A"]),
        ({"punctuation": True}, "No!! it's «$5»", ["no", "!", "!", "it's", "«", "$", "5", "»"]),
        ({"strip_accents": True}, "Élève Việt किताब が", ["eleve", "viet", "किताब", "が"]),
        (
            {"strip_html": True},
            "good.<br />caf&eacute; 1 < 2 &lt;b&gt;",
            ["good", "café", "1", "2", "b"],
        ),
        ({"stop_words": ["The", "DON’T", "e.g."]}, "the cat don't g", ["cat", "g"]),
        ({"stop_words": "english", "stemmer": "english"}, "The running dogs", ["run", "dog"]),
        ({"word_function": {"ny": "new york"}.get}, "in NY", ["new_york"]),
        ({"rule": "sklearn", "pattern": r"\S+"}, "A b-c!", ["a", "b-c!"]),
        ({"split": "none"}, "Two Words!", ["two words!"]),
    ],
)
def test_options(options, text, words):
    assert Tokenizer(**options).tokenize(text) == words


def test_character_ngrams():
    assert Tokenizer(split="characters").tokenize("Aé, c", ngrams=(2,)) == ["aé", "é ", " c"]
    within = Tokenizer(split="characters_within_words")
    assert within.tokenize("Aé, c", ngrams=(3,)) == [" aé", "aé ", " c "]


@given(st.text())
def test_equivalent_spellings_give_the_same_words(text):
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert Tokenizer().tokenize(composed) == Tokenizer().tokenize(decomposed)


def test_every_assigned_character():
    characters = [
        chr(c) for c in range(0x110000) if unicodedata.category(chr(c)) not in ("Cn", "Cs", "Co")
    ]
    texts = [f"A{character}b {character}" for character in characters]
    tokenizer = Tokenizer(punctuation=True)
    vectorizer = Vectorizer(tokenizer=tokenizer, output_mode="int", ragged=True)
    ids = vectorizer.fit_transform(texts).values
    terms = vectorizer.get_vocabulary()
    expected = [word for text in texts for word in reference.ngrams(text, tokenizer)]
    assert [terms[index] for index in ids.tolist()] == expected


def test_word_function_runs_once_for_each_distinct_word():
    calls = Counter()
    texts = zipf_texts(10_000)

    def shorten(word):
        calls[word] += 1
        return word[:3]

    vectorizer = Vectorizer(
        tokenizer=Tokenizer(word_function=shorten), ngrams=2, max_tokens=99, threads=3
    )
    matrix = vectorizer.fit_transform(texts)
    assert calls == dict.fromkeys(" ".join(texts).split(), 1)
    shortened = [" ".join(word[:3] for word in text.split()) for text in texts]
    assert_same_matrix(matrix, Vectorizer(ngrams=2, max_tokens=99).fit_transform(shortened))


def test_word_function_may_fail_and_may_use_fastbow():
    results = {"a": "x", "b": 3}
    tokenizer = Tokenizer(word_function=lambda word: results[Tokenizer().tokenize(word.upper())[0]])
    vectorizer = Vectorizer(tokenizer=tokenizer)
    with pytest.raises(TypeError, match="gave 3 for 'b'"):
        vectorizer.tokenize("a b")
    results["b"] = "y"
    assert vectorizer.tokenize("b a b") == ["y", "x", "y"]


def test_stems_are_snowballs():
    words = ["книгами", "красивая", "бежали"]
    assert Tokenizer(stemmer="russian").tokenize(" ".join(words)) == Stemmer.Stemmer(
        "russian"
    ).stemWords(words)
    assert Tokenizer(rule="keras", stemmer="english").tokenize(b"dogs caf\xe9s") == [
        "dog",
        "caf\udce9s",
    ]


def test_subwords_are_saved_and_never_truncated(tmp_path):
    pieces = {piece: n for n, piece in enumerate(["[UNK]", "play", "##ing", "##ed"])}
    subwords = tokenizers.Tokenizer(tokenizers.models.WordPiece(pieces, unk_token="[UNK]"))
    subwords.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    subwords.enable_truncation(2)
    vectorizer = Vectorizer(tokenizer=Tokenizer(split=subwords), ngrams=2).fit(["playing played"])
    vectorizer.save(tmp_path / "saved")
    loaded = Vectorizer.load(tmp_path / "saved")
    assert loaded.tokenize("playing play") == ["play", "##ing", "play", "play ##ing", "##ing play"]
    assert_same_matrix(loaded.transform(["playing x"]), vectorizer.transform(["playing x"]))
    assert subwords.truncation is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "spacy"}, "rule must be one of"),
        ({"split": "lines"}, "split must be one of"),
        ({"stemmer": "klingon"}, "stemmer must be one of"),
        ({"stop_words": "the"}, "collection"),
        ({"rule": "keras", "strip_accents": True}, "under the keras rule"),
        ({"pattern": r"\S+"}, "needs rule"),
        ({"rule": "sklearn", "pattern": "a|b"}, "not one repeated character class"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer(**options)


SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


def test_keycaps_and_subdivision_flags_are_one_word_each():
    text = f"a1️⃣2️⃣b #️⃣*️⃣ {SCOTLAND}🏴 x\U000e0067y"
    assert Tokenizer().tokenize(text) == ["a", "1⃣", "2⃣", "b", "#⃣", "*⃣", SCOTLAND, "🏴", "xy"]
    assert Tokenizer(emoji_sequences=False).tokenize(text) == ["a1⃣2⃣b", "⃣", "⃣", "🏴", "🏴", "xy"]


def test_words_do_not_depend_on_the_installed_regex():
    code = """
        import sys, fastbow
        sys.modules["regex"] = None
        print(ascii(fastbow.Tokenizer().tokenize("a\\u2605b \\u2764 \\xe9")))
    """
    assert run_python(code) == ascii(["a", "b", "❤", "é"])


def test_frozen_classes_are_those_of_the_named_version():
    assert unicode_classes.PATH.read_text("ascii") == unicode_classes.generate()


@pytest.mark.parametrize("options", [{}, {"strip_accents": True}, {"lowercase": False}])
def test_every_mark_beside_its_likely_neighbours(options):
    """Kernels judge for themselves whether a text is normalized already."""
    tokenizer = Tokenizer(split="none", **options)
    characters = [chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000]
    decomposed = [unicodedata.normalize("NFD", c) for c in characters if not "가" < c <= "힣"]
    texts = [parts for parts in decomposed if len(parts) > 1]
    marks = [c for c in characters if unicodedata.combining(c)]
    composed = [c for c in characters if unicodedata.decomposition(c)[:1] not in ("", "<")]
    rng = random.Random(0)
    texts += [rng.choice(composed) + rng.choice(marks) for _ in range(4000)]
    texts += ["ก" + rng.choice(marks) + rng.choice(marks) for _ in range(4000)]
    texts += [f"{a}Σ{b}" for a in rng.sample(characters[:9000], 200) for b in ("", "'a", a)]
    vectorizer = Vectorizer(tokenizer=tokenizer, output_mode="int").fit(texts)
    found = np.array(vectorizer.get_vocabulary(), object)[vectorizer.transform(texts)[:, 0]]
    assert found.tolist() == ["".join(reference.ngrams(text, tokenizer)) for text in texts]


@pytest.mark.parametrize("text", ["किताब ज़रूर पढ़ें \u095bरा", "ที่นี่มีน้ำ", "ΟΔΟΣ Σ'Α ΣΟΦΟΣ.", "বাংলা"])
def test_ordinary_text_with_marks_or_sigma_stays_in_the_kernel(text, monkeypatch):
    expected = reference.ngrams(text, Tokenizer())
    assert Tokenizer().tokenize(text) == expected
    monkeypatch.delattr(UnicodeRule.__wrapped__, "fold")
    monkeypatch.delattr(Rule, "fold")
    assert Tokenizer().tokenize(text) == expected
