"""Drop-in replacements for the text vectorizers of scikit-learn. See docs/sklearn.md."""

from fastbow._support.extras import require

require("sklearn", extra="sklearn")

from sklearn.feature_extraction.text import TfidfTransformer  # noqa: E402

from fastbow.sklearn._drop_ins import (  # noqa: E402
    CountVectorizer,
    HashingVectorizer,
    TfidfVectorizer,
)

__all__ = ["CountVectorizer", "HashingVectorizer", "TfidfTransformer", "TfidfVectorizer"]

# Pickles name this package, so the modules inside it are free to move.
CountVectorizer.__module__ = HashingVectorizer.__module__ = TfidfVectorizer.__module__ = __name__
