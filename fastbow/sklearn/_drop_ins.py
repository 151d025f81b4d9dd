"""scikit-learn's own vectorizers, with the counting replaced."""

import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from fastbow._engine import NORMS, Encoder, MurmurColumns, TermCounts, Weighting, count_ngrams
from fastbow._support.limits import MAX_FEATURES
from fastbow._support.resources import default_limit
from fastbow.kernels.layout import for_kernel
from fastbow.sklearn import _sklearn_private as private
from fastbow.sklearn._lazy_vocabulary import LazyVocabulary
from fastbow.sklearn._routes import (
    KernelInput,
    newer_parameters,
    overridden_methods,
    prepare,
    routes,
)

_FLOAT_DTYPES = (np.float64, np.float32)
_WIDE_DTYPES = (*_FLOAT_DTYPES, np.int64, np.int32)
_COUNTS, _PRESENCE = Weighting(), Weighting(binary=True)


class _DropIn:
    """The methods that scikit-learn's classes lack."""

    def to_sklearn(self) -> Any:
        """A copy as scikit-learn's own class, fitted if this one is. It needs no fastbow."""
        if overridden := overridden_methods(self):
            raise TypeError(f"scikit-learn's own class would lack your {sorted(overridden)}.")
        stock = next(c for c in type(self).__mro__ if c.__module__ == text.__name__)()
        vars(stock).update(vars(self))
        if "_vocabulary" in vars(stock):
            stock.vocabulary_ = dict(vars(stock).pop("_vocabulary").as_dict())
        if private.TRANSFORMER in vars(stock):
            vars(stock)[private.TRANSFORMER] = copy.deepcopy(vars(stock)[private.TRANSFORMER])
        return stock

    def execution_path(self) -> str:
        """Where these settings run: "kernels", "tokenizer in Python, then kernels", and so on."""
        obstacles = newer_parameters(self) or self._obstacles()
        for step, _ in () if obstacles else routes(self):
            return f"{step} in Python, then kernels" if step else "kernels"
        return f"scikit-learn, because of {' and '.join(obstacles) or 'ngram_range or input'}"

    def _obstacles(self) -> list[str]:
        """The parameters, beside the analyzer's, whose values kernels cannot take."""
        raise NotImplementedError


