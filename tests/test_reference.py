"""The reference has every public name, and each has a docstring."""

import importlib
import inspect
import runpy
import subprocess
import sys

import pytest

from tests.support import ROOT

SCRIPT = ROOT / "ci" / "reference.py"
MODULES = runpy.run_path(str(SCRIPT))["MODULES"]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    subprocess.run([sys.executable, SCRIPT, folder], check=True, capture_output=True)
    return folder


def public_names(module):
    """Its exports, and their methods and properties that Keras or scikit-learn do not have."""
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in getattr(module, "__all__", [n for n in own if not n.startswith("_")]):
        yield name, (value := getattr(module, name))
        bases = value.__mro__ if inspect.isclass(value) else ()
        foreign = [base for base in bases if not base.__module__.startswith("fastbow")]
        engine = [base for base in bases[1:] if base.__module__.startswith("fastbow._")]
        for base in set(bases) - {*foreign, *engine}:
            for member, found in vars(base).items():
                is_theirs = any(hasattr(other, member) for other in foreign)
                is_code = inspect.isroutine(found) or isinstance(found, property)
                if is_code and not is_theirs and not member.startswith("_"):
                    yield f"{name}.{member}", getattr(value, member)


@pytest.mark.parametrize("module", MODULES)
def test_public_names_are_listed_and_described(pages, module):
    page = (pages / f"{module.replace('.', '/')}.html").read_text("utf-8")
    names = dict(public_names(importlib.import_module(module)))
    assert names
    assert [name for name in names if f'id="{name}"' not in page] == []
    assert [name for name, value in names.items() if not value.__doc__] == []


def test_no_public_module_is_left_out():
    found = {path.stem for path in (ROOT / "fastbow").iterdir() if not path.name.startswith("_")}
    inner = {"cli", "kernels", "py"}
    listed_at_the_top = {"errors", "tokenizer", "vectorizer"}
    assert {f"fastbow.{name}" for name in found - inner - listed_at_the_top} <= set(MODULES)
