"""A ready-trained Hugging Face text classifier, to measure fastbow's models against."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastbow._engine import Documents
from fastbow._support.extras import require
from fastbow._support.progress import bar

_BATCH_SIZE = 8


class Yardstick:
    """Loads a model by name or folder, and answers with the data's own `labels`.

    `meanings` maps the model's label names to the data's, where the names do not show it.
    """

    def __init__(self, model: str, labels: Sequence[Any], meanings: Mapping[str, str]) -> None:
        require("torch", extra="transformers")
        transformers = require("transformers", extra="transformers")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._pipeline = transformers.pipeline(
            "text-classification", model=model, trust_remote_code=False
        )
        config = self._pipeline.model.config
        if not any("Classification" in name for name in config.architectures or ()):
            raise ValueError(
                f"{model} was not trained to classify texts: its answers would be random."
            )
        self._max_length = min(
            self._pipeline.tokenizer.model_max_length,
            getattr(config, "max_position_embeddings", 2**31),
        )
        self._labels = {
            name: _meaning(meanings.get(name, name), labels) for name in config.id2label.values()
        }
        self.size_bytes: int = self._pipeline.model.get_memory_footprint()

    def predict(self, documents: Documents) -> list[Any]:
        texts = [text.decode(errors="replace") for text in documents.read_all()]
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))  # Less padding.
        answers = self._pipeline(
            (texts[row] for row in bar("Yardstick", order)),
            batch_size=_BATCH_SIZE,
            truncation=True,
            max_length=self._max_length,
        )
        by_row = dict(zip(order, answers, strict=True))
        return [self._labels[by_row[row]["label"]] for row in range(len(texts))]


def _meaning(name: str, labels: Sequence[Any]) -> Any:
    """The label of the same name, or the one that abbreviates it, or the one that is its number."""
    for matches in (
        [label for label in labels if str(label).casefold() == name.casefold()],
        [label for label in labels if name.casefold().startswith(str(label).casefold())],
        [label for label in labels if name == f"LABEL_{label}"],
    ):
        if len(matches) == 1:
            return matches[0]
    raise ValueError(
        f"Which of the labels {list(labels)} does the model's {name!r} mean? "
        f"Say so with --yardstick-labels {name}=LABEL ..."
    )
