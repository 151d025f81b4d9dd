"""Work that libraries would do in vain, and that only the owner of a process may spare them."""

import sys
import threading
from argparse import Namespace

# These pass columns from file to file, and make no Python value that would need pandas' types.
_IN_ARROW_THROUGHOUT = ("predict", "vectorize")


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def shorten(arguments: Namespace) -> None:
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # For a lock that processes share, it would start one.
    if arguments.command in _IN_ARROW_THROUGHOUT and not arguments.scheduler:
        import pyarrow as pa

        # Arrow looks for pandas once, at its first array. That import is a third of a short run.
        sys.meta_path.insert(0, finder := _NoPandas())
        pa.array([None], from_pandas=True)
        sys.meta_path.remove(finder)
