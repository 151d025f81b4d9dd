"""Imports of optional dependencies."""

import importlib
from types import ModuleType


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, or say which extra of fastbow brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This feature needs {error.name}, which is not installed. "
            f'In the fastbow folder, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise ImportError(f"{module} is installed, but fails to import: {error!r}") from error
