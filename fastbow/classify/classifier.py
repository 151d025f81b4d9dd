"""`TextClassifier`: the one path by which every model is trained, evaluated and saved."""

import importlib.metadata
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastbow import archive
from fastbow.atomic import StrPath
from fastbow.classify import checks
from fastbow.classify.decision import Decision, by_class
from fastbow.classify.dense import DenseModel
from fastbow.classify.evaluation import Evaluation, hits, majority, measure
from fastbow.classify.explanation import Explanation, explanation, top_terms
from fastbow.classify.labels import Labels, from_json, to_json
from fastbow.classify.linear import LinearModel
from fastbow.classify.model import Model, Part, Recipe, inner, nested
from fastbow.classify.notes import examples, warn
from fastbow.classify.sequence import SEQUENCE_MODELS, SequenceModel, cut_share
from fastbow.classify.splits import fingerprints, holdouts
from fastbow.texts import located
from fastbow.tokenizer import Tokenizer

MODELS: dict[str, type[Model]] = {
    "linear": LinearModel,
    "dense": DenseModel,
    **dict.fromkeys(SEQUENCE_MODELS, SequenceModel),
}
_KIND = "classifier"
_ENOUGH_TO_CALIBRATE = 500
_TOO_FEW_TO_CALIBRATE = 10
# With this many rows, a trial model on half of them calibrates as well, in half the time.
_PLENTY_FOR_A_CLASS = 5000


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Learn labels from raw texts. Binary, multi-class and multi-label.

    Args:
        model: "linear", or with Keras "dense", "embedding", "conv", "lstm" or "gru".
        tokenizer: As for `Vectorizer`. By default Unicode words, with punctuation kept.
        ngrams: The word n-grams of "linear" and "dense", as for `Vectorizer`. By default 2.
        max_tokens: The most terms in the vocabulary. The default depends on the model.
        class_weight: "balanced", or a weight for some labels.
        threshold: The probability above which a label, or the second of two classes, is chosen;
            or "f1" to find the best on the validation rows. By default the likeliest class is
            chosen, and "f1" for multi-label data.
        holdout: The share of rows that `fit` validates on, unless it is given others. By default
            a tenth; half for the linear model where classes have thousands of rows each.
        C: How closely "linear" fits the training rows, as in `LinearSVC`.
        epochs: The most epochs for a Keras model. It stops earlier when validation stalls.
        sequence_length: The words that a sequence model reads. By default, enough for 95% of the
            training texts.
        embeddings: Starts a sequence model's word vectors from "cbow" or "skipgram" on the
            training texts, or from a word2vec or GloVe file.
        freeze_embeddings: Leave those vectors as they are.
        seed: The same seed and data give the same model.
        progress: Show progress on a terminal.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        threshold_: The threshold in use.
        training_: Row counts, the curves of a Keras model, and library versions.
    """

    def __init__(
        self,
        model: str = "linear",
        *,
        tokenizer: str | Tokenizer | None = None,
        ngrams: int | tuple[int, ...] | None = None,
        max_tokens: int | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        threshold: float | Literal["f1"] | None = None,
        holdout: float | None = None,
        C: float = 1.0,
        epochs: int = 50,
        sequence_length: int | None = None,
        embeddings: StrPath | None = None,
        freeze_embeddings: bool = False,
        seed: int = 0,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.ngrams = ngrams
        self.max_tokens = max_tokens
        self.class_weight = class_weight
        self.threshold = threshold
        self.holdout = holdout
        self.C = C
        self.epochs = epochs
        self.sequence_length = sequence_length
        self.embeddings = embeddings
        self.freeze_embeddings = freeze_embeddings
        self.seed = seed
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        times: Any = None,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Learn from texts `X` and labels `y`: one label, or a list of labels, for each text.

        Calibration, thresholds and early stopping use `validation`, a pair of texts and labels.
        Without it they use a stratified holdout, which keeps each of `groups` whole, or is the
        latest by `times`. The linear model is then trained again, on every row.
        """
        labels = Labels.of(y)
        training = checks.part(X, y, labels, self.class_weight)
        checks.check_classes(labels, training.targets)
        recipe = checks.recipe(self.get_params(deep=False), labels, training.texts, MODELS)
        prints = fingerprints(training.texts)
        kind = MODELS[self.model]

        pairs: Iterable[tuple[Part, Part]]
        if validation is None:
            plenty = not kind.stops_early and len(prints) >= _PLENTY_FOR_A_CLASS * len(
                labels.classes
            )
            share = (0.5 if plenty else 0.1) if self.holdout is None else self.holdout
            masks = holdouts(
                prints, training.targets, share, groups=groups, times=times, seed=self.seed
            )
            pairs = ((training.where(~mask), training.where(mask)) for mask in masks)
        else:
            given = checks.part(*validation, labels, self.class_weight)
            checks.count_seen(fingerprints(given.texts), prints, "validation")
            pairs = [(training, given)]
        model, scores, targets = _validate(kind, recipe, pairs)
        if model is None or (validation is None and not kind.stops_early):
            del model  # The trial model's memory is needed.
            model = kind.train(recipe, training, None)

        # Only now does anything change, so that a failed or interrupted fit leaves it as it was.
        self._decision = self._decide(training.targets, scores, targets)
        self._model, self._labels = model, labels
        self._majority, self._prints = majority(training.targets), np.unique(prints)
        self.training_ = {
            "model": self.model,
            "rows": len(prints),
            "duplicates": len(prints) - len(self._prints),
            "validation_rows": sum(map(len, targets)),
            "features": model.vectorizer.num_features,
            **model.facts,
            "versions": {
                name: importlib.metadata.version(name)
                for name in ("fastbow", "scikit-learn", *(["keras"] if kind.stops_early else []))
            },
        }
        return self

    def _decide(
        self, training: np.ndarray, scores: list[np.ndarray], targets: list[np.ndarray]
    ) -> Decision:
        multi_label = training.ndim == 2
        decision = Decision(multi_label, at_least_one=multi_label and bool(training.any(1).all()))
        threshold = "f1" if self.threshold is None and multi_label else self.threshold
        if sum(map(len, targets)) < _TOO_FEW_TO_CALIBRATE:
            warn("There are too few rows to validate on, so the probabilities are not calibrated.")
        else:
            held_out = np.concatenate(scores), np.concatenate(targets)
            decision = decision.calibrated(*held_out)
            if threshold == "f1":
                decision = decision.with_best_f1(*held_out)
        if threshold is None or threshold == "f1":
            return decision
        return replace(decision, threshold=float(threshold), at_least_one=False)

    @property
    def classes_(self) -> np.ndarray:
        return self._labels.classes

    @property
    def threshold_(self) -> float:
        return self._decision.threshold

    @property
    def multi_label_(self) -> bool:
        return self._labels.multi_label

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, shape (texts, classes)."""
        check_is_fitted(self)
        texts = located(X)
        checks.check_words_are_known(self._model.vectorizer, texts)
        return self._decision.probabilities(self._model.scores(texts))

    def predict(self, X: Any) -> Any:
        """A label for each text, or several, in the form that `fit` was given."""
        return self.labels_for(self.predict_proba(X))

    def labels_for(self, probabilities: np.ndarray) -> Any:
        """The labels that `predict` gives for these rows of `predict_proba`."""
        return self._labels.decode(self._decision.targets(probabilities))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose labels are all right."""
        labels, part, probabilities = self._compared(X, y)
        predicted = labels.widened(self._decision.targets(probabilities))
        return float(np.average(hits(part.targets, predicted), weights=sample_weight))

    def evaluate(self, X: Any, y: Any, *, mistakes: int = 20) -> Evaluation:
        """Measure the model on labelled texts, and list its most confident `mistakes`."""
        labels, part, probabilities = self._compared(X, y)
        if unseen := labels.names[len(self.classes_) :]:
            warn(f"These labels were not in training, and count as mistakes: {examples(unseen)}.")
        model = self._model
        return measure(
            labels,
            part,
            probabilities,
            labels.widened(self._decision.targets(probabilities)),
            labels.widened(self._majority),
            mistakes,
            seen_in_training=checks.count_seen(fingerprints(part.texts), self._prints, "evaluated"),
            unknown_term_share=checks.unknown_share(model.vectorizer, part.texts),
            cut_word_share=cut_share(model, part.texts),
        )

    def _compared(self, X: Any, y: Any) -> tuple[Labels, Part, np.ndarray]:
        check_is_fitted(self)
        labels = self._labels.including(y)
        part = checks.part(X, y, labels)
        return labels, part, self.predict_proba(part.texts)

    def explain(self, text: str, *, label: Any = None, top: int | None = 10) -> Explanation:
        """The terms that pushed most towards (+) and away from (-) `label`, or the prediction."""
        probabilities = self.predict_proba([text])
        names = self._labels.names
        if label is None:
            chosen = self._decision.targets(probabilities)[0]
            index = int(probabilities.argmax() if self.multi_label_ else chosen)
        elif label in names:
            index = names.index(label)
        else:
            raise ValueError(f"{label!r} is not one of the classes: {examples(names)}.")
        terms, pushes = self._model.contributions(text)
        pushes = self._decision.slope * by_class(pushes)[:, index]
        return explanation(names[index], float(probabilities[0, index]), terms, pushes, top)

    def top_terms(self, top: int = 10) -> dict[Any, list[str]]:
        """For each class, the common words and phrases that, alone, point to it most."""
        check_is_fitted(self)
        return top_terms(self._model, self._labels.names, top)

    def save(self, path: StrPath) -> None:
        """Write one file that holds all that predictions depend on. It holds no code."""
        check_is_fitted(self)
        parameters = self.get_params(deep=False)
        if isinstance(self.tokenizer, Tokenizer):
            del parameters["tokenizer"]  # The vectorizer's state has it.
        if isinstance(self.class_weight, Mapping):
            parameters["class_weight"] = [
                (to_json(k), float(w)) for k, w in self.class_weight.items()
            ]
        if self.embeddings is not None:
            parameters["embeddings"] = str(self.embeddings)
        settings = {
            "parameters": {
                k: v.item() if isinstance(v, np.generic) else v for k, v in parameters.items()
            },
            "decision": asdict(self._decision),
            "training": self.training_,
        }
        own = archive.State(settings, {"majority": self._majority, "fingerprints": self._prints})
        parts = {"model": self._model.to_state(), "labels": self._labels.to_state()}
        archive.write(path, _KIND, nested(own, parts))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file written by `save`. Nothing in the file is run."""
        with archive.reading(path, _KIND) as state:
            settings, parameters = state.settings, state.settings["parameters"]
            model = MODELS[settings["training"]["model"]].from_state(inner(state, "model"))
            self = cls(**{"tokenizer": model.vectorizer.settings.tokenizer, **parameters})
            if isinstance(self.ngrams, list):
                self.ngrams = tuple(self.ngrams)
            if isinstance(self.class_weight, list):
                self.class_weight = {from_json(k): weight for k, weight in self.class_weight}
            self._model, self._labels = model, Labels.from_state(inner(state, "labels"))
            self._decision = Decision(**settings["decision"])
            self._majority, self._prints = state.arrays["majority"], state.arrays["fingerprints"]
            self.training_ = settings["training"]
            # Parts that do not fit together must fail here, as damage, and not at some later call.
            self._labels.plain(self._majority)
            if self._decision.probabilities(model.scores([""])).shape != (1, len(self.classes_)):
                raise ValueError("the model and its labels do not match")
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "training_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags


def _validate(
    kind: type[Model], recipe: Recipe, pairs: Iterable[tuple[Part, Part]]
) -> tuple[Model | None, list[np.ndarray], list[np.ndarray]]:
    """Train on one part of a pair and score the other; again, if that gave few scores."""
    model, scores, targets = None, [], []
    for training, validation in pairs:
        model = kind.train(recipe, training, validation)
        scores.append(model.scores(validation.texts))
        targets.append(validation.targets)
        if kind.stops_early or sum(map(len, targets)) >= _ENOUGH_TO_CALIBRATE:
            break
    return model, scores, targets
