"""All that a classifier has learned: scoring texts with it, and its place in the saved file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from fastbow._engine import Documents
from fastbow._support.archive import State
from fastbow._support.progress import with_progress
from fastbow._support.threads import run_in_order
from fastbow.classify._data.labels import Labels, from_json, to_json
from fastbow.classify._data.parts import Seen
from fastbow.classify._data.states import checked, inner, nested
from fastbow.classify._data.text_store import BLOCK_BYTES, TextStore
from fastbow.classify._fitting.decision import Decision
from fastbow.classify._models import dense, linear, sequence
from fastbow.classify._models.linear_format_1 import Format1Model
from fastbow.classify._models.protocol import Model
from fastbow.tokenizer import Tokenizer

MODELS: dict[str, tuple[Any, type[Model]]] = {
    "linear": (linear.train, linear.LinearModel),
    "dense": (dense.train, dense.DenseModel),
    **dict.fromkeys(sequence.SEQUENCE_MODELS, (sequence.train, sequence.SequenceModel)),
}
_SCORES_IN_A_BLOCK = 2**18
_KERAS_BLOCKS = 16  # Sequence models batch texts of like length, so they take more at once.
_BY_LABEL = ("class_weight", "threshold")


class Trained(NamedTuple):
    """A classifier swaps in a new one whole, so that no call sees parts of two."""

    model: Model
    labels: Labels
    decision: Decision
    majority: np.ndarray  # the commonest target in training
    seen: Seen
    parameters: dict[str, Any]  # those that it was fitted with
    facts: dict[str, Any]

    def map[Answer](
        self,
        work: Callable[[slice, Documents], Answer],
        texts: TextStore,
        threads: int | None,
        progress: bool,
    ) -> list[Answer]:
        """`work(rows, texts)` for each block, which is small enough to score for all classes."""
        scale = 1 if self.model.thread_safe else _KERAS_BLOCKS
        most_rows = scale * _SCORES_IN_A_BLOCK // len(self.labels.classes) + 1
        blocks: Iterable[Documents] = texts.blocks(most_rows, scale * BLOCK_BYTES)
        blocks = with_progress(blocks, "scoring", texts.rows) if progress else blocks
        answers: list[Answer] = []

        def placed(first: int = 0) -> Iterable[tuple[slice, Documents]]:
            for block in blocks:
                yield slice(first, first := first + block.rows), block

        threads = threads if self.model.thread_safe else 1
        run_in_order(lambda job: work(*job), placed(), answers.append, threads)
        return answers

    def to_state(self) -> State:
        parameters = {k: _plain(k, v) for k, v in self.parameters.items()}
        if isinstance(parameters["tokenizer"], Tokenizer):
            del parameters["tokenizer"]  # The model's state has it.
        settings = {
            "parameters": parameters,
            "training": self.facts,
            "decision": asdict(self.decision),
            "digest": self.seen.digest,
        }
        parts = {"model": self.model.to_state(), "labels": self.labels.to_state()}
        return nested(State(settings, {"majority": self.majority}), parts)

    @classmethod
    def from_state(cls, state: State) -> "Trained":
        """Parts that do not fit together must fail here, as damage, and not at some later call."""
        settings, labels = state.settings, Labels.from_state(inner(state, "labels"))
        facts, (_, kind) = settings["training"], MODELS[settings["training"]["model"]]
        if kind is linear.LinearModel and "features" not in settings["model"]:
            kind = Format1Model
        model = kind.from_state(inner(state, "model"), labels.outputs)
        decision = Decision.from_json(settings["decision"], labels)
        majority = state.arrays["majority"]
        if labels.multi_label:
            checked(majority, np.bool_, len(labels.classes))
        elif not 0 <= checked(majority, np.integer) < len(labels.classes):
            raise ValueError("the commonest class is none of the classes")

        parameters = {k: _as_given(k, v) for k, v in settings["parameters"].items()}
        parameters = {"tokenizer": model.tokenizer, **parameters, "model": facts["model"]}
        if state.version > 1:
            seen = Seen(settings["digest"])
        else:
            seen = Seen.of(checked(state.arrays["fingerprints"], np.uint64, None))
            decision, parameters["threshold"] = _from_format_1(decision, parameters["threshold"])
        decision.at(parameters["threshold"], labels)
        return cls(model, labels, decision, majority, seen, parameters, facts)


def _from_format_1(decision: Decision, argument: Any) -> tuple[Decision, Any]:
    """Format 1 has the threshold in use, whatever was made of the argument after `fit`."""
    cut = decision.threshold
    if decision.multi_label and (decision.at_least_one or argument in (None, "f1")):
        return decision, "f1" if argument == "f1" else None
    if cut == 0.5 != argument and not decision.multi_label:
        return replace(decision, threshold=None), None
    return (decision, "f1") if argument == "f1" else (replace(decision, threshold=None), cut)


def _plain(name: str, value: Any) -> Any:
    if name in _BY_LABEL and isinstance(value, Mapping):
        return [(to_json(label), float(number)) for label, number in value.items()]
    if name == "embeddings" and value is not None:
        return str(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(int, value))
    return value.item() if isinstance(value, np.generic) else value


def _as_given(name: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return {from_json(label): n for label, n in value} if name in _BY_LABEL else tuple(value)
