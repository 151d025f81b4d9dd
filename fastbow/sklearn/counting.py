"""`CountVectorizer` and `TfidfVectorizer`: scikit-learn's own, with the counting replaced."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from fastbow._engine import NORMS, TermCounts, Weighting, count_ngrams
from fastbow._support.resources import default_limit
from fastbow.kernels.layout import for_kernel
from fastbow.sklearn.translate import FLOAT_DTYPES, WIDE_DTYPES, Corpus, read, validate
from fastbow.sklearn.vocabulary import LazyVocabulary

_COUNTS, _PRESENCE = Weighting(), Weighting(binary=True)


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
        corpus, raw_documents = self._learn(raw_documents)
        return self if corpus else super().fit(raw_documents)

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary, and return the matrix of counts."""
        corpus, raw_documents = self._learn(raw_documents)
        return self._counts(corpus) if corpus else super().fit_transform(raw_documents)

    def transform(self, raw_documents: Any) -> Any:
        """Documents to a matrix of counts, of shape (documents, terms)."""
        self._check_vocabulary()
        corpus, raw_documents = read(self, raw_documents)
        counts = corpus and self._counts(corpus)
        return super().transform(raw_documents) if counts is None else counts

    def _count_vocab(self, raw_documents: Any, fixed_vocab: bool) -> tuple[Any, Any]:
        """scikit-learn's `fit_transform` comes here with a vocabulary that the user gave."""
        if fixed_vocab:
            corpus, raw_documents = read(self, raw_documents)
            if corpus and (counts := self._counts(corpus)) is not None:
                return self._vocabulary, counts
        return super()._count_vocab(raw_documents, fixed_vocab)

    def _counts(self, corpus: Corpus) -> Any:
        """None if kernels cannot take the vocabulary."""
        columns = self._vocabulary.columns(corpus.scanner)
        weighting = _PRESENCE if self.binary else _COUNTS
        return columns and corpus.matrix(columns, weighting, self.dtype or np.intc)

    def _learn(self, raw_documents: Any) -> tuple[Corpus | None, Any]:
        """Fit, if kernels can. Returns what `read` does."""
        validate(self)
        # Narrow counts wrap, which changes the totals that max_features ranks by.
        if self.vocabulary is not None or (self.max_features and self.dtype not in WIDE_DTYPES):
            return None, raw_documents
        corpus, raw_documents = read(self, raw_documents)
        if corpus:
            self._warn_for_unused_params()
            self._validate_vocabulary()
            self._adopt(self._choose(corpus), corpus.rows)
        return corpus, raw_documents

    def _adopt(self, chosen: TermCounts, documents: int) -> None:
        self.vocabulary_ = LazyVocabulary(chosen.terms)

    def _choose(self, corpus: Corpus) -> TermCounts:
        """The final vocabulary, so that no column is made only to be dropped."""
        totals = count_ngrams(corpus.blocks, corpus.scanner, default_limit(), None).totals(None)
        if not len(totals):
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        low, high = (
            df * (1 if isinstance(df, Integral) else corpus.rows)
            for df in (self.min_df, self.max_df)
        )
        if high < low:
            raise ValueError("max_df corresponds to < documents than min_df")
        kept = totals.within(low, high)
        if not len(kept):
            self._limit_features(csr_array((1, 1)), {}, high, low)  # raises scikit-learn's error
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
        corpus, raw_documents = self._learn(raw_documents)
        return self if corpus else super().fit(raw_documents)

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary and idf, and return the tf-idf matrix."""
        corpus, raw_documents = self._learn(raw_documents)
        return self._weights(corpus) if corpus else super().fit_transform(raw_documents)

    def _learn(self, raw_documents: Any) -> tuple[Corpus | None, Any]:
        return (
            super()._learn(raw_documents) if self.dtype in FLOAT_DTYPES else (None, raw_documents)
        )

    def _adopt(self, chosen: TermCounts, documents: int) -> None:
        super()._adopt(chosen, documents)
        self._tfidf = text.TfidfTransformer(
            norm=self.norm,
            use_idf=self.use_idf,
            smooth_idf=self.smooth_idf,
            sublinear_tf=self.sublinear_tf,
        )
        self._tfidf.n_features_in_ = len(chosen)
        if self.use_idf:
            smoothing = int(self.smooth_idf)
            having = (chosen.documents + smoothing).astype(self.dtype)
            self._tfidf.idf_ = np.log((documents + smoothing) / having) + 1

    def transform(self, raw_documents: Any) -> Any:
        """Documents to a tf-idf matrix, of shape (documents, terms)."""
        if "_tfidf" not in vars(self):
            check_is_fitted(self, msg="The TF-IDF vectorizer is not fitted")
        self._check_vocabulary()
        corpus, raw_documents = read(self, raw_documents)
        weights = corpus and self._weights(corpus)
        return super().transform(raw_documents) if weights is None else weights

    def _weights(self, corpus: Corpus) -> Any:
        """None if kernels cannot do what the fitted transformer does, as they count."""
        transformer, size = self._tfidf, len(self._vocabulary)
        idf = for_kernel(getattr(transformer, "idf_", ()), np.float64)
        complete = idf.shape == ((size,) if transformer.use_idf else (0,))
        finite = transformer.smooth_idf or np.isfinite(idf).all()
        fits = getattr(transformer, "n_features_in_", size) == size
        usual = transformer.norm in NORMS and self.dtype in FLOAT_DTYPES
        if not (complete and finite and fits and usual):
            return None
        columns = self._vocabulary.columns(corpus.scanner)
        weighting = Weighting(
            binary=self.binary, sublinear=transformer.sublinear_tf, idf=idf, norm=transformer.norm
        )
        return columns and corpus.matrix(columns, weighting, self.dtype)
