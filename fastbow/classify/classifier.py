"""`TextClassifier`: the one path by which every model is trained, evaluated and saved."""

import functools
import importlib.metadata
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastbow._engine import located
from fastbow._support import archive
from fastbow._support.atomic import StrPath
from fastbow.classify import checks
from fastbow.classify.decision import by_class
from fastbow.classify.evaluation import Evaluation, hits, majority, measure
from fastbow.classify.explanation import Explanation, explanation, top_terms
from fastbow.classify.labels import Labels, from_json, to_json
from fastbow.classify.model import Part
from fastbow.classify.notes import examples, warn
from fastbow.classify.sequence import cut_share
from fastbow.classify.splits import fingerprints, holdouts
from fastbow.classify.trained import MODELS, Trained
from fastbow.classify.validation import decide, usual_share, validate
from fastbow.tokenizer import Tokenizer
from fastbow.vectorizer import engine_of

_KIND = "classifier"
_version_of = functools.cache(importlib.metadata.version)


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
            a tenth. For the linear model it is up to a fifth of few rows, and half where classes
            have thousands each.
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
            usual = usual_share(kind, len(prints), len(labels.classes))
            share = usual if self.holdout is None else self.holdout
            masks = holdouts(
                prints, training.targets, share, groups=groups, times=times, seed=self.seed
            )
            pairs = ((training.where(~mask), training.where(mask)) for mask in masks)
        else:
            given = checks.part(*validation, labels, self.class_weight)
            checks.count_seen(fingerprints(given.texts), prints, "validation")
            pairs = [(training, given)]
        model, held_out = validate(kind, recipe, pairs)
        if model is None or (validation is None and not kind.stops_early):
            del model  # The trial model's memory is needed.
            model = kind.train(recipe, training, None)

        decision = decide(training.targets, held_out, self.threshold)
        distinct = np.unique(prints)
        # Only now does anything change, so that a failed or interrupted fit leaves it as it was.
        self._trained = Trained(model, labels, decision, majority(training.targets), distinct)
        self.training_ = {
            "model": self.model,
            "rows": len(prints),
            "duplicates": len(prints) - len(distinct),
            "validation_rows": held_out.rows,
            "features": model.vectorizer.num_features,
            **model.facts,
            "versions": {
                name: _version_of(name)
                for name in ("fastbow", "scikit-learn", *(["keras"] if kind.stops_early else []))
            },
        }
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self._trained.labels.classes

    @property
    def threshold_(self) -> float:
        return self._trained.decision.threshold

    @property
    def multi_label_(self) -> bool:
        return self._trained.labels.multi_label

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, shape (texts, classes)."""
        check_is_fitted(self)
        texts = located(X)
        checks.check_words_are_known(self._trained.model.vectorizer, texts)
        return self._trained.decision.probabilities(self._trained.model.scores(texts))

    def predict(self, X: Any) -> Any:
        """A label for each text, or several, in the form that `fit` was given."""
        return self.labels_for(self.predict_proba(X))

    def labels_for(self, probabilities: np.ndarray) -> Any:
        """The labels that `predict` gives for these rows of `predict_proba`."""
        return self._trained.labels.decode(self._trained.decision.targets(probabilities))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose labels are all right."""
        labels, part, probabilities = self._compared(X, y)
        predicted = labels.widened(self._trained.decision.targets(probabilities))
        return float(np.average(hits(part.targets, predicted), weights=sample_weight))

    def evaluate(self, X: Any, y: Any, *, mistakes: int = 20) -> Evaluation:
        """Measure the model on labelled texts, and list its most confident `mistakes`."""
        labels, part, probabilities = self._compared(X, y)
        if unseen := labels.names[len(self.classes_) :]:
            warn(f"These labels were not in training, and count as mistakes: {examples(unseen)}.")
        model = self._trained.model
        return measure(
            labels,
            part,
            probabilities,
            labels.widened(self._trained.decision.targets(probabilities)),
            labels.widened(self._trained.majority),
            mistakes,
            seen_in_training=checks.count_seen(
                fingerprints(part.texts), self._trained.fingerprints, "evaluated"
            ),
            unknown_term_share=checks.unknown_share(model.vectorizer, part.texts),
            cut_word_share=cut_share(model, part.texts),
        )

    def _compared(self, X: Any, y: Any) -> tuple[Labels, Part, np.ndarray]:
        check_is_fitted(self)
        labels = self._trained.labels.including(y)
        part = checks.part(X, y, labels)
        return labels, part, self.predict_proba(part.texts)

    def explain(self, text: str, *, label: Any = None, top: int | None = 10) -> Explanation:
        """The terms that pushed most towards (+) and away from (-) `label`, or the prediction."""
        probabilities = self.predict_proba([text])
        names = self._trained.labels.names
        if label is None:
            chosen = self._trained.decision.targets(probabilities)[0]
            index = int(probabilities.argmax() if self.multi_label_ else chosen)
        elif label in names:
            index = names.index(label)
        else:
            raise ValueError(f"{label!r} is not one of the classes: {examples(names)}.")
        terms, pushes = self._trained.model.contributions(text)
        pushes = self._trained.decision.slope * by_class(pushes)[:, index]
        return explanation(names[index], float(probabilities[0, index]), terms, pushes, top)

    def top_terms(self, top: int = 10) -> dict[Any, list[str]]:
        """For each class, the common words and phrases that, alone, point to it most."""
        check_is_fitted(self)
        return top_terms(self._trained.model, self._trained.labels.names, top)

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
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in parameters.items()}
        settings, arrays, _ = self._trained.to_state()
        settings |= {"parameters": plain, "training": self.training_}
        archive.write(path, _KIND, archive.State(settings, arrays))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file written by `save`. Nothing in the file is run."""
        with archive.reading(path, _KIND) as state:
            training = state.settings["training"]
            trained = Trained.from_state(state, training["model"])
            tokenizer = engine_of(trained.model.vectorizer).settings.tokenizer
            self = cls(**{"tokenizer": tokenizer, **state.settings["parameters"]})
            if isinstance(self.ngrams, list):
                self.ngrams = tuple(self.ngrams)
            if isinstance(self.class_weight, list):
                self.class_weight = {from_json(k): weight for k, weight in self.class_weight}
            self._trained, self.training_ = trained, training
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "training_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags
