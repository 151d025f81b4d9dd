"""How good a classifier's predictions are."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

_MOST_CLASSES_IN_A_MATRIX = 1000
_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations


@dataclass(frozen=True)
class ClassFigures:
    """A ratio is 0 where its denominator is 0; the areas are None unless some texts are in the
    class and some are not."""

    label: Any
    support: int
    precision: float
    recall: float
    specificity: float
    f1: float
    roc_auc: float | None
    average_precision: float | None


@dataclass(frozen=True)
class Mistake:
    """A text that was labelled wrongly. `confidence` is the probability of the wrong label."""

    row: int | str
    text: str
    label: Any
    predicted: Any
    confidence: float


@dataclass(frozen=True)
class Evaluation:
    """The result of `TextClassifier.evaluate`. docs/classifier.md defines each figure."""

    rows: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    baseline_accuracy: float
    macro_f1: float
    micro_f1: float
    roc_auc: float | None
    average_precision: float | None
    log_loss: float
    calibration_error: float
    reliability: list[tuple[float, float]]
    precision_recall: list[tuple[float, float, float]] | None
    coverage: list[tuple[float, float, float]]
    classes: list[ClassFigures]
    confused: list[tuple[int, int, int]] | None
    mistakes: list[Mistake]
    seen_in_training: int | None
    unknown_term_share: float
    cut_word_share: float | None

    @property
    def confusion(self) -> list[list[int]] | None:
        """`confused` as a matrix, true classes down, for up to 1,000 classes."""
        if self.confused is None or len(self.classes) > _MOST_CLASSES_IN_A_MATRIX:
            return None
        matrix = [[0] * len(self.classes) for _ in self.classes]
        for true, predicted, count in self.confused:
            matrix[true][predicted] = count
        return matrix

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain values."""
        return asdict(self) | {"confusion": self.confusion}

    def headline(self) -> dict[str, str]:
        """The main figures, named and formatted for people."""
        low, high = self.accuracy_interval
        multi_label = self.confused is None
        figures = {
            "Texts": f"{self.rows:,}",
            "All labels right" if multi_label else "Accuracy": f"{self.accuracy:.1%}",
            "95% interval": f"{low:.1%} to {high:.1%}",
            "Majority baseline": f"{self.baseline_accuracy:.1%}",
            "Macro F1": f"{self.macro_f1:.3f}",
            "Micro F1": f"{self.micro_f1:.3f}" if multi_label else None,
            "ROC AUC": _shown("{:.3f}", self.roc_auc),
            "Average precision": _shown("{:.3f}", self.average_precision),
            "Log loss": f"{self.log_loss:.3f}",
            "Calibration error": f"{self.calibration_error:.1%}",
            "Also in training": _shown("{:,}", self.seen_in_training),
            "Unknown terms": f"{self.unknown_term_share:.1%}",
            "Words cut off": _shown("{:.1%}", self.cut_word_share),
        }
        return {name: figure for name, figure in figures.items() if figure is not None}

    def most_confused(self, top: int) -> list[tuple[Any, Any, int]]:
        """The commonest kinds of mistake, as (true label, predicted label, count)."""
        pairs = [
            (self.classes[true].label, self.classes[predicted].label, count)
            for true, predicted, count in self.confused or ()
            if true != predicted
        ]
        return sorted(pairs, key=lambda pair: -pair[2])[:top]

    def worst_classes(self) -> list[ClassFigures]:
        """The classes by rising F1, and among equals the largest first. Absent ones come last."""
        return sorted(self.classes, key=lambda each: (not each.support, each.f1, -each.support))

    def __repr__(self) -> str:
        return "\n".join(f"{name:<18} {figure}" for name, figure in self.headline().items())


def _shown(form: str, figure: float | None) -> str | None:
    return None if figure is None else form.format(figure)


def training_headline(facts: dict[str, Any]) -> dict[str, str]:
    """A classifier's `training_`, named and formatted for people."""
    forms = {
        "model": ("Model", "{}"),
        "rows": ("Texts", "{:,}"),
        "duplicates": ("Duplicates", "{:,}"),
        "validation_rows": ("Validated on", "{:,}"),
        "features": ("Features", "{:,}"),
        "weights": ("Weights kept", "{:,}"),
        "ngrams": ("Word n-grams", "{}"),
        "phrase_weight": ("Phrase weight", "{:g}"),
        "characters": ("Character n-grams", "{}"),
        "C": ("C", "{:g}"),
        "best_epoch": ("Best epoch", "{}"),
        "sequence_length": ("Sequence length", "{:,} words"),
        "embedding_coverage": (
            "Embeddings cover",
            "{0[vocabulary]:.1%} of the vocabulary, {0[text]:.1%} of the text",
        ),
    }
    for name, value in facts.get("chosen", {}).items():
        facts = facts | {
            name: (", ".join(map(str, value)) or "none") if type(value) is list else value
        }
    return {
        name: form.format(facts[key])
        for key, (name, form) in forms.items()
        if facts.get(key) is not None
    }


def accuracy_interval(right: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% interval."""
    rows, share = len(right), float(right.mean())
    middle = rows * share + _Z**2 / 2
    reach = _Z * math.sqrt(rows * share * (1 - share) + _Z**2 / 4)
    return max((middle - reach) / (rows + _Z**2), 0.0), min((middle + reach) / (rows + _Z**2), 1.0)
