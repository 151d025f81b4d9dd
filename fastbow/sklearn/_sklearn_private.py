"""Every private name of scikit-learn that the drop-ins use."""

import functools
from typing import Any

import sklearn
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

NGRAM_METHODS = ("_word_ngrams", "_char_ngrams", "_char_wb_ngrams")
TRANSFORMER = "_tfidf"  # the attribute that holds a `TfidfVectorizer`'s `TfidfTransformer`

_REMEMBERED_SETTINGS = 16
_valid_settings: set[tuple[type, str]] = set()

allowed_threads = functools.partial(_openmp_effective_n_threads, only_physical_cores=False)


def check_parameters(estimator: Any) -> None:
    """This check outlasts a small fit, so it is made once for each setting."""
    values = repr(list(map(vars(estimator).get, estimator._parameter_constraints)))
    setting = type(estimator), values
    if setting not in _valid_settings and not sklearn.get_config()["skip_parameter_validation"]:
        estimator._validate_params()
        if len(_valid_settings) >= _REMEMBERED_SETTINGS:
            _valid_settings.clear()
        _valid_settings.add(setting)


def begin_fit(estimator: Any) -> None:
    """Warn of unused parameters, and set `fixed_vocabulary_`."""
    estimator._warn_for_unused_params()
    estimator._validate_vocabulary()


def require_vocabulary(estimator: Any) -> None:
    """Take up the parameter `vocabulary`, or raise `NotFittedError`."""
    estimator._check_vocabulary()
