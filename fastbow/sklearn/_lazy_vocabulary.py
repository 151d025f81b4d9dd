"""`vocabulary_`: terms for the kernels, and a dict only for those who ask."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from fastbow._engine import Encoder, Scanner, Terms, VocabularyColumns, locate


class _WatchedDict(dict[Any, Any]):
    """Notes any change, after which the kernels' table must be built anew."""

    changed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def change(self: _WatchedDict, *arguments: Any, **keywords: Any) -> Any:
        self.changed = True
        return method(self, *arguments, **keywords)

    return change


_CHANGES = "__setitem__ __delitem__ __ior__ clear pop popitem setdefault update"
for _name in _CHANGES.split():
    setattr(_WatchedDict, _name, _watched(getattr(dict, _name)))


class LazyVocabulary:
    def __init__(
        self, source: Terms | Mapping[Any, Any], learned_by: Scanner | None = None
    ) -> None:
        self._learned_by = learned_by
        self._source = source if isinstance(source, Terms) else _WatchedDict(source)
        self._encoder: tuple[Scanner, Encoder | None] | None = None

    def to_plain(self) -> Any:
        """A dict, or two arrays: a pickle of these names nothing private."""
        source = self._source
        return (source.content, source.offsets) if isinstance(source, Terms) else dict(source)

    @classmethod
    def from_plain(cls, plain: Any) -> "LazyVocabulary":
        return cls(Terms.checked(*plain) if isinstance(plain, tuple) else plain)

    def __len__(self) -> int:
        return len(self._source)

    def as_dict(self) -> dict[Any, Any]:
        source = self._source
        if isinstance(source, Terms):
            source = self._source = _WatchedDict(
                zip(source.to_list(), range(len(source)), strict=True)
            )
        return source

    def names(self) -> list[Any]:
        source = self._source
        return (
            source.to_list()
            if isinstance(source, Terms)
            else sorted(source, key=source.__getitem__)
        )

    def encoder(self, scanner: Scanner) -> Encoder | None:
        """None if a user's dict is not one of strings to the columns 0, 1, 2 and so on."""
        source, known = self._source, self._encoder
        if known is None or known[0] is not scanner or getattr(source, "changed", False):
            terms = source if isinstance(source, Terms) else self._terms_of(source)
            # After `set_params`, the terms may be such as the new analyzer cannot produce.
            learned = terms is source and scanner is self._learned_by
            columns = None if terms is None else VocabularyColumns(scanner, terms, learned=learned)
            encoder = Encoder(scanner, columns, threads=1) if columns else None
            known = self._encoder = scanner, encoder
            if isinstance(source, _WatchedDict):
                source.changed = False
        return known[1]

    def _terms_of(self, source: _WatchedDict) -> Terms | None:
        numbered = sorted(source.values()) == list(range(len(source)))
        if not (numbered and all(isinstance(term, str) for term in source)):
            return None
        try:
            return Terms.copy_of(locate(tuple(self.names())))
        except ValueError:  # a lone surrogate
            return None
