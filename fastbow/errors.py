"""Every error and warning of fastbow's own. All can be imported from `fastbow`."""


class NotFittedError(ValueError):
    """A vectorizer was used before it had learned what it needs."""


class SavedFileError(ValueError):
    """A file is damaged, holds something else, or comes from a newer fastbow."""


class UnsupportedPatternError(ValueError):
    """A regular expression that kernels cannot match."""


class CorpusError(ValueError):
    """The data is malformed, or could be read in more than one way."""


class CorpusNote(UserWarning):
    """The data was read, and a decision made on the way is worth a look."""


class DataWarning(UserWarning):
    """Something about the data makes the model, or its figures, less trustworthy."""
