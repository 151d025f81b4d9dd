"""From labelled texts to a trained, measured and saved classifier. See docs/classifier.md."""

from fastbow._support.extras import require

require("sklearn", extra="sklearn")

from fastbow.classify.classifier import TextClassifier  # noqa: E402
from fastbow.classify.notes import DataWarning  # noqa: E402

__all__ = ["DataWarning", "TextClassifier"]
