"""Progress through blocks of documents. Short work does not even import the bar."""

import time
from collections.abc import Iterable, Iterator

from fastbow.bar import QUIET_SECONDS, bar
from fastbow.documents import Documents, only_block


def with_progress(
    blocks: Iterable[Documents], task: str, total: int | None, wanted: bool
) -> Iterable[Documents]:
    """Pass blocks on. After a second, and only on a terminal, show how far they have come."""
    return _shown(blocks, task, total) if wanted and not only_block(blocks) else blocks


def _shown(blocks: Iterable[Documents], task: str, total: int | None) -> Iterator[Documents]:
    blocks = iter(blocks)
    deadline = time.monotonic() + QUIET_SECONDS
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
