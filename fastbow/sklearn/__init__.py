"""Drop-in replacements for the text vectorizers of scikit-learn."""

from fastbow._support.extras import require

require("sklearn", extra="sklearn")

from fastbow.sklearn.counting import CountVectorizer, TfidfVectorizer  # noqa: E402
from fastbow.sklearn.hashing import HashingVectorizer  # noqa: E402

__all__ = ["CountVectorizer", "HashingVectorizer", "TfidfVectorizer"]
