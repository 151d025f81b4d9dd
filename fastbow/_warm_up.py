"""Compile every kernel ahead of its first use."""

import importlib.util

from fastbow._engine import warm_up_stages


def warm_up(*, keras: bool | None = None) -> None:
    """Compile every kernel now, into the cache, so that no later process waits for it.

    The cache serves any machine with the same instruction set, so call this while an image is
    built. `keras` includes the head's kernels; by default, if Keras is installed.
    """
    from fastbow.classify._warm_up import warm_up as warm_up_classifier

    warm_up_stages()
    warm_up_classifier()
    if importlib.util.find_spec("keras") if keras is None else keras:
        from fastbow.keras._warm_up import warm_up as warm_up_head

        warm_up_head()
