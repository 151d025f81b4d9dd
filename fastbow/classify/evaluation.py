"""How good a classifier's predictions are."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from fastbow.classify.labels import Labels
from fastbow.classify.model import Part

_RELIABILITY_BINS = 10


@dataclass(frozen=True)
class ClassFigures:
    """A ratio is 0 where its denominator is 0."""

    label: Any
    support: int
    precision: float
    recall: float
    specificity: float
    f1: float


@dataclass(frozen=True)
class Mistake:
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
    log_loss: float
    calibration_error: float
    reliability: list[tuple[float, float]]
    classes: list[ClassFigures]
    confusion: list[list[int]] | None
    mistakes: list[Mistake]
    seen_in_training: int
    unknown_term_share: float
    cut_word_share: float | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def headline(self) -> dict[str, str]:
        """The main figures, named and formatted for people."""
        low, high = self.accuracy_interval
        multi_label = self.confusion is None
        figures = {
            "Texts": f"{self.rows:,}",
            "All labels right" if multi_label else "Accuracy": f"{self.accuracy:.1%}",
            "95% interval": f"{low:.1%} to {high:.1%}",
            "Majority baseline": f"{self.baseline_accuracy:.1%}",
            "Macro F1": f"{self.macro_f1:.3f}",
            "Micro F1": f"{self.micro_f1:.3f}" if multi_label else None,
            "Log loss": f"{self.log_loss:.3f}",
            "Calibration error": f"{self.calibration_error:.1%}",
            "Also in training": f"{self.seen_in_training:,}",
            "Unknown terms": f"{self.unknown_term_share:.1%}",
            "Words cut off": None if self.cut_word_share is None else f"{self.cut_word_share:.1%}",
        }
        return {name: figure for name, figure in figures.items() if figure is not None}

    def most_confused(self, top: int) -> list[tuple[Any, Any, int]]:
        """The commonest kinds of mistake, as (true label, predicted label, count)."""
        pairs = [
            (true.label, predicted.label, count)
            for true, counts in zip(self.classes, self.confusion or (), strict=False)
            for predicted, count in zip(self.classes, counts, strict=True)
            if count and predicted is not true
        ]
        return sorted(pairs, key=lambda pair: -pair[2])[:top]

    def __repr__(self) -> str:
        return "\n".join(f"{name:<18} {figure}" for name, figure in self.headline().items())


def training_headline(facts: dict[str, Any]) -> dict[str, str]:
    """A classifier's `training_`, named and formatted for people."""
    forms = {
        "model": ("Model", "{}"),
        "rows": ("Texts", "{:,}"),
        "duplicates": ("Duplicates", "{:,}"),
        "validation_rows": ("Validated on", "{:,}"),
        "features": ("Features", "{:,}"),
        "best_epoch": ("Best epoch", "{}"),
        "sequence_length": ("Sequence length", "{:,} words"),
        "embedding_coverage": (
            "Embeddings cover",
            "{0[vocabulary]:.1%} of the vocabulary, {0[text]:.1%} of the text",
        ),
    }
    return {name: form.format(facts[key]) for key, (name, form) in forms.items() if key in facts}


def hits(targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Whether each row is right, in all of its labels."""
    return (targets == predicted).reshape(len(targets), -1).all(axis=1)


def accuracy_interval(right: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% interval."""
    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return float(low), float(high)


def majority(targets: np.ndarray) -> np.ndarray:
    """The commonest class, or the commonest set of labels."""
    if targets.ndim == 1:
        return np.asarray(np.bincount(targets).argmax())
    _, first, counts = np.unique(
        np.packbits(targets, axis=1), axis=0, return_index=True, return_counts=True
    )
    return targets[first[counts.argmax()]]


def measure(
    labels: Labels,
    part: Part,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    baseline: np.ndarray,
    mistakes: int,
    **of_the_texts: Any,
) -> Evaluation:
    """`labels` may end in classes that the model lacks. It gives those a probability of 0."""
    texts, targets, _ = part
    numbers = np.arange(len(labels.classes))
    probabilities = np.pad(probabilities, [(0, 0), (0, len(numbers) - probabilities.shape[1])])
    if labels.multi_label:
        confidence = np.where(predicted, probabilities, 1 - probabilities)
        confidence = np.where(predicted != targets, confidence, 0).max(axis=1)
        log_loss = metrics.log_loss(targets.ravel(), probabilities.ravel(), labels=[False, True])
        confusion = None
    else:
        confidence = probabilities[np.arange(len(targets)), predicted]
        log_loss = metrics.log_loss(targets, probabilities, labels=numbers)
        confusion = metrics.confusion_matrix(targets, predicted, labels=numbers).tolist()

    right = hits(targets, predicted)
    wrong = np.flatnonzero(~right)
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:mistakes]]
    counts = metrics.multilabel_confusion_matrix(targets, predicted, labels=numbers)
    occurring = numbers[counts[:, 0, 0] < len(targets)]
    macro_f1, micro_f1 = (
        metrics.f1_score(targets, predicted, labels=occurring, average=average, zero_division=0)
        if len(occurring)
        else 0.0
        for average in ("macro", "micro")
    )
    calibration_error, reliability = _calibration(targets, probabilities)
    return Evaluation(
        rows=len(targets),
        accuracy=float(right.mean()),
        accuracy_interval=accuracy_interval(right),
        baseline_accuracy=float(hits(targets, baseline).mean()),
        macro_f1=float(macro_f1),
        micro_f1=float(micro_f1),
        log_loss=float(log_loss),
        calibration_error=calibration_error,
        reliability=reliability,
        classes=_class_figures(labels, targets, predicted, counts),
        confusion=confusion,
        mistakes=[
            Mistake(
                int(row),
                texts[row].as_py().decode(errors="replace"),
                labels.plain(targets[row]),
                labels.plain(predicted[row]),
                float(confidence[row]),
            )
            for row in worst
        ],
        **of_the_texts,
    )


def _class_figures(
    labels: Labels, targets: np.ndarray, predicted: np.ndarray, counts: np.ndarray
) -> list[ClassFigures]:
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        targets, predicted, labels=np.arange(len(labels.classes)), zero_division=0
    )
    specificity = counts[:, 0, 0] / np.maximum(counts[:, 0].sum(axis=1), 1)
    columns = (support.astype(int), precision, recall, specificity, f1)
    return list(map(ClassFigures, labels.names, *(column.tolist() for column in columns)))


def _calibration(
    targets: np.ndarray, probabilities: np.ndarray
) -> tuple[float, list[tuple[float, float]]]:
    """How often each text's likeliest class is right, against the probability given to it."""
    rows, top = np.arange(len(targets)), probabilities.argmax(axis=1)
    right = targets == top if targets.ndim == 1 else targets[rows, top]
    claimed = probabilities[rows, top]
    # Bins of equal count, so the expected calibration error is a plain mean.
    bins = int(np.clip(len(rows) // 30, 1, _RELIABILITY_BINS))
    observed, expected = calibration_curve(
        right, claimed, pos_label=True, n_bins=bins, strategy="quantile"
    )
    points = list(zip(expected.tolist(), observed.tolist(), strict=True))
    return float(np.abs(observed - expected).mean()), points
