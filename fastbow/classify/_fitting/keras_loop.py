"""The training loop that all Keras models share, and their vocabulary."""

from typing import Any

import numpy as np

from fastbow._support.extras import require
from fastbow._support.progress import bar
from fastbow.classify._fitting.recipe import Recipe, Split
from fastbow.vectorizer import Vectorizer, engine_of, vectorizer_of

BATCH_SIZE = 64
# Small data has short epochs, so patience is counted in steps as well.
_PATIENCE_EPOCHS = 2
_PATIENCE_STEPS = 300


def shared_vocabulary(recipe: Recipe, split: Split, **options: Any) -> Vectorizer:
    """Of the terms that two different texts have: the saved file spells them out."""
    memory, threads, progress = recipe.resources
    vectorizer = Vectorizer(
        tokenizer=recipe.tokenizer,
        min_df=2,
        memory_limit=memory,
        threads=threads,
        progress=progress,
        **options,
    )
    return vectorizer.fit(split.distinct_texts().whole())


def for_one_thread(vectorizer: Vectorizer) -> Vectorizer:
    """A model scores one block of texts at a time. The classifier hands blocks to threads."""
    return vectorizer_of(engine_of(vectorizer).copy(threads=1, memory_limit=None, progress=False))


def train_network(
    network: Any, recipe: Recipe, training: Any, validation: Any
) -> tuple[list[np.ndarray], dict[str, Any]]:
    """Fit until the validation loss stalls. Return the best weights, and facts for the report."""
    keras = require("keras", extra="train")
    stopping = keras.callbacks.EarlyStopping(
        "loss" if validation is None else "val_loss",
        min_delta=1e-4,
        patience=max(_PATIENCE_EPOCHS, _PATIENCE_STEPS // len(training)),
        restore_best_weights=True,
    )
    with bar("Epoch 1", total=len(training), wanted=recipe.resources.progress, delay=0) as shown:

        def begin_epoch(epoch: int, logs: Any) -> None:
            shown.reset()
            shown.set_description(f"Epoch {epoch + 1}")

        progress = keras.callbacks.LambdaCallback(
            on_epoch_begin=begin_epoch,
            on_train_batch_end=lambda batch, logs: shown.update(batch + 1 - shown.n),
            on_epoch_end=lambda epoch, logs: shown.set_postfix(logs),
        )
        progress.needs_every_batch = False  # which lets the head take several steps in a call
        history = network.fit(
            training,
            validation_data=validation,
            epochs=recipe.epochs,
            callbacks=[stopping, progress],
            shuffle=False,
            verbose=0,
        ).history
    curves = {
        name: list(map(float, history[name])) for name in ("loss", "val_loss") if name in history
    }
    return network.get_weights(), {"curves": curves, "best_epoch": stopping.best_epoch + 1}
