"""Guarding the files that a command writes."""

from pathlib import Path
from typing import Any

from fastbow._support.atomic import file_target
from fastbow.corpus._folders import would_be_read


def check_outputs(outputs: list[Any], inputs: list[Any]) -> None:
    """Refuse, before the work, what could not be written or would destroy another named file."""
    taken: list[Path] = []
    for output in filter(None, outputs):
        path = file_target(output)
        if path in taken or would_be_read(path, inputs):
            raise ValueError(
                f"Writing {output} would overwrite another file that this command names."
            )
        taken.append(path)
