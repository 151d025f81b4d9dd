"""`CountVectorizer` and `TfidfVectorizer`: scikit-learn's own, with the counting replaced."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from fastbow.counting import count_ngrams
from fastbow.kernels.layout import for_kernel
from fastbow.memory import default_limit
from fastbow.sklearn.translate import FLOAT_DTYPES, WIDE_DTYPES, Corpus, read
from fastbow.sklearn.vocabulary import LazyVocabulary
from fastbow.terms import TermCounts
from fastbow.weighting import NORMS, Weighting


class CountVectorizer(text.CountVectorizer):
    """As `sklearn.feature_extraction.text.CountVectorizer`. See docs/sklearn.md."""

    @property
    def vocabulary_(self) -> dict[str, int]:
        if "_vocabulary" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'vocabulary_'")
        return self._vocabulary.as_dict()

    @vocabulary_.setter
    def vocabulary_(self, terms: Any) -> None:
        self._vocabulary = terms if isinstance(terms, LazyVocabulary) else LazyVocabulary(terms)

    @vocabulary_.deleter
    def vocabulary_(self) -> None:
        del self._vocabulary

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") or name == "_vocabulary" for name in vars(self))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The terms, in column order."""
        self._check_vocabulary()
        return np.asarray(self._vocabulary.names(), dtype=object)

    def _check_vocabulary(self) -> None:
        if not vars(self).get("_vocabulary"):
            super()._check_vocabulary()

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary."""
        if type(self).fit_transform is not CountVectorizer.fit_transform:
            return super().fit(raw_documents)
        corpus, raw_documents = self._read_to_learn(raw_documents)
        return super().fit(raw_documents if corpus is None else corpus)

    def _read_to_learn(self, raw_documents: Any) -> tuple[Corpus | None, Any]:
        self._validate_params()
        # Narrow counts wrap, which changes the totals that max_features ranks by.
        if self.vocabulary is None and (self.max_features is None or self.dtype in WIDE_DTYPES):
            return read(self, raw_documents)
        return None, raw_documents

    def _count_vocab(self, raw_documents: Any, fixed_vocab: bool) -> tuple[Any, Any]:
        """Given a `Corpus`, only learn: scikit-learn's checks run on a matrix with no entries."""
        if isinstance(raw_documents, Corpus):
            vocabulary = self._learn(raw_documents)
            return vocabulary, csr_array((raw_documents.rows, len(vocabulary)), dtype=self.dtype)
        if fixed_vocab:
            corpus, raw_documents = read(self, raw_documents)
        else:
            corpus, raw_documents = self._read_to_learn(raw_documents)
        if corpus is not None:
            vocabulary = self._vocabulary if fixed_vocab else self._learn(corpus)
            if (columns := vocabulary.columns(corpus.scanner)) is not None:
                return vocabulary, corpus.matrix(columns, Weighting(), self.dtype or np.intc)
        return super()._count_vocab(raw_documents, fixed_vocab)

    def _learn(self, corpus: Corpus) -> LazyVocabulary:
        """The final vocabulary, so that no column is made only to be dropped."""
        totals = count_ngrams(corpus.blocks, corpus.scanner, default_limit(), None).totals(None)
        if not len(totals):
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        low, high = (
            df if isinstance(df, Integral) else df * corpus.rows
            for df in (self.min_df, self.max_df)
        )
        kept = np.flatnonzero((totals.documents >= low) & (totals.documents <= high))
        if self.max_features is not None and len(kept) > self.max_features:
            kept = np.sort(kept[self._most_frequent(totals, kept)])
        chosen = totals if len(kept) == len(totals) else totals.take(kept)
        corpus.document_frequencies = chosen.documents.copy()
        return LazyVocabulary(chosen.terms)

    def _most_frequent(self, totals: TermCounts, kept: np.ndarray) -> np.ndarray:
        # Ties depend on NumPy's unstable sort, so it must get the array that scikit-learn gives it.
        sum_type = csr_array((1, 1), dtype=self.dtype).sum(axis=0).dtype
        frequencies = (totals.documents if self.binary else totals.occurrences)[kept]
        return (-frequencies.astype(sum_type, copy=False)).argsort()[: self.max_features]

    def _sort_features(self, X: Any, vocabulary: Any) -> Any:
        return (
            X if isinstance(vocabulary, LazyVocabulary) else super()._sort_features(X, vocabulary)
        )

    def _limit_features(self, X: Any, vocabulary: Any, *limits: Any, **named: Any) -> Any:
        if not isinstance(vocabulary, LazyVocabulary):
            return super()._limit_features(X, vocabulary, *limits, **named)
        # With no term left, scikit-learn raises its error.
        return X if vocabulary else super()._limit_features(X, {}, *limits, **named)


class TfidfVectorizer(text.TfidfVectorizer, CountVectorizer):
    """As `sklearn.feature_extraction.text.TfidfVectorizer`. See docs/sklearn.md."""

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary and idf."""
        corpus, raw_documents = self._read_to_learn(raw_documents)
        if corpus is None:
            return super().fit(raw_documents)
        self._fit_corpus(corpus)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary and idf, and return the tf-idf matrix."""
        corpus, raw_documents = self._read_to_learn(raw_documents)
        if corpus is None:
            return super().fit_transform(raw_documents)
        self._fit_corpus(corpus)
        columns, weighting = self._vocabulary.columns(corpus.scanner), self._weighting()
        assert columns is not None
        assert weighting is not None
        return corpus.matrix(columns, weighting, self.dtype)

    def _read_to_learn(self, raw_documents: Any) -> tuple[Corpus | None, Any]:
        if self.dtype not in FLOAT_DTYPES:
            return None, raw_documents
        return super()._read_to_learn(raw_documents)

    def _fit_corpus(self, corpus: Corpus) -> None:
        with np.errstate(divide="ignore"):  # the idf of the matrix with no entries is replaced
            super().fit(corpus)
        if self.use_idf:
            smoothing = int(self.smooth_idf)
            having = (corpus.document_frequencies + smoothing).astype(self.dtype)
            self._tfidf.idf_ = np.log((corpus.rows + smoothing) / having) + 1
        del corpus.document_frequencies

    def transform(self, raw_documents: Any) -> Any:
        """Documents to a tf-idf matrix, of shape (documents, terms)."""
        if "_tfidf" not in vars(self):
            check_is_fitted(self, msg="The TF-IDF vectorizer is not fitted")
        elif (weighting := self._weighting()) is not None:
            corpus, raw_documents = read(self, raw_documents)
            if corpus is not None and (columns := self._vocabulary.columns(corpus.scanner)):
                return corpus.matrix(columns, weighting, self.dtype)
        return super().transform(raw_documents)

    def _weighting(self) -> Weighting | None:
        """What the fitted transformer does, if kernels can do it as they count."""
        self._check_vocabulary()
        transformer, size = self._tfidf, len(self._vocabulary)
        idf = for_kernel(getattr(transformer, "idf_", ()), np.float64)
        complete = idf.shape == ((size,) if transformer.use_idf else (0,))
        finite = transformer.smooth_idf or np.isfinite(idf).all()
        fits = getattr(transformer, "n_features_in_", size) == size
        if not (
            complete
            and finite
            and fits
            and transformer.norm in NORMS
            and self.dtype in FLOAT_DTYPES
        ):
            return None
        return Weighting(
            binary=self.binary, sublinear=transformer.sublinear_tf, idf=idf, norm=transformer.norm
        )
