"""Remarks on the data that do not stop the work."""

import warnings
from collections.abc import Callable, Sequence

from fastbow._engine import Documents
from fastbow.errors import DataWarning

_EXAMPLES = 5
_MOST, _NEARLY_ALL = 0.7, 0.9
_GLANCE, _TEXTS_TO_CHECK = 8, 200


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)


def examples(values: Sequence[object]) -> str:
    """The first few values, for a message."""
    more = f" and {len(values) - _EXAMPLES:,} more" if len(values) > _EXAMPLES else ""
    return ", ".join(map(repr, values[:_EXAMPLES])) + more


def check_words_are_known(unknown_share: Callable[[Documents], float], texts: Documents) -> None:
    """A glance at a few texts settles the usual case."""
    if texts.rows <= _GLANCE or unknown_share(_spread(texts, _GLANCE)) >= _MOST:
        check_unknown_share(unknown_share(_spread(texts, _TEXTS_TO_CHECK)))


def _spread(texts: Documents, most: int) -> Documents:
    return texts if texts.rows <= most else texts.take(slice(0, None, texts.rows // most + 1))


def check_unknown_share(share: float) -> None:
    if share >= _NEARLY_ALL:
        warn(
            "Nearly all of these words are unknown to the model, so its answers are guesses. "
            "Is this the right column, language and encoding?"
        )
