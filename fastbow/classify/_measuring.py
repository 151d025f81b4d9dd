"""Measure predictions against labels, a block at a time: all probabilities at once may not fit."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from fastbow._engine import Documents
from fastbow._support.threads import Lender
from fastbow.classify._data.folds import fingerprints
from fastbow.classify._data.labels import Labels, Targets, as_matrix, hits, is_majority
from fastbow.classify._data.notes import check_unknown_share, examples, warn
from fastbow.classify._data.parts import Part, read_matched
from fastbow.classify._data.rows import Resources
from fastbow.classify._fitting.decision import Decision
from fastbow.classify._models.sequence import SequenceModel
from fastbow.classify._scorer import Trained
from fastbow.classify.evaluation import ClassFigures, Evaluation, Mistake, accuracy_interval
from fastbow.kernels.ranking import count_ranks

_RELIABILITY_BINS, _ROWS_IN_A_BIN = 10, 30
_CUTOFFS = (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_CURVE_POINTS = 200
_PROBABILITIES_KEPT = 2**22  # More are computed again for the ranks.
_LEAST = np.finfo(float).eps


def _joined(blocks: list[np.ndarray], labels: Labels) -> Targets:
    if not labels.multi_label:
        return np.concatenate(blocks)
    return as_matrix(scipy.sparse.vstack(blocks, "csr"), len(labels.classes))


def _compact(chosen: np.ndarray) -> Targets:
    return chosen if chosen.ndim == 1 else csr_array(chosen)


def accuracy(trained: Trained, decision: Decision, data: Any, resources: Resources) -> float:
    labels, part = read_matched(trained.labels, data, resources.memory)
    blocks = trained.map(
        lambda _, texts: _compact(decision.of(trained.model.scores(texts))),
        part.texts,
        *resources[1:],
    )
    return float(np.average(hits(part.targets, _joined(blocks, labels)), weights=part.weights))


class _Findings(NamedTuple):
    """One for each row, but for `of_labels`: the probability of each true label, row by row."""

    confidence: np.ndarray
    loss: np.ndarray
    claimed: np.ndarray  # the probability of the likeliest class
    top_is_right: np.ndarray
    of_labels: np.ndarray


def _findings(probabilities: np.ndarray, chosen: np.ndarray, members: csr_array) -> _Findings:
    truth, rows, top = members.toarray(), np.arange(len(chosen)), probabilities.argmax(axis=1)
    of_labels = probabilities[truth]
    if chosen.ndim == 1:
        confidence, loss = probabilities[rows, chosen], -np.log(of_labels.clip(_LEAST))
    else:
        chosen = np.pad(chosen, [(0, 0), (0, truth.shape[1] - chosen.shape[1])])
        # That of the likeliest label given wrongly, or failing that, of the likeliest missed.
        extra, missed = chosen & ~truth, truth & ~chosen
        confidence = (probabilities * np.where(extra.any(axis=1)[:, None], extra, missed)).max(
            axis=1
        )
        loss = -np.log(np.where(truth, probabilities, 1 - probabilities).clip(_LEAST)).mean(axis=1)
    return _Findings(confidence, loss, probabilities[rows, top], truth[rows, top], of_labels)


def measure(
    trained: Trained, decision: Decision, data: Any, resources: Resources, mistakes: int
) -> Evaluation:
    """The labels may have classes that the model lacks. It gives those a probability of 0."""
    labels, part = read_matched(trained.labels, data, resources.memory)
    model, count, targets = trained.model, len(labels.classes), part.targets
    if unseen := labels.names[len(trained.labels.classes) :]:
        warn(f"These labels were not in training, and count as mistakes: {examples(unseen)}.")
    members, kept = as_matrix(targets, count), dict[int, np.ndarray]()

    def each_block(work: Callable[[slice, Documents, np.ndarray], Any]) -> list[Any]:
        def with_probabilities(rows: slice, texts: Documents) -> Any:
            if (probabilities := kept.get(rows.start)) is None:
                probabilities = decision.probabilities(model.scores(texts))
                if part.rows * count <= _PROBABILITIES_KEPT:
                    kept[rows.start] = probabilities
            return work(rows, texts, probabilities)

        return trained.map(with_probabilities, part.texts, *resources[1:])

    def widened(probabilities: np.ndarray) -> np.ndarray:
        return np.pad(probabilities, [(0, 0), (0, len(unseen))]) if unseen else probabilities

    def examine(rows: slice, texts: Documents, probabilities: np.ndarray) -> tuple[Any, ...]:
        chosen = decision.chosen(probabilities)
        found = _findings(widened(probabilities), chosen, members[rows])
        cut = model.cut_share(texts) if isinstance(model, SequenceModel) else 0
        return _compact(chosen), found, (model.unknown_share(texts), cut), texts.size + 1

    chosen, findings, shares, sizes = zip(*each_block(examine), strict=True)
    predicted = _joined(list(chosen), labels)
    found = _Findings(*map(np.concatenate, zip(*findings, strict=True)))
    unknown_share, cut_share = np.average(shares, axis=0, weights=sizes).tolist()
    check_unknown_share(unknown_share)
    ranks = _Ranks(members, found.of_labels)
    each_block(lambda rows, texts, probabilities: ranks.add(widened(probabilities)))

    right = hits(targets, predicted)
    wrong = np.flatnonzero(~right)
    worst = wrong[np.argsort(-found.confidence[wrong], kind="stable")[:mistakes]]
    classes, macro_f1, micro_f1 = _class_figures(
        labels, members, as_matrix(predicted, count), ranks
    )
    is_binary = trained.labels.outputs == 1
    ranked = [each for each in (classes[1:2] if is_binary else classes) if each.roc_auc is not None]
    claimed, top_is_right = found.claimed, found.top_is_right
    reliability = _reliability(claimed, top_is_right)
    return Evaluation(
        rows=part.rows,
        accuracy=float(right.mean()),
        accuracy_interval=accuracy_interval(right),
        baseline_accuracy=float(is_majority(targets, trained.majority).mean()),
        macro_f1=macro_f1,
        micro_f1=micro_f1,
        roc_auc=_mean([each.roc_auc for each in ranked]),
        average_precision=_mean([each.average_precision for each in ranked]),
        log_loss=float(found.loss.mean()),
        calibration_error=float(np.abs(np.diff(reliability)).mean()),
        reliability=reliability,
        precision_recall=ranks.curve(1) if is_binary and ranked else None,
        coverage=_coverage(
            *((claimed, top_is_right) if labels.multi_label else (found.confidence, right))
        ),
        classes=classes,
        confused=None if labels.multi_label else _confused(targets, predicted),
        mistakes=_mistakes(labels, part, predicted, worst, found.confidence),
        seen_in_training=trained.seen.among(
            fingerprints(part.texts, resources.threads), "evaluated"
        ),
        unknown_term_share=unknown_share,
        cut_word_share=cut_share if isinstance(model, SequenceModel) else None,
    )


class _Ranks:
    """For each true label of each text, how many texts the model finds as likely to have it."""

    def __init__(self, members: csr_array, of_labels: np.ndarray) -> None:
        self._rows, classes = members.shape
        self._marks = of_labels[np.lexsort((of_labels, members.indices))]
        self._splits = np.append(0, np.bincount(members.indices, minlength=classes).cumsum())
        self._counters = Lender(lambda: np.zeros((2, len(of_labels)), np.int64))

    def add(self, probabilities: np.ndarray) -> None:
        counts = self._counters.take()
        count_ranks(probabilities, self._marks, self._splits, counts)
        self._counters.give_back(counts)

    def _of(self, number: int) -> tuple[np.ndarray, ...]:
        """A class's rising marks; its own texts that reach each; all that reach, and pass, each."""
        own = slice(*self._splits[number : number + 2])
        counts = np.sum([each[:, own] for each in self._counters.idle], axis=0)
        marks = self._marks[own]
        return (
            marks,
            len(marks) - marks.searchsorted(marks),
            *counts[:, ::-1].cumsum(axis=1)[:, ::-1],
        )

    def areas(self, number: int) -> tuple[float | None, float | None]:
        """ROC AUC and average precision, if there are texts with the label and without."""
        marks, own, reaching, passing = self._of(number)
        if not (pairs := len(marks) * (self._rows - len(marks))):
            return None, None
        misordered = ((reaching + passing).sum() - len(marks) ** 2) / 2
        return float(1 - misordered / pairs), float((own / reaching).mean())

    def curve(self, number: int) -> list[tuple[float, float, float]]:
        marks, own, reaching, _ = self._of(number)
        shown = np.unique(
            marks.searchsorted(marks[np.linspace(0, len(marks) - 1, _CURVE_POINTS, dtype=int)])
        )
        points = np.column_stack([marks, own / reaching, own / len(marks)])[shown]
        return list(map(tuple, points.tolist()))


