"""The default model: linear support vector machines on hashed n-grams of words and characters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from fastbow._engine import Documents, encode, offsets_of, widths_of
from fastbow._support.archive import State
from fastbow.classify._data.features import CHARACTERS, Features, Views, word_views
from fastbow.classify._data.parts import Part
from fastbow.classify._data.rows import vectorize
from fastbow.classify._data.states import checked, inner, nested
from fastbow.classify._data.text_store import TextStore
from fastbow.classify._fitting.recipe import Recipe, Split
from fastbow.classify._fitting.search import Setting, fit_weights
from fastbow.classify._models.protocol import COMMON_TERMS, Result
from fastbow.kernels.feature_index import SparseRows
from fastbow.kernels.lanes import WIDTH
from fastbow.kernels.products import times_sparse, times_table
from fastbow.tokenizer import Tokenizer
from fastbow.vectorizer import Vectorizer

_FEW_ROWS, _FEW_FOR_A_CLASS = 2000, 10
_SHORT_TEXT_WORDS = 60
_SPELLED_LENGTH = 1.5  # the mean characters in a word
_SAMPLE_ROWS = 200
_COMMON_TERMS_SAMPLE = 20_000, 2**21  # rows and bytes
_BYTES_FOR_A_FEATURE = 300  # of the memory, in which all else must fit too
_LARGEST_TABLE = 2**23


class Plan(NamedTuple):
    """What the shape of the texts suggests, where the user has not said."""

    ngrams: tuple[int, ...]
    widths: tuple[int, ...]  # of the views of words
    characters: tuple[int, ...]
    only_repeated: range  # the views whose terms must be in two texts
    choices: list[tuple[float, float]]  # of `phrase_weight` and `C`, the likeliest first
    most_machines: int  # to try them with

    @classmethod
    def of(cls, recipe: Recipe, training: Part) -> Self:
        texts, multi_label = training.texts, training.targets.ndim == 2
        is_few = texts.rows < max(_FEW_ROWS, _FEW_FOR_A_CLASS * recipe.outputs)
        is_short, is_spelled = _shape(recipe.tokenizer, texts)
        characters = recipe.characters
        if characters is None:
            characters = is_spelled and (is_short or is_few)
        if characters is True:
            characters = (2, 4) if is_short else (4,)
        # Three words tell opinions apart, seldom topics; in Chinese, three characters are a word.
        longest = 3 if not is_spelled or (recipe.outputs == 1 and not is_short) else 2
        if recipe.phrase_weight is not None:
            phrases = [recipe.phrase_weight]
        elif is_short:
            phrases = [0.7]
        elif recipe.outputs == 1:
            phrases = [1, 0.3] if is_few else [1]
        else:
            phrases = [0.3, *[0] * (not recipe.ngrams), 1]
        # Labels that can be several are seldom complete, and so should be fitted less closely.
        costs = [1, 4, 0.25] if multi_label else [4, 1] if is_few else [2, 0.5, 0.125]
        ngrams = tuple(sorted(set(widths_of(recipe.ngrams or longest))))
        return cls(
            ngrams,
            widths := word_views(recipe.tokenizer, ngrams),
            widths_of(characters) if characters else (),
            range(0) if is_few else range(1, len(widths)),
            [(phrase, C) for C in ([recipe.C] if recipe.C else costs) for phrase in phrases],
            160 if is_short else 640,  # With characters, a word costs several times as much.
        )

    def view_weights(self, phrase_weight: float) -> tuple[float, ...]:
        words = (phrase_weight ** (width - self.widths[0]) for width in self.widths)
        return (*words, *[1] * bool(self.characters))


def _shape(tokenizer: Tokenizer, texts: TextStore) -> tuple[bool, bool]:
    """Whether the texts are short, and whether their words have several characters."""
    sample = texts.take(texts.sample(_SAMPLE_ROWS, _COMMON_TERMS_SAMPLE[1])).whole()
    words, spaced_characters = (
        Vectorizer(tokenizer=each, hash_bins=1, threads=1, progress=False)
        .transform(sample)
        .data.sum()
        for each in (tokenizer, replace(tokenizer, split=CHARACTERS))
    )
    is_spelled = tokenizer.split == "words" and spaced_characters >= (_SPELLED_LENGTH + 2) * words
    return bool(words <= _SHORT_TEXT_WORDS * sample.rows), bool(is_spelled)


def train(recipe: Recipe, split: Split) -> Result:
    texts, tokenizer, resources = split.training.texts, recipe.tokenizer, recipe.resources
    plan = Plan.of(recipe, split.training)
    kinds = [(tokenizer, plan.ngrams)]
    if plan.characters:
        kinds.append((replace(tokenizer, split=CHARACTERS), plan.characters))
    views = Views.of(kinds, int(texts.sizes.sum()), resources.memory)
    most = min(recipe.max_tokens or 2**31, resources.memory // _BYTES_FOR_A_FEATURE)
    features, rows = vectorize(texts, views, plan.only_repeated, most, resources)
    settings = [Setting(plan.view_weights(phrase), C) for phrase, C in plan.choices]
    best, weights, bias, held_out = fit_weights(
        recipe, split, features, rows, settings, plan.most_machines
    )
    del rows
    resources.release(_BYTES_FOR_A_FEATURE * features.count)

    # The first view keeps all its features, which tells the words that are known.
    is_used = np.diff(weights.indptr) > 0
    is_used[: features.edges()[1]] = True
    phrase_weight, C = plan.choices[best]
    halves = (weights.data.view(np.uint32) + 0x8000 >> 16).astype(np.uint16)
    model = LinearModel(
        features.only(is_used, all(settings[best].views)),
        np.diff(weights.indptr)[is_used],
        weights.indices,
        halves,
        bias,
        _common_terms(recipe, split),
    )
    chosen = {
        "ngrams": list(model.features.views.engines[0].settings.ngrams),
        "characters": list(plan.characters),
        "phrase_weight": phrase_weight or None,
        "C": C,
    }
    facts = {"features": model.features.count, "weights": len(halves), "chosen": chosen}
    return Result(model, held_out, facts)


def _common_terms(recipe: Recipe, split: Split) -> list[str]:
    texts = split.distinct_texts()
    vectorizer = Vectorizer(
        tokenizer=recipe.tokenizer,
        ngrams=recipe.ngrams or 2,
        min_df=2,
        max_tokens=COMMON_TERMS,
        oov=False,
        threads=recipe.resources.threads,
        progress=False,
    )
    return vectorizer.fit(texts.take(texts.sample(*_COMMON_TERMS_SAMPLE)).whole()).get_vocabulary()


class LinearModel:
    """scores = features @ weights + bias.

    Feature f has `sizes[f]` weights, for its `outputs`. `halves` are their float32's upper halves.
    """

    thread_safe: ClassVar[bool] = True

    def __init__(
        self,
        features: Features,
        sizes: np.ndarray,
        outputs: np.ndarray,
        halves: np.ndarray,
        bias: np.ndarray,
        terms: list[str],
    ) -> None:
        self.features, self.bias, self._terms = features, bias, terms
        values = (halves.astype(np.uint32) << 16).view(np.float32)
        self._weights = SparseRows(outputs.astype(np.int32), values, offsets_of([sizes]))
        self._table = None
        if (cells := features.count * len(bias)) <= _LARGEST_TABLE or len(bias) == 1:
            self._table = np.zeros(cells + WIDTH, np.float32)
            self.weights.toarray(out=self._table[:cells].reshape(-1, len(bias)))

    @property
    def weights(self) -> csr_array:
        outputs, values, splits = self._weights
        return csr_array((values, outputs, splits), (self.features.count, len(self.bias)))

    @property
    def tokenizer(self) -> Tokenizer:
        return self.features.views.engines[0].settings.tokenizer

    def scores(self, texts: Documents) -> np.ndarray:
        rows, shape = self.features.rows(texts), (texts.rows, len(self.bias))
        if self._table is None:
            times_sparse(rows, self._weights, scores := np.tile(self.bias, (texts.rows, 1)))
            return scores
        times_table(
            rows, self._table, shape[1], scores := np.empty(shape[0] * shape[1] + WIDTH, "f")
        )
        return scores[:-WIDTH].reshape(shape) + self.bias

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """These add up, with the bias, to the scores."""
        (terms, rows), weights = self.features.of_terms(text), self.weights
        pushes = dict(zip(terms, (rows @ weights).toarray(), strict=True))
        if len(self.features.views.engines) > 1:
            credit_words(pushes, text, self.tokenizer, self.features.of_characters, weights)
        return list(pushes), np.reshape(list(pushes.values()), (-1, len(self.bias)))

    def common_terms(self) -> list[str]:
        return self._terms

    def unknown_share(self, texts: Documents) -> float:
        """Of words alone: most phrases are rare, and many are pruned."""
        return self.features.unknown_share(texts)

    def _arrays(self) -> dict[str, np.ndarray]:
        outputs, values, splits = self._weights
        small = np.min_scalar_type(len(self.bias))
        return {
            "sizes": np.diff(splits).astype(small),
            "outputs": outputs.astype(small),
            "halves": (values.view(np.uint32) >> 16).astype(np.uint16),
            "bias": self.bias,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return LinearModel, (self.features, *self._arrays().values(), self._terms)

    def to_state(self) -> State:
        own = State({"common_terms": self._terms}, self._arrays())
        return nested(own, {"features": self.features.to_state()})

    @classmethod
    def from_state(cls, state: State, outputs: int) -> Self:
        features, arrays = Features.from_state(inner(state, "features")), state.arrays
        small = np.min_scalar_type(outputs)
        sizes = checked(arrays["sizes"], small, features.count).astype(np.int64)
        columns = checked(arrays["outputs"], small, int(sizes.sum()))
        halves = checked(arrays["halves"], np.uint16, int(sizes.sum()))
        if columns.max(initial=0) >= outputs or ((halves & 0x7F80) == 0x7F80).any():
            raise ValueError("a weight is not finite, or belongs to no class")
        terms = list(map(str.__str__, state.settings["common_terms"]))
        return cls(
            features, sizes, columns, halves, checked(arrays["bias"], np.float32, outputs), terms
        )


def credit_words(
    pushes: dict[str, Any],
    text: str,
    tokenizer: Tokenizer,
    characters: Callable[[list[Any]], csr_array],
    weights: Any,
) -> None:
    """Add to `pushes`: a character n-gram's push is shared among the words that hold it."""
    words, row = sorted(set(tokenizer.tokenize(text))), characters([text])
    holds = (characters(list(map(encode, words)))[:, row.indices] != 0).astype(np.float32)
    shares = holds.multiply(row.data / holds.sum(axis=0).clip(1))
    for word, push in zip(words, shares @ csr_array(weights[row.indices]).toarray(), strict=True):
        pushes[word] = pushes.get(word, 0) + push
