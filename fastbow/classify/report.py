"""One self-contained HTML page about a model and its evaluation."""

import base64
import io
from collections.abc import Sequence
from importlib import resources
from typing import Any

import numpy as np

from fastbow._support.extras import require
from fastbow.classify.classifier import TextClassifier
from fastbow.classify.evaluation import Evaluation, training_headline

_MAX_CLASSES_IN_MATRIX = 20
_CONFUSED_PAIRS = 15


def render_report(
    classifier: TextClassifier, evaluation: Evaluation, title: str, notes: Sequence[str] = ()
) -> str:
    """The page. Users' text is escaped, and is never drawn into a picture."""
    jinja2 = require("jinja2", extra="cli")
    source = resources.files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    confusion, large = evaluation.confusion, len(evaluation.classes) > _MAX_CLASSES_IN_MATRIX
    numbers = {id(each): number for number, each in enumerate(evaluation.classes, 1)}
    return environment.from_string(source).render(
        title=title,
        notes=notes,
        evaluation=evaluation,
        training=training_headline(classifier.training_),
        versions=classifier.training_["versions"],
        top_terms=classifier.top_terms(),
        reliability=_reliability(evaluation.reliability),
        curves=_curves(classifier.training_) if "curves" in classifier.training_ else None,
        precision_recall=evaluation.precision_recall and _precision_recall(evaluation),
        confusion=None if large else confusion,
        heat_map=_heat_map(np.array(confusion)) if large and confusion else None,
        confused=evaluation.most_confused(_CONFUSED_PAIRS) if large else None,
        classes=[(numbers[id(each)], each) for each in evaluation.worst_classes()],
    )


def _axes(x_label: str, y_label: str) -> Any:
    figure = require("matplotlib.figure", extra="cli").Figure((4.6, 3.8), layout="constrained")
    return figure.add_subplot(xlabel=x_label, ylabel=y_label)


def _picture(axes: Any) -> str:
    svg = io.BytesIO()
    axes.figure.savefig(svg, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _reliability(points: list[tuple[float, float]]) -> str:
    axes = _axes("Probability given to the likeliest class", "Share that was right")
    low = max(float(np.min(points)) - 0.1, 0)
    axes.plot([low, 1], [low, 1], "--", color="gray", label="perfect")
    axes.plot(*zip(*points, strict=True), "o-", label="this model")
    axes.locator_params(nbins=5)
    axes.legend()
    return _picture(axes)


def _precision_recall(evaluation: Evaluation) -> str:
    axes = _axes("Recall", "Precision")
    _, precision, recall = np.array(evaluation.precision_recall).T
    axes.step([*recall, 0], [*precision, precision[-1]], where="post", label="at each threshold")
    second = evaluation.classes[1]
    axes.plot(second.recall, second.precision, "o", label="at the one in use")
    axes.axhline(second.support / evaluation.rows, linestyle="--", color="gray", label="chance")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return _picture(axes)


def _curves(training: dict[str, Any]) -> str:
    axes = _axes("Epoch", "Loss")
    for key, losses in training["curves"].items():
        name = "training" if key == "loss" else "validation"
        axes.plot(range(1, len(losses) + 1), losses, ".-", label=name)
    axes.axvline(training["best_epoch"], linestyle="--", color="gray", label="weights kept")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return _picture(axes)


def _heat_map(confusion: np.ndarray) -> str:
    axes = _axes("Predicted class, by its number below", "True class")
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
    edge = len(confusion) + 0.5
    # Mistakes are what the eye looks for, and they are faint beside the diagonal.
    scale = require("matplotlib.colors", extra="cli").PowerNorm(0.4, 0, 1)
    image = axes.imshow(shares, "Blues", scale, extent=(0.5, edge, edge, 0.5), interpolation="none")
    axes.figure.colorbar(image, label="Share of the true class")
    return _picture(axes)
