"""Labels that were typed in more than one way."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

from fastbow.corpus.options import CorpusError, flag

_STRAY_ENDING = re.compile(r"(?<=\d)\.0+$|(?<=\w)\.$")


def respelled(labels: list[Any], rows: list[Any], policy: str | None) -> list[Any]:
    """Refuse, "merge" or "keep" labels such as Spam and spam, or 1 and 1.0."""
    if policy not in (None, "merge", "keep"):
        raise CorpusError(f"similar_labels is 'merge' or 'keep', not {policy!r}.")
    if policy == "keep":
        return labels
    counts = Counter(name for label in labels for name in _names(label) if name is not None)
    commonest: dict[str, Any] = {}
    usual = {name: commonest.setdefault(_gist(name), name) for name, _ in counts.most_common()}
    odd = next((name for name in usual if usual[name] != name), None)
    if odd is None:
        return labels
    if policy is None:
        row = next(row for row, label in zip(rows, labels, strict=True) if odd in _names(label))
        raise CorpusError(
            f"The label {odd!r} (row {row}) looks like another spelling of {usual[odd]!r}. "
            f"Pass {flag('similar_labels')}: merge to make them one class, or keep for two."
        )
    return [
        [usual.get(name) for name in label] if isinstance(label, list) else usual.get(label)
        for label in labels
    ]


def _names(label: Any) -> Iterable[Any]:
    return label if isinstance(label, list) else (label,)


def _gist(name: object) -> str:
    return _STRAY_ENDING.sub("", unicodedata.normalize("NFKC", str(name)).casefold())
