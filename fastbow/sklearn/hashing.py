"""`HashingVectorizer`: scikit-learn's own, with `transform` replaced."""

from numbers import Integral
from typing import Any

from sklearn.feature_extraction import text

from fastbow._engine import NORMS, MurmurColumns, Weighting
from fastbow._support.limits import MAX_FEATURES
from fastbow.sklearn.translate import FLOAT_DTYPES, WIDE_DTYPES, read


class HashingVectorizer(text.HashingVectorizer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """As `sklearn.feature_extraction.text.HashingVectorizer`. See docs/sklearn.md."""

    def transform(self, X: Any) -> Any:
        """Documents to a matrix of shape (documents, n_features)."""
        sized = isinstance(self.n_features, Integral) and 1 <= int(self.n_features) <= MAX_FEATURES
        dtypes = FLOAT_DTYPES if self.norm else WIDE_DTYPES
        if sized and self.norm in tuple(NORMS) and self.dtype in dtypes:
            corpus, X = read(self, X)
            if corpus is not None:
                columns = MurmurColumns(
                    corpus.scanner, int(self.n_features), bool(self.alternate_sign)
                )
                return corpus.matrix(
                    columns, Weighting(binary=self.binary, norm=self.norm), self.dtype
                )
        return super().transform(X)
