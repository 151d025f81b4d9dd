"""The Python blocks of each page run as one script, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SCRIPTS = {
    name: "\n".join(re.findall(r"^```python\n(.*?)^```", path.read_text("utf-8"), re.S | re.M))
    for name, path in PAGES.items()
}


@pytest.mark.parametrize("name", [name for name, script in SCRIPTS.items() if script])
def test_code_runs(name, tmp_path):
    (tmp_path / "page.py").write_text(SCRIPTS[name], "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_links_lead_to_files():
    links = [
        path.parent / target
        for path in PAGES.values()
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", path.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
