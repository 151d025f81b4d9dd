"""Remarks on the data that do not stop the work."""

import warnings
from collections.abc import Sequence

from fastbow.errors import DataWarning

_EXAMPLES = 5


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)


def examples(values: Sequence[object]) -> str:
    """The first few values, for a message."""
    more = f" and {len(values) - _EXAMPLES:,} more" if len(values) > _EXAMPLES else ""
    return ", ".join(map(repr, values[:_EXAMPLES])) + more
