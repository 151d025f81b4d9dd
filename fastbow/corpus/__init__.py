"""Files and folders to texts and labels. See docs/reading.md."""

# `_folders` lists the files, `_formats` opens each as a table, `_roles` picks its columns, and
# `_cells` converts those. `_assembly` runs these steps a block of rows at a time. `_reader` joins
# the parts, and has `_label_checks` look at the labels of the whole.

from fastbow.corpus._reader import read_batches, read_corpus
from fastbow.corpus._result import Corpus, Reading
from fastbow.errors import CorpusError, CorpusNote

__all__ = ["Corpus", "CorpusError", "CorpusNote", "Reading", "read_batches", "read_corpus"]

for _public in (Corpus, Reading, read_batches, read_corpus):
    _public.__module__ = __name__
