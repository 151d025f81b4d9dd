"""A feed as a `keras.utils.PyDataset`, for JAX and PyTorch."""

import itertools
from collections.abc import Callable, Iterator

import keras

from fastbow.keras.feed import Chunk, Feed
from fastbow.keras.packing import Batch


class TableBatches(keras.utils.PyDataset):
    """Rows in memory. Keras asks for their batches in any order, so each is made when asked for."""

    def __init__(self, feed: Feed, cut: Callable[[Chunk], Iterator[Batch]]) -> None:
        super().__init__()
        self._feed, self._cut, self._epoch = feed, cut, 0

    def __len__(self) -> int:
        return self._feed.num_batches

    def __getitem__(self, index: int) -> Batch:
        return next(self._cut(self._feed.batch(self._epoch, index)))

    def on_epoch_end(self) -> None:
        self._epoch += 1


class StreamedBatches(keras.utils.PyDataset):
    """A stream cannot seek, so it gives its next batch, whichever one Keras asks for."""

    def __init__(self, feed: Feed, cut: Callable[[Chunk], Iterator[Batch]]) -> None:
        super().__init__()
        self._feed, self._cut, self._epochs = feed, cut, itertools.count()
        self._batches, self._at_epoch_start = self._endless(), False

    def __len__(self) -> int:
        return self._feed.num_batches

    @property
    def num_batches(self) -> int | None:
        return self._feed.num_batches

    def on_epoch_begin(self) -> None:
        self._at_epoch_start = True

    def __getitem__(self, index: int) -> Batch:
        # A pass in order, as `predict` makes, starts at the top even if the last was cut short.
        if self._at_epoch_start and index == 0:
            self._batches = self._endless()
        self._at_epoch_start = False
        return next(self._batches)

    def _endless(self) -> Iterator[Batch]:
        for epoch in self._epochs:
            for chunk in self._feed.chunks(epoch):
                yield from self._cut(chunk)
