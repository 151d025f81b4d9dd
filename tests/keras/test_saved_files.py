"""`.keras` files that earlier releases wrote, with the answers that those releases gave."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy.sparse import csr_array

from fastbow.keras import batches
from tests.keras.support import dense

pytestmark = pytest.mark.parametrize(
    "folder", sorted((Path(__file__).parent / "saved").iterdir()), ids=lambda path: path.name
)


def answers_in(folder):
    return json.loads((folder / "answers.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ["layer_int", "layer_tf_idf"])
def test_a_saved_layer_gives_its_answers(folder, name):
    answers, model = answers_in(folder), keras.saving.load_model(folder / f"{name}.keras")
    np.testing.assert_array_equal(dense(model.layers[0](answers["texts"])), answers[name])


@pytest.mark.skipif(
    "quantization_config" not in keras.layers.Dense(1).get_config(),
    reason="Keras cannot open a Dense that a newer Keras saved",
)
@pytest.mark.parametrize("name", ["head", "own_model"])
def test_a_saved_model_gives_its_answers_and_trains_on(folder, name):
    answers, model = answers_in(folder), keras.saving.load_model(folder / f"{name}.keras")
    data = batches(None, csr_array(answers["features"]), [1, 0, 1, 1])
    np.testing.assert_allclose(model.predict(data, verbose=0), answers[name], atol=1e-6)
    model.fit(data, shuffle=False, verbose=0)
    later = answers[f"{name}, one step later"]
    np.testing.assert_allclose(model.predict(data, verbose=0), later, atol=1e-5)