def _class_figures(
    labels: Labels, members: csr_array, answers: csr_array, ranks: _Ranks
) -> tuple[list[ClassFigures], float, float]:
    """Also macro and micro F1, over the classes that occur or are predicted."""
    support, given, right = (m.sum(axis=0) for m in (members, answers, members.multiply(answers)))
    others, either = members.shape[0] - support, support + given
    f1 = 2 * right / either.clip(1)
    specificity = (others - given + right) / others.clip(1)
    columns = support, right / given.clip(1), right / support.clip(1), specificity, f1
    areas = zip(*map(ranks.areas, range(len(support))), strict=True)
    classes = list(map(ClassFigures, labels.names, *(each.tolist() for each in columns), *areas))
    return classes, _mean(f1[either > 0]) or 0.0, float(2 * right.sum() / max(either.sum(), 1))


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _reliability(claimed: np.ndarray, right: np.ndarray) -> list[tuple[float, float]]:
    """Bins of equal count, so the expected calibration error is a plain mean."""
    count = np.clip(len(claimed) // _ROWS_IN_A_BIN, 1, _RELIABILITY_BINS)
    bins = np.quantile(claimed, np.arange(1, count) / count).searchsorted(claimed)
    return [
        (float(claimed[bins == n].mean()), float(right[bins == n].mean())) for n in np.unique(bins)
    ]


def _coverage(confidence: np.ndarray, right: np.ndarray) -> list[tuple[float, float, float]]:
    answered = ((float(cutoff), confidence >= cutoff) for cutoff in _CUTOFFS)
    return [
        (c, float(rows.mean()), float(right[rows].mean())) for c, rows in answered if rows.any()
    ]


def _confused(targets: np.ndarray, predicted: np.ndarray) -> list[tuple[int, int, int]]:
    counts = Counter(zip(targets.tolist(), predicted.tolist(), strict=True))
    return [(*pair, count) for pair, count in sorted(counts.items())]


def _mistakes(
    labels: Labels, part: Part, predicted: Targets, rows: np.ndarray, confidence: np.ndarray
) -> list[Mistake]:
    rising = np.sort(rows)
    texts = dict(zip(rising, part.texts.take(rising).whole().read_all(), strict=True))
    return [
        Mistake(
            int(row),
            texts[row].decode(errors="replace"),
            labels.plain(part.targets, row),
            labels.plain(predicted, row),
            float(confidence[row]),
        )
        for row in rows
    ]
