"""Files and folders to texts and labels. See docs/reading.md."""

from fastbow.corpus.options import CorpusError, CorpusNote
from fastbow.corpus.reader import Corpus, read_batches, read_corpus

__all__ = ["Corpus", "CorpusError", "CorpusNote", "read_batches", "read_corpus"]
