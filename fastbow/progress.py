"""A progress bar for work that turns out to be long."""

import time
from collections.abc import Iterable, Iterator

from fastbow.documents import Documents, only_block

_QUIET_SECONDS = 1.0


def with_progress(
    blocks: Iterable[Documents], task: str, total: int | None, wanted: bool
) -> Iterable[Documents]:
    """Pass blocks on. After a second, and only on a terminal, show how far they have come."""
    return _shown(blocks, task, total) if wanted and not only_block(blocks) else blocks


def _shown(blocks: Iterable[Documents], task: str, total: int | None) -> Iterator[Documents]:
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

    from tqdm import tqdm

    with tqdm(
        desc=task,
        total=total,
        initial=done,
        unit=" texts",
        unit_scale=True,
        disable=None,
        leave=False,
    ) as bar:
        for block in blocks:
            yield block
            bar.update(block.rows)
