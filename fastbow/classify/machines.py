"""One linear support vector machine for each score, its class against the rest."""

import warnings
from collections.abc import Iterator

import numpy as np
import sklearn
from joblib import Parallel, delayed
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from fastbow.bar import bar
from fastbow.classify.model import Recipe
from fastbow.memory import release_freed_memory

# Work is entries times classes. liblinear gets through about 10**8 a second.
_WORK_OF_A_CALL = 40_000_000
_WORK_WORTH_PROCESSES = 300_000_000
_MANY_ENTRIES = 2_000_000
_TOLERANCE = 0.1  # liblinear's own default. scikit-learn's takes longer, for the same accuracy.


def fit_machines(
    features: csr_array, targets: np.ndarray, row_weights: np.ndarray, C: float, recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, shape (features, outputs), and the biases."""
    if features.nnz > _MANY_ENTRIES:
        release_freed_memory()
    groups = _groups(targets, recipe.outputs, max(_WORK_OF_A_CALL // features.nnz, 1))
    # Processes, because liblinear's one random generator would make threads unrepeatable.
    many = recipe.outputs > 1 and features.nnz * recipe.outputs > _WORK_WORTH_PROCESSES
    results = Parallel(-1 if many else 1, return_as="generator")(
        delayed(_fit_group)(features, *group, row_weights, C, recipe.seed) for group in groups
    )
    fitted = np.empty((features.shape[1] + 1, recipe.outputs), np.float32)
    done = 0
    with bar("Training", total=recipe.outputs, wanted=recipe.progress) as shown:
        for machines in results:
            fitted[:, done : done + len(machines)] = machines.T
            done += len(machines)
            shown.update(len(machines))
    return fitted[:-1], fitted[-1]


def _groups(targets: np.ndarray, outputs: int, size: int) -> Iterator[tuple[np.ndarray, int]]:
    """Classes to fit in one call, which copies the features once for them all.

    Yields each row's class, counted within the group or else -1, and the number of classes.
    """
    if targets.ndim == 2 or outputs == 1:
        for members in targets.reshape(len(targets), outputs).T:
            yield members.astype(np.int32) - 1, 1
        return
    for first in range(0, outputs, size):
        count = min(size, outputs - first)
        yield np.where((targets >= first) & (targets < first + count), targets - first, -1), count


def _fit_group(
    features: csr_array, classes: np.ndarray, count: int, weights: np.ndarray, C: float, seed: int
) -> np.ndarray:
    """For each class, its weights followed by its bias."""
    machines = np.zeros((count + 1, features.shape[1] + 1), np.float32)  # the last is for the rest
    machines[:, -1] = -1
    if (classes == classes[0]).all():
        machines[classes[0], -1] = 1
        return machines[:-1]
    solver = LinearSVC(C=C, dual=True, tol=_TOLERANCE, random_state=seed)
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # slow, or few rows a class
        sklearn.config_context(assume_finite=True),
    ):
        solver.fit(features, classes, sample_weight=weights)
    fitted = np.column_stack([solver.coef_, solver.intercept_])
    machines[solver.classes_] = fitted if len(fitted) > 1 else np.vstack([-fitted, fitted])
    return machines[:-1]
