"""`Vectorizer` follows scikit-learn's protocol."""

import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from fastbow import Tokenizer, Vectorizer
from tests.support import assert_same_matrix

TEXTS = ["he runs", "she cooks", "running late", "cooking late", "they run", "they cook"]
LABELS = [0, 1] * 3


def test_search_over_a_pipeline_finds_stemming():
    pipeline = make_pipeline(Vectorizer(), LogisticRegression())
    grid = {"vectorizer__tokenizer__stemmer": [None, "english"], "vectorizer__ngrams": [1]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(TEXTS, LABELS)
    assert search.best_estimator_[0].get_params()["tokenizer"] == Tokenizer(stemmer="english")
    assert search.predict(["cooked"]).tolist() == [1]
    assert "Vectorizer" in estimator_html_repr(search)


def test_columns_of_a_table():
    table = pd.DataFrame({"title": ["a b", "b"], "body": ["c", None]})
    steps = [("t", Vectorizer(), "title"), ("b", Vectorizer(hash_bins=1, missing="empty"), "body")]
    columns = ColumnTransformer(steps, sparse_threshold=1).fit(table)
    assert columns.transform(table).toarray().tolist() == [[1, 1, 1], [1, 0, 0]]
    assert columns.get_feature_names_out().tolist() == ["t__b", "t__a", "b__bin0"]


def test_clone_keeps_arguments_and_nothing_learned(tmp_path):
    fitted = Vectorizer(ngrams=2, output_mode="tf_idf", vocabulary=iter(["he", "he runs"]))
    fitted.fit(TEXTS).save(tmp_path / "saved")
    assert clone(fitted).get_params() == fitted.get_params()
    for original in (fitted, Vectorizer.load(tmp_path / "saved")):
        check_is_fitted(original)
        with pytest.raises(NotFittedError):
            check_is_fitted(twin := clone(original))
        assert_same_matrix(twin.fit_transform(TEXTS, LABELS), fitted.transform(TEXTS))


def test_settings_and_behaviour_never_part():
    vectorizer = Vectorizer().fit(["a"])
    assert vectorizer.set_params(threads=1).partial_fit(["b"]).get_vocabulary() == ["b", "a"]
    with pytest.raises(ValueError, match="no 'ngram'"):
        vectorizer.set_params(ngram=2)
    with pytest.raises(ValueError, match="Call fit first"):
        vectorizer.set_params(ngrams=2).transform(["a"])
