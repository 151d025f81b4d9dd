"""All that a classifier has learned, and its place in the saved file."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from fastbow._support.archive import State
from fastbow.classify.decision import Decision
from fastbow.classify.dense import DenseModel
from fastbow.classify.labels import Labels
from fastbow.classify.linear import LinearModel
from fastbow.classify.model import Model, inner, nested
from fastbow.classify.sequence import SEQUENCE_MODELS, SequenceModel

MODELS: dict[str, type[Model]] = {
    "linear": LinearModel,
    "dense": DenseModel,
    **dict.fromkeys(SEQUENCE_MODELS, SequenceModel),
}


class Trained(NamedTuple):
    model: Model
    labels: Labels
    decision: Decision
    majority: np.ndarray  # the commonest target in training
    fingerprints: np.ndarray  # of the training texts

    def to_state(self) -> State:
        arrays = {"majority": self.majority, "fingerprints": self.fingerprints}
        parts = {"model": self.model.to_state(), "labels": self.labels.to_state()}
        return nested(State({"decision": asdict(self.decision)}, arrays), parts)

    @classmethod
    def from_state(cls, state: State, model_name: str) -> "Trained":
        model = MODELS[model_name].from_state(inner(state, "model"))
        labels = Labels.from_state(inner(state, "labels"))
        decision = Decision(**state.settings["decision"])
        # Parts that do not fit together must fail here, as damage, and not at some later call.
        labels.plain(state.arrays["majority"])
        if decision.probabilities(model.scores([""])).shape != (1, len(labels.classes)):
            raise ValueError("the model and its labels do not match")
        return cls(model, labels, decision, state.arrays["majority"], state.arrays["fingerprints"])
