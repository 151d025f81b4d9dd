"""Vectorizers and Keras weights, to a saved file and back."""

from collections.abc import Sequence

import numpy as np

from fastbow._engine import Engine
from fastbow._support.archive import State
from fastbow.classify._data.states import checked, inner, nested
from fastbow.classify._fitting.keras_loop import for_one_thread
from fastbow.vectorizer import Vectorizer, engine_of, vectorizer_of


def network_state(settings: dict, weights: list[np.ndarray], vectorizer: Vectorizer) -> State:
    own = State(settings, {f"weights-{index}": array for index, array in enumerate(weights)})
    return nested(own, {"vectorizer": engine_of(vectorizer).to_state()})


def saved_vectorizer(state: State, name: str, output_mode: str) -> Vectorizer:
    engine = Engine.from_state(inner(state, name))
    if engine.settings.output_mode != output_mode or engine.vocabulary.terms is None:
        raise ValueError(f"the {name} is not the model's kind")
    vectorizer = for_one_thread(vectorizer_of(engine))
    vectorizer.transform([""])  # fails without an idf
    return vectorizer


def saved_weights(state: State, shapes: Sequence[tuple[int | None, ...]]) -> list[np.ndarray]:
    return [
        checked(state.arrays[f"weights-{index}"], np.float32, *shape)
        for index, shape in enumerate(shapes)
    ]
