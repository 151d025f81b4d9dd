"""Random corpora and settings against the plain Python reference, with every guard up.

    NUMBA_BOUNDSCHECK=1 python -m tests.fuzz --documents 1000000

Documents end at an unreadable page, and so do arenas, which are only as large as a step asks.
"""

import argparse
import ctypes
import itertools
import mmap
import random
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
from sklearn.utils import murmurhash3_32

from fastbow import SavedFileError, Tokenizer, Vectorizer
from fastbow._encode.columns import MurmurColumns
from fastbow._encode.encoder import Encoder
from fastbow._encode.weighting import Weighting
from fastbow._support import workspace
from tests import reference
from tests.support import assert_one_signature_each

RULES = ("keras", "unicode", "sklearn")
_PIECES = [
    *"abcdeABC019_'.,!-<>&/ \t\n\r\x0b\x00\x1c\x7f",
    *"éÉßİıΣσςΑЖжё中文がカーภที่कि़ाᄀ\u1161한\u0301\u0323\u0338’ʼ—“™½ﬁ\u212a\u023a\ufffd",
    *"#*\u20e3🏴\U000e0067\U000e007fनज\u095b\u094d\u09c7\u09beক\u0e38\u0e48\u064e\u0651\u0654ا\u0345\u034f",
    *"\xa0\x85\u2028\u3000\u200b\u200c\u200d\ufe0f\xad😀👨❤🏻🇫🇷𝐀\U0010ffff",
    *[
        "the ",
        "The ",
        "of ",
        "  ",
        "[UNK]",
        "<br />",
        "&amp;",
        "&#39;",
        "x" * 15,
        "y" * 16,
        "z" * 63,
    ],
]
_BROKEN = [
    b"\x80",
    b"\xc0\xaf",
    b"\xe2\x82",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"\xe0\x9f\xbf",
    b"\xf0\x8f\xbf\xbf",
    b"\xff",
    b"\xc3",
]
_PATTERNS = [r"(?u)\b\w\w+\b", r"\b\w+\b", r"\S+", "[a-zA-Z]+", r"[\w'-]{3,}", r"\d+", r"\w{4,}"]
_PATTERNS += [r"\b[a-zA-Z]{2,}\b", r"(?u)\b[^\W\d_]+\b"]


def before_guard_page(size):
    """`size` writable bytes, after which any access crashes."""
    length = (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, length), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + length - mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return memory[length - mmap.PAGESIZE - size : length - mmap.PAGESIZE]


def _stale_bytes(size):
    memory = before_guard_page(size + -size % 64)
    memory[:] = ord("a")  # must not leak into a result
    return memory


def _guarded_array(texts):
    text = before_guard_page(sum(map(len, texts)))
    text[:] = np.frombuffer(b"".join(texts), np.uint8)
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.binary(), len(texts), buffers)


def _as_str_if_valid(text):
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text


