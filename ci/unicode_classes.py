"""Write the character classes of the "unicode" rule, from `regex`'s copy of Unicode 18.0.0.

    python -m ci.unicode_classes

Saved models depend on these classes: a newer version must go in a new file, beside this one.
"""

from importlib.metadata import metadata
from pathlib import Path

import regex

VERSION = "18.0.0"
PATH = Path(__file__).parent.parent / "fastbow" / "_tokenize" / f"unicode-{VERSION}.txt"
CLASSES = {
    "invisible": r"\p{Default_Ignorable_Code_Point}--[\u200b]",
    "mark": r"\p{M}\p{Emoji_Modifier}",
    "flag_half": r"\p{Regional_Indicator}",
    "emoji": r"\p{Extended_Pictographic}",
    "letter": r"\p{L}\p{N}",
    "unspaced": r"\p{Ideographic}\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Bopomofo}\p{Yi}"
    r"\p{Javanese}\p{Balinese}\p{Line_Break=Complex_Context}--\p{Nd}",
    "punctuation": r"\p{P}\p{S}--[\ufffd]",
    # Vowel signs of Indic scripts and Thai, and kana voicing marks, are spelling, not accents.
    "accent": r"[\p{Mn}&&"
    r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u1ab0-\u1aff\u1dc0-\u1dff]]",
}


def generate():
    """A line for each class: its name, then where each of its ranges starts and stops, in hex."""
    if f"supports Unicode {VERSION}" not in metadata("regex")["Description"]:
        raise SystemExit(f"The installed regex does not have Unicode {VERSION}.")
    everything = "".join(map(chr, range(0x110000)))
    lines = []
    for name, members in CLASSES.items():
        runs = regex.finditer(f"[{members}]+", everything, regex.VERSION1)
        lines.append(" ".join([name, *(f"{edge:x}" for run in runs for edge in run.span())]))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PATH.write_text(generate(), "ascii")
