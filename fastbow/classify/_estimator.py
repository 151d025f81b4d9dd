"""scikit-learn's protocol for a classifier, without importing it: that takes a second."""

import copy
import functools
import inspect
from typing import Any, Self

from fastbow.errors import NotFittedError


@functools.cache
def _defaults(function: Any) -> dict[str, Any]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return {each.name: each.default for each in parameters if each.name not in ("X", "y")}


class Estimator:
    """The constructor's arguments are kept, unchanged, in attributes of their names."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in _defaults(type(self).__init__)}

    def set_params(self, **parameters: Any) -> Self:
        """Change arguments. `threshold`, `threads` and `progress` act at once, others in `fit`."""
        if unknown := parameters.keys() - (known := self.get_params()):
            raise ValueError(f"Invalid parameter {min(unknown)!r}. There are: {', '.join(known)}.")
        vars(self).update(parameters)
        return self

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say which arguments of `fit` scikit-learn's metadata routing should pass."""
        return self._request("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """As `set_fit_request`, for `score`."""
        return self._request("score", requests)

    def _request(self, method: str, requests: dict[str, Any]) -> Self:
        if unknown := requests.keys() - _defaults(getattr(type(self), method)):
            raise TypeError(f"{method} has no argument {min(unknown)!r}.")
        self._requests = vars(self).get("_requests", {}) | {
            (method, name): alias for name, alias in requests.items()
        }
        return self

    def get_metadata_routing(self) -> Any:
        """For scikit-learn: what has been requested."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing, requests = MetadataRequest(type(self).__name__), vars(self).get("_requests", {})
        for method in ("fit", "score"):
            for name in _defaults(getattr(type(self), method)):
                getattr(routing, method).add_request(param=name, alias=requests.get((method, name)))
        return routing

    def __sklearn_clone__(self) -> Self:
        clone = type(self)(**copy.deepcopy(self.get_params()))
        if "_requests" in vars(self):
            clone._requests = self._requests
        return clone

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=True),
            input_tags=InputTags(string=True, two_d_array=False),
        )

    def __repr__(self) -> str:
        defaults = _defaults(type(self).__init__)
        given = (f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k]))
        return f"{type(self).__name__}({', '.join(given)})"


@functools.cache
def not_fitted_error() -> type[Exception]:
    """scikit-learn's, which its tools expect, if it is installed. Both are also fastbow's."""
    try:
        from sklearn.exceptions import NotFittedError as Theirs
    except ImportError:
        Theirs = AttributeError
    reduce = {"__reduce__": lambda self: (NotFittedError, self.args)}
    return type("NotFittedError", (NotFittedError, Theirs), {"__module__": "fastbow", **reduce})