def _random_texts(rng):
    pieces = [piece.encode() for piece in rng.sample(_PIECES, rng.choice([3, 10, len(_PIECES)]))]
    pieces += [b" "] * rng.choice([1, 1 + len(pieces) // 3])
    if rng.random() < 0.3:
        pieces += _BROKEN
    if rng.random() < 0.3:
        pieces += [
            chr(rng.choice([rng.randrange(0xD800), rng.randrange(0xE000, 0x20000)])).encode()
            for _ in range(9)
        ]

    def text():
        if rng.random() < 0.02:
            return rng.randbytes(rng.randrange(70))
        return b"".join(
            rng.choices(pieces, k=rng.choices([0, 2, 9, 30, 90, 900], [9, 30, 60, 30, 9, 1])[0])
        )

    return [text() for _ in range(rng.choice([1, 5, 100, 400]))]


def _drop_or_double(word):
    return None if len(word) == 2 else word[0] * 2 + word[1:]


def _random_tokenizer(rng, rule):
    split = rng.choice(["words"] * 5 + ["characters", "characters_within_words", "none"])
    steps = split == "words" and rng.random() < 0.15
    return Tokenizer(
        rule=rule,
        split=split,
        lowercase=rng.random() < 0.8,
        punctuation=rule != "sklearn" and rng.random() < 0.3,
        strip_accents=rule != "keras"
        and rng.choice([False, False, True, rule == "sklearn" and "ascii"]),
        strip_html=rng.random() < 0.15,
        word_function=_drop_or_double if steps else None,
        pattern=rng.choice(_PATTERNS) if rule == "sklearn" else _PATTERNS[0],
    )


def _random_vectorizer(rng, rule):
    mode = rng.choice(["count", "multi_hot", "tf_idf", "int"])
    weights = {"norm": rng.choice([None, "l1", "l2"]), "sublinear_tf": rng.random() < 0.3}
    return Vectorizer(
        tokenizer=_random_tokenizer(rng, rule),
        ngrams=rng.choice([1, 2, 2, 3, (2,), (3, 1), (2, 2), (5,)]),
        max_tokens=rng.choice([None, 3, 12, 300]),
        output_mode=mode,
        min_df=rng.choice([1, 1, 1, 2, 0.05]),
        max_df=rng.choice([1.0, 1.0, 0.6]),
        oov=rng.random() < 0.7,
        idf=rng.choice(["keras", "sklearn", "textbook"]),
        threads=rng.choice([1, 2]),
        **({"ragged": True} if mode == "int" else weights),
    )


def _rows(values, splits):
    return [values[a:b].tolist() for a, b in itertools.pairwise(splits)]


def _check_vocabulary(vectorizer, texts, documents):
    settings = vectorizer._engine.settings
    fitted = (2 * len(texts) + 2) // 3
    terms, frequencies = reference.vocabulary(documents[:fitted], settings)
    vectorizer.fit(_guarded_array(texts[:fitted]))
    assert vectorizer.get_vocabulary() == settings.reserved + terms
    result = vectorizer.transform(_guarded_array(texts))
    sequences = reference.sequences(documents, terms, settings)
    if settings.output_mode == "int":
        assert _rows(*result) == sequences
        return
    weights = reference.idf(frequencies, fitted, settings)
    rows = [
        reference.row(sequence, len(document), weights, settings)
        for sequence, document in zip(sequences, documents, strict=True)
    ]
    assert _rows(result.indices, result.indptr) == list(map(list, rows))
    np.testing.assert_allclose(result.data, [v for row in rows for v in row.values()], rtol=1e-5)


def _check_hashing(rng, vectorizer, texts, documents):
    tokenizer, widths = vectorizer._engine.settings.tokenizer, vectorizer._engine.settings.ngrams
    bins = rng.choice([1, 7, 2**15 - 1, 2**15, 2**16 - 2, 2**20, 2**31 - 2])
    options = {"tokenizer": tokenizer, "ngrams": widths, "output_mode": "int", "ragged": True}
    hashed = Vectorizer(hash_bins=bins, **options).transform(map(_as_str_if_valid, texts))
    assert _rows(*hashed) == [
        [
            1 + reference.hash_column(run[start : start + width], bins)
            for width in widths
            for run in reference.runs(text, tokenizer)[0]
            for start in range(len(run) - width + 1)
        ]
        for text in texts
    ]
    scanner = vectorizer._engine.scanner
    encoder = Encoder(scanner, MurmurColumns(scanner, bins, signed=True))
    matrix = encoder.matrix(scanner.blocks(texts), None, Weighting(), np.int64)
    found = zip(
        _rows(matrix.indices, matrix.indptr), _rows(matrix.data, matrix.indptr), strict=True
    )
    for document, (indices, values) in zip(documents, found, strict=True):
        expected = {}
        for term in document:
            value = murmurhash3_32(term.encode("utf-8", "surrogateescape"))
            expected[abs(value) % bins] = expected.get(abs(value) % bins, 0) + (
                -1 if value < 0 else 1
            )
        assert list(zip(indices, values, strict=True)) == sorted(expected.items())


def _damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 4])):
        place = rng.randrange(len(content) + 1)
        content[place : place + rng.choice([1, 1, 8])] = rng.choice(
            [b"", b"9", b"\xff", rng.randbytes(8)]
        )
    return bytes(content)


def _check_loading(rng, vectorizer, texts, folder):
    """Damage is refused or harmless. Behind valid checksums it may load, but must not crash."""
    path = folder / "fuzzed"
    vectorizer.save(path)
    content, expected = path.read_bytes(), repr(vectorizer.get_vocabulary())
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    path.write_bytes(_damaged(rng, content))
    with suppress(SavedFileError):
        assert repr(Vectorizer.load(path).get_vocabulary()) == expected
    victim = rng.choice(list(members))
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, _damaged(rng, member) if name == victim else member)
    with suppress(SavedFileError):
        Vectorizer.load(path).transform(texts)


@mock.patch.object(workspace, "_aligned_bytes", _stale_bytes)
@mock.patch.multiple(workspace, _FIRST_ARENA_BYTES=64, _KEPT_ARENA_BYTES=0, _FIRST_ENTRIES=1)
def run(rule, wanted, seed, folder):
    done = 0
    while done < wanted:
        seed += 1
        rng = random.Random(f"{rule} {seed}")
        texts, vectorizer = _random_texts(rng), _random_vectorizer(rng, rule)
        settings = vectorizer._engine.settings
        scanner = vectorizer._engine.scanner
        scanner.block_bytes, scanner.python_block_bytes = rng.choice([(300, 2000), (2**16, 2**18)])
        try:
            documents = [
                reference.ngrams(text, settings.tokenizer, settings.ngrams) for text in texts
            ]
            for text, document in zip(texts[:5], documents, strict=False):
                assert vectorizer.tokenize(text) == document, (
                    text,
                    vectorizer.tokenize(text),
                    document,
                )
            _check_vocabulary(vectorizer, texts, documents)
            _check_hashing(rng, vectorizer, texts[:20], documents[:20])
            if settings.tokenizer.word_function is None:
                _check_loading(rng, vectorizer, texts[:20], folder)
        except BaseException as error:
            error.add_note(f"Repeat with --rule {rule} --seed {seed - 1}: {vectorizer}")
            raise
        done += len(texts)
    assert_one_signature_each()
    print(f"{rule}: {done:,} documents, no mismatch")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=10_000, help="for each rule")
    parser.add_argument("--rule", choices=RULES, action="append")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_folder:
        for name in arguments.rule or RULES:
            run(name, arguments.documents, arguments.seed, Path(scratch_folder))
