"""From labelled texts to a trained, measured and saved classifier. See docs/classifier.md."""

from fastbow.classify.classifier import TextClassifier
from fastbow.classify.evaluation import Evaluation
from fastbow.classify.explanation import Explanation
from fastbow.errors import DataWarning

__all__ = ["DataWarning", "Evaluation", "Explanation", "TextClassifier"]
