"""`TextClassifier`: texts and labels in, a trained, measured and saved model out."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np

from fastbow._engine import Documents, located
from fastbow._support import archive
from fastbow._support.atomic import StrPath
from fastbow.classify._data.notes import check_words_are_known, examples
from fastbow.classify._data.text_store import TextStore
from fastbow.classify._estimator import Estimator, not_fitted_error
from fastbow.classify._fitting.decision import Decision, by_class
from fastbow.classify._measuring import accuracy, measure
from fastbow.classify._scorer import Trained
from fastbow.classify._training import resources_of, train
from fastbow.classify.evaluation import Evaluation
from fastbow.classify.explanation import Explanation, explanation, top_terms
from fastbow.tokenizer import Tokenizer

_KIND = "classifier"


class TextClassifier(Estimator):
    """Learn labels from raw texts. Binary, multi-class and multi-label.

    Where the linear model's `ngrams`, `characters`, `phrase_weight` or `C` is None, it is chosen
    by the shape of the texts and on validation rows. `training_["chosen"]` shows the result.

    Args:
        model: "linear", or with Keras "dense", "embedding", "conv", "lstm" or "gru".
        tokenizer: As for `Vectorizer`. By default Unicode words, with punctuation kept.
        ngrams: The word n-grams of "linear" and "dense", as for `Vectorizer`. For "dense", 2.
        characters: Whether "linear" also sees character n-grams within words, or their widths.
        phrase_weight: How much "linear" heeds each width of word n-grams, against the one below.
        max_tokens: The most terms, of words and characters together.
        class_weight: "balanced", or a weight for some labels.
        threshold: The probability above which a label, or the second of two classes, is chosen;
            "f1" for the best on the validation rows; or for multi-label data a dict for some
            labels. By default the likeliest class is chosen, and "f1" for multi-label data.
            It can be changed after `fit`.
        holdout: The share of rows that `fit` validates on, unless it is given others. By default
            a tenth, and for the linear model more of few rows.
        C: How closely "linear" fits the training rows, as in `LinearSVC`.
        epochs: The most epochs for a Keras model. It stops earlier when validation stalls.
        sequence_length: The words that a sequence model reads. By default, enough for 95% of the
            training texts.
        embeddings: Starts a sequence model's word vectors from "cbow" or "skipgram" on the
            training texts, or from a word2vec or GloVe file.
        freeze_embeddings: Leave those vectors as they are.
        seed: The same seed and data give the same model.
        threads: All cores by default. They change no result. Keras has threads of its own.
        memory_limit: What fitting the linear model may take, such as "400MB"; the rest goes to
            the temporary folder. By default, half of the free memory.
        progress: Show progress on a terminal.
    """

    def __init__(
        self,
        model: str = "linear",
        *,
        tokenizer: str | Tokenizer | None = None,
        ngrams: int | tuple[int, ...] | None = None,
        characters: bool | tuple[int, ...] | None = None,
        phrase_weight: float | None = None,
        max_tokens: int | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        threshold: float | Literal["f1"] | Mapping[Any, float] | None = None,
        holdout: float | None = None,
        C: float | None = None,
        epochs: int = 50,
        sequence_length: int | None = None,
        embeddings: StrPath | None = None,
        freeze_embeddings: bool = False,
        seed: int = 0,
        threads: int | None = None,
        memory_limit: int | str | None = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.ngrams = ngrams
        self.characters = characters
        self.phrase_weight = phrase_weight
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
        self.threads = threads
        self.memory_limit = memory_limit
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        times: Any = None,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Learn from texts `X` and labels `y`: one label, or a list of labels, for each text.

        Without `y`, `X` is a stream: an iterator of batches (texts, labels), or a function that
        returns one. It is read once.

        Choices, calibration, thresholds and early stopping use `validation`, a pair of texts and
        labels. Without it they use a stratified holdout, which keeps each of `groups` whole, or
        is the latest by `times`. The linear model is then trained on every row.
        """
        # One assignment, so that a failed fit changes nothing, and a `predict` meanwhile is sound.
        self._trained = train(self.get_params(), (X, y, sample_weight), groups, times, validation)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained" in vars(self)

    def _fitted(self) -> Trained:
        if not self.__sklearn_is_fitted__():
            raise not_fitted_error()("This TextClassifier is not fitted yet: call fit, or load.")
        return self._trained

    def _decision(self, trained: Trained) -> Decision:
        return trained.decision.at(self.threshold, trained.labels)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        return self._fitted().labels.classes

    @property
    def multi_label_(self) -> bool:
        """Whether a text can have several labels."""
        return self._fitted().labels.multi_label

    @property
    def threshold_(self) -> Any:
        """The threshold in use: a number, or an array if some labels have their own."""
        threshold = self._decision(self._fitted()).threshold
        return np.array(threshold) if isinstance(threshold, list) else threshold

    @property
    def training_(self) -> dict[str, Any]:
        """Row counts, what was chosen, the curves of a Keras model, and library versions."""
        return self._fitted().facts

    def _map(self, trained: Trained, X: Any, answer: Callable[[slice, np.ndarray], Any]) -> list:
        """`answer(rows, scores)` for each block."""

        def work(rows: slice, block: Documents) -> Any:
            return answer(rows, trained.model.scores(block))

        check_words_are_known(trained.model.unknown_share, X)
        return trained.map(work, TextStore.of(X), self.threads, self.progress)

    def _table(self, trained: Trained, X: Any, width: int, convert: Callable) -> np.ndarray:
        texts = located(X)
        table = np.empty((texts.rows, width))
        self._map(trained, texts, lambda rows, scores: np.copyto(table[rows], convert(scores)))
        return table

    def decision_function(self, X: Any) -> np.ndarray:
        """Calibrated logits, shape (texts, classes); for two classes the second's, (texts,)."""
        trained = self._fitted()
        logits = self._table(trained, X, trained.labels.outputs, trained.decision.logits)
        return logits[:, 0] if trained.labels.outputs == 1 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, shape (texts, classes)."""
        trained = self._fitted()
        return self._table(trained, X, len(trained.labels.classes), trained.decision.probabilities)

    def predict(self, X: Any) -> Any:
        """A label for each text, or several, in the form that `fit` was given."""
        trained = self._fitted()
        labels, decision = trained.labels, self._decision(trained)
        parts = self._map(trained, located(X), lambda _, scores: labels.decode(decision.of(scores)))
        if labels.form == "lists":
            return list(itertools.chain.from_iterable(parts))
        return np.concatenate(parts or [labels.decode(decision.of(np.empty((0, labels.outputs))))])

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        """For rows of `predict_proba`: the class numbers, or if multi-label a matrix of bool."""
        return self._decision(self._fitted()).chosen(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose labels are all right."""
        trained, resources = self._fitted(), resources_of(self.get_params())
        return accuracy(trained, self._decision(trained), (X, y, sample_weight), resources)

    def evaluate(self, X: Any, y: Any = None, *, mistakes: int = 20) -> Evaluation:
        """Measure the model on labelled texts or a stream; list its most confident `mistakes`."""
        trained, resources = self._fitted(), resources_of(self.get_params())
        return measure(trained, self._decision(trained), (X, y, None), resources, mistakes)

    def explain(self, text: str, *, label: Any = None, top: int | None = 10) -> Explanation:
        """The terms that pushed most towards (+) and away from (-) `label`, or the prediction."""
        trained = self._fitted()
        names, decision = trained.labels.names, self._decision(trained)
        probabilities = self._table(trained, [text], len(names), decision.probabilities)
        if label is None:
            chosen = decision.chosen(probabilities)[0]
            index = int(probabilities.argmax() if decision.multi_label else chosen)
        elif label in names:
            index = names.index(label)
        else:
            raise ValueError(f"{label!r} is not one of the classes: {examples(names)}.")
        terms, pushes = trained.model.contributions(text)
        pushes = decision.slope * by_class(pushes)[:, index]
        return explanation(names[index], float(probabilities[0, index]), terms, pushes, top)

    def top_terms(self, top: int = 10) -> dict[Any, list[str]]:
        """For each class, the common words and phrases that, alone, point to it most."""
        trained = self._fitted()
        return top_terms(trained.model, trained.labels.names, top)

    def save(self, path: StrPath) -> None:
        """Write one file that holds all that predictions depend on. It holds no code."""
        self._decision(trained := self._fitted())
        parameters = trained.parameters | {"threshold": self.threshold, "progress": self.progress}
        archive.write(path, _KIND, trained._replace(parameters=parameters).to_state())

    @classmethod
    def load(cls, path: StrPath, *, threads: int | None = None) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one. It runs no code."""
        with archive.reading(path, _KIND) as state:
            trained = Trained.from_state(state)
            self = cls(**trained.parameters, threads=threads)
        self._trained = trained
        return self
