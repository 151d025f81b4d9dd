"""One Dask task for each part of the data."""

from collections.abc import Callable, Iterable
from typing import Any

from fastbow._support.extras import require

Task = Callable[[Any, Any, str], Iterable[Any]]


def map_parts(task: Task, shared: Any, parts: list[Any]) -> Any:
    """A Bag of what `task(shared, part, name)` yields. The names sort as the parts do."""
    dask, bags = (require(module, extra="dask") for module in ("dask", "dask.bag"))
    shared, run = dask.delayed(shared, traverse=False), dask.delayed(_run)
    digits = max(len(str(len(parts))), 5)
    return bags.from_delayed(
        [
            run(task, shared, dask.delayed(part, traverse=False), number, digits)
            for number, part in enumerate(parts)
        ]
    )


def _run(task: Task, shared: Any, part: Any, number: int, digits: int) -> list[Any]:
    try:
        return list(task(shared, part, f"part-{number:0{digits}}"))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In partition {number}: {error}") from error
