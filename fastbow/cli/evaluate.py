"""`fastbow evaluate`, and the presenting of results that `train` shares."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fastbow._support.atomic import replacing
from fastbow._support.extras import require
from fastbow.classify import TextClassifier
from fastbow.classify.evaluation import Evaluation
from fastbow.classify.report import render_report
from fastbow.cli.holding_out import Labelled, named_part, read_labelled, saved_reading
from fastbow.cli.outputs import check_outputs
from fastbow.cli.terminal import print_figures, print_json, print_table

_MAX_CLASSES_SHOWN = 12
_MISTAKES_SHOWN = 5
_TEXT_WIDTH = 70


def run(arguments: Namespace) -> None:
    check_outputs([arguments.report], [arguments.model, arguments.data])
    check_can_present(arguments)
    classifier = TextClassifier.load(arguments.model, threads=arguments.threads)
    data = read_labelled(arguments, arguments.data, **saved_reading(classifier, labelled=True))
    evaluation = evaluated(classifier, named_part(data, "test").spelled_as(classifier.classes_))
    with report_written(arguments, classifier, evaluation):
        if arguments.json:
            print_json(evaluation.to_dict())
        else:
            print_evaluation("Evaluation", evaluation)


def check_can_present(arguments: Namespace) -> None:
    """Name a missing library now, and not after the training."""
    modules = ["jinja2", "matplotlib"] if arguments.report else []
    for module in modules if arguments.json else ["rich", *modules]:
        require(module, extra="cli")


def evaluated(classifier: TextClassifier, data: Labelled) -> Evaluation:
    """The evaluation, with its mistakes named by their rows in the user's file."""
    evaluation = classifier.evaluate(data.texts, data.corpus.labels)
    mistakes = [replace(m, row=data.corpus.row_array[m.row].as_py()) for m in evaluation.mistakes]
    return replace(evaluation, mistakes=mistakes)


@contextmanager
def report_written(
    arguments: Namespace, classifier: TextClassifier, evaluation: Evaluation | None
) -> Iterator[None]:
    """Write the report, if one was asked for, so that it appears only if the block succeeds."""
    if not (arguments.report and evaluation):
        yield
        return
    title = f"The {classifier.model} model on {Path(str(arguments.data)).resolve().name}"
    page = render_report(classifier, evaluation, title, arguments.notes)
    with replacing(arguments.report) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
        yield


def print_evaluation(title: str, evaluation: Evaluation) -> None:
    print_figures(title, evaluation.headline())
    classes = evaluation.classes
    few = len(classes) <= _MAX_CLASSES_SHOWN
    print_table(
        "Classes" if few else "The worst classes (--json and --report list all)",
        ["class", "texts", "precision", "recall", "specificity", "F1"],
        (
            [
                c.label,
                f"{c.support:,}",
                *(f"{x:.3f}" for x in (c.precision, c.recall, c.specificity, c.f1)),
            ]
            for c in evaluation.worst_classes()[:_MAX_CLASSES_SHOWN]
        ),
    )
    if few and evaluation.confusion:
        names = [figures.label for figures in classes]
        rows = ([name, *counts] for name, counts in zip(names, evaluation.confusion, strict=True))
        print_table("Confusion (true down, predicted across)", ["", *names], rows)
    else:
        pairs = evaluation.most_confused(_MISTAKES_SHOWN)
        print_table("Most confused", ["true", "predicted", "texts"], pairs, text=(0, 1))
    print_table(
        "Answering only from a probability on",
        ["cutoff", "texts answered", "right"],
        ([f"{at:.2f}", f"{share:.1%}", f"{right:.1%}"] for at, share, right in evaluation.coverage),
        text=(),
    )
    print_table(
        "Most confident mistakes",
        ["row", "true", "predicted", "confidence", "text"],
        (
            [m.row, m.label, m.predicted, f"{m.confidence:.1%}", _opening(m.text)]
            for m in evaluation.mistakes[:_MISTAKES_SHOWN]
        ),
        text=(1, 2, 4),
    )


def _opening(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _TEXT_WIDTH else f"{line[:_TEXT_WIDTH]}..."
