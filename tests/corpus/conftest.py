import warnings

import pytest

from fastbow import CorpusNote, read_corpus


@pytest.fixture(autouse=True)
def _without_notes():
    warnings.simplefilter("ignore", CorpusNote)


@pytest.fixture
def lay_out(tmp_path):
    """Writes files, given by name, and returns their folder."""

    def lay_out(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / name).write_bytes(data)
        return tmp_path

    return lay_out


@pytest.fixture
def read(lay_out):
    def read(content, name="data.csv", **options):
        return read_corpus(lay_out({name: content}) / name, **options)

    return read
