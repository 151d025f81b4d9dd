"""The progress bar: on a terminal only, once the work has lasted, and gone when it ends."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

_QUIET_SECONDS = 1.0


def bar(task: str, items: Any = None, *, wanted: bool = True, **options: Any) -> Any:
    """A `tqdm`, which takes the `options`."""
    from tqdm import tqdm

    options.setdefault("delay", _QUIET_SECONDS)
    return tqdm(items, task, leave=False, disable=None if wanted else True, **options)


def with_progress(blocks: Iterable[Any], task: str, total: int | None) -> Iterator[Any]:
    """Pass on blocks, counting their `rows`. Short work does not even import the bar."""
    blocks = iter(blocks)
    deadline = time.monotonic() + _QUIET_SECONDS
    done = 0
    for block in blocks:
        yield block
        done += block.rows
        if time.monotonic() > deadline:
            break
    else:
        return

    with bar(task, total=total, initial=done, unit=" texts", unit_scale=True, delay=0) as shown:
        for block in blocks:
            yield block
            shown.update(block.rows)
