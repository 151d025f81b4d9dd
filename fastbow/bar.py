"""The progress bar: on a terminal only, once the work has lasted, and gone when it ends."""

from typing import Any

QUIET_SECONDS = 1.0


def bar(task: str, items: Any = None, *, wanted: bool = True, **options: Any) -> Any:
    """A `tqdm`, which takes the `options`."""
    from tqdm import tqdm

    options.setdefault("delay", QUIET_SECONDS)
    return tqdm(items, task, leave=False, disable=None if wanted else True, **options)
