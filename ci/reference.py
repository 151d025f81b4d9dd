"""Write the reference to the folder that is given."""

import sys
from pathlib import Path

import pdoc

from fastbow import *  # noqa: F403 These names load on first use, and pdoc sees only loaded ones.

MODULES = [
    "fastbow",
    "fastbow.classify",
    "fastbow.classify.report",
    "fastbow.corpus",
    "fastbow.dask",
    "fastbow.keras",
    "fastbow.sklearn",
]

if __name__ == "__main__":
    for name in MODULES:
        for cls in pdoc.doc.Module.from_name(name).classes:
            # pdoc would leave out what a class has from a base beside it, such as `to_sklearn`.
            for (home, _), members in cls.inherited_members.items():
                if home.startswith(f"{name}.") and not home.startswith("fastbow._"):
                    cls.own_members += [member for member in members if member.docstring]
    pdoc.render.configure(docformat="google", show_source=False)
    pdoc.pdoc(*MODULES, output_directory=Path(sys.argv[1]))