class CountVectorizer(text.CountVectorizer, _DropIn):
    """As `sklearn.feature_extraction.text.CountVectorizer`. See docs/sklearn.md."""

    @property
    def vocabulary_(self) -> dict[str, int]:
        """Each term's column."""
        if "_vocabulary" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'vocabulary_'")
        return self._vocabulary.as_dict()

    @vocabulary_.setter
    def vocabulary_(self, terms: Any) -> None:
        self._vocabulary = LazyVocabulary(terms)

    @vocabulary_.deleter
    def vocabulary_(self) -> None:
        del self._vocabulary

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") or name == "_vocabulary" for name in vars(self))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_vocabulary" in state:
            state["_vocabulary"] = self._vocabulary.to_plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_vocabulary" in state:
            self._vocabulary = LazyVocabulary.from_plain(state["_vocabulary"])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The terms, in column order."""
        self._require_vocabulary()
        return np.asarray(self._vocabulary.names(), dtype=object)

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary."""
        if type(self).fit_transform is not CountVectorizer.fit_transform:
            return super().fit(raw_documents)
        texts, raw_documents = self._learn(raw_documents)
        return self if texts else super().fit(raw_documents)

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary, and return the matrix of counts."""
        if self.vocabulary is not None and not newer_parameters(self):
            super().fit_transform([])  # checks the vocabulary, and takes it up
            return CountVectorizer.transform(self, raw_documents)
        texts, raw_documents = self._learn(raw_documents)
        return self._counts(texts) if texts else super().fit_transform(raw_documents)

    def transform(self, raw_documents: Any) -> Any:
        """Documents to a matrix of counts, of shape (documents, terms)."""
        self._require_vocabulary()
        texts, raw_documents = prepare(self, raw_documents)
        counts = texts and self._counts(texts)
        return super().transform(raw_documents) if counts is None else counts

    def _obstacles(self) -> list[str]:
        # Narrow counts wrap, which changes the totals that max_features ranks by.
        return ["dtype"] if self.max_features and self.dtype not in _WIDE_DTYPES else []

    def _require_vocabulary(self) -> None:
        if not vars(self).get("_vocabulary"):
            private.require_vocabulary(self)

    def _counts(self, texts: KernelInput) -> Any:
        """None if kernels cannot take the vocabulary."""
        encoder = self._vocabulary.encoder(texts.scanner)
        weighting = _PRESENCE if self.binary else _COUNTS
        return encoder and texts.matrix(encoder, weighting, self.dtype or np.intc)

    def _learn(self, raw_documents: Any) -> tuple[KernelInput | None, Any]:
        """Fit, if kernels can. Returns what `prepare` does."""
        private.check_parameters(self)
        if self.vocabulary is not None or self._obstacles():
            return None, raw_documents
        texts, raw_documents = prepare(self, raw_documents)
        if texts:
            private.begin_fit(self)
            self._adopt(self._choose(texts), texts)
        return texts, raw_documents

    def _adopt(self, chosen: TermCounts, texts: KernelInput) -> None:
        self._vocabulary = LazyVocabulary(chosen.terms, learned_by=texts.scanner)

    def _choose(self, texts: KernelInput) -> TermCounts:
        """The final vocabulary, so that no column is made only to be dropped."""
        threads = texts.threads
        totals = count_ngrams(texts.blocks, texts.scanner, default_limit(), threads).totals(threads)
        if not len(totals):
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        low, high = (
            df * (1 if isinstance(df, Integral) else texts.rows)
            for df in (self.min_df, self.max_df)
        )
        if high < low:
            raise ValueError("max_df corresponds to < documents than min_df")
        kept = totals.within(low, high)
        if not len(kept):
            raise ValueError(
                "After pruning, no terms remain. Try a lower min_df or a higher max_df."
            )
        if self.max_features is not None and len(kept) > self.max_features:
            kept = np.sort(kept[self._most_frequent(totals, kept)])
        return totals if len(kept) == len(totals) else totals.take(kept)

    def _most_frequent(self, totals: TermCounts, kept: np.ndarray) -> np.ndarray:
        # Ties depend on NumPy's unstable sort, so it must get the array that scikit-learn gives it.
        sum_type = csr_array((1, 1), dtype=self.dtype).sum(axis=0).dtype
        frequencies = (totals.documents if self.binary else totals.occurrences)[kept]
        return (-frequencies.astype(sum_type, copy=False)).argsort()[: self.max_features]


class TfidfVectorizer(text.TfidfVectorizer, CountVectorizer):
    """As `sklearn.feature_extraction.text.TfidfVectorizer`. See docs/sklearn.md."""

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary and idf."""
        texts, raw_documents = self._learn(raw_documents)
        return self if texts else super().fit(raw_documents)

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary and idf, and return the tf-idf matrix."""
        texts, raw_documents = self._learn(raw_documents)
        return self._weights(texts) if texts else super().fit_transform(raw_documents)

    def transform(self, raw_documents: Any) -> Any:
        """Documents to a tf-idf matrix, of shape (documents, terms)."""
        if private.TRANSFORMER not in vars(self):
            check_is_fitted(self, msg="The TF-IDF vectorizer is not fitted")
        self._require_vocabulary()
        texts, raw_documents = prepare(self, raw_documents)
        weights = texts and self._weights(texts)
        return super().transform(raw_documents) if weights is None else weights

    def _obstacles(self) -> list[str]:
        return [] if self.dtype in _FLOAT_DTYPES else ["dtype"]

    def _adopt(self, chosen: TermCounts, texts: KernelInput) -> None:
        super()._adopt(chosen, texts)
        transformer = text.TfidfTransformer(
            norm=self.norm,
            use_idf=self.use_idf,
            smooth_idf=self.smooth_idf,
            sublinear_tf=self.sublinear_tf,
        )
        setattr(self, private.TRANSFORMER, transformer)
        transformer.n_features_in_ = len(chosen)
        if self.use_idf:
            smoothing = int(self.smooth_idf)
            having = (chosen.documents + smoothing).astype(self.dtype)
            transformer.idf_ = np.log((texts.rows + smoothing) / having) + 1

    def _weights(self, texts: KernelInput) -> Any:
        """None if kernels cannot do what the fitted transformer does, as they count."""
        transformer, size = getattr(self, private.TRANSFORMER), len(self._vocabulary)
        idf = for_kernel(getattr(transformer, "idf_", ()), np.float64)
        complete = idf.shape == ((size,) if transformer.use_idf else (0,))
        finite = transformer.smooth_idf or np.isfinite(idf).all()
        fits = getattr(transformer, "n_features_in_", size) == size
        if self._obstacles() or not (complete and finite and fits and transformer.norm in NORMS):
            return None
        encoder = self._vocabulary.encoder(texts.scanner)
        weighting = Weighting(
            binary=self.binary, sublinear=transformer.sublinear_tf, idf=idf, norm=transformer.norm
        )
        return encoder and texts.matrix(encoder, weighting, self.dtype)


class HashingVectorizer(text.HashingVectorizer, _DropIn, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """As `sklearn.feature_extraction.text.HashingVectorizer`. See docs/sklearn.md."""

    def transform(self, X: Any) -> Any:
        """Documents to a matrix of shape (documents, n_features)."""
        texts, X = (None, X) if self._obstacles() else prepare(self, X)
        if texts is None:
            return super().transform(X)
        columns = MurmurColumns(texts.scanner, int(self.n_features), bool(self.alternate_sign))
        weighting = Weighting(binary=self.binary, norm=self.norm)
        return texts.matrix(Encoder(texts.scanner, columns, threads=1), weighting, self.dtype)

    def _obstacles(self) -> list[str]:
        if not (
            isinstance(self.n_features, Integral) and 1 <= int(self.n_features) <= MAX_FEATURES
        ):
            return ["n_features"]
        if self.norm not in tuple(NORMS):
            return ["norm"]
        return [] if self.dtype in (_FLOAT_DTYPES if self.norm else _WIDE_DTYPES) else ["dtype"]
