import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbow.classify._data.folds import fingerprints, folds
from fastbow.classify._data.text_store import TextStore


def first_holdout(targets, share=0.2, **options):
    return folds(np.arange(len(targets)), np.asarray(targets), share, seed=0, **options) == 0


def test_fingerprints_ignore_only_case_spacing_and_punctuation():
    texts = ["Dog bites man!", " dog  BITES, man", "man bites dog", "dog bites", ":-)", ":-(", ""]
    prints = fingerprints(TextStore.of(texts))
    assert prints[0] == prints[1]
    assert len(set(prints)) == len(texts) - 1


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*(st.integers(0, top) for top in (30, 2, 30, 9))), min_size=2, max_size=40),
    st.booleans(),
    st.booleans(),
    st.floats(0.05, 0.95),
)
def test_duplicates_and_groups_never_straddle(rows, by_group, by_time, share):
    prints, targets, groups, times = np.array(rows).T
    options = {"groups": groups if by_group else None, "times": times if by_time else None}
    try:
        rounds = folds(prints, targets, share, seed=0, **options)
        masks = [rounds == fold for fold in range(rounds.max() + 1)]
    except ValueError as error:
        masks, refusal = [], str(error)
        assert refusal.startswith("All rows")
    for held in masks:
        assert 0 < held.sum() < len(rows)
        assert set(prints[held]).isdisjoint(prints[~held])
        assert not by_group or set(groups[held]).isdisjoint(groups[~held])


def test_stratified_and_a_lone_row_stays_in_training():
    targets = np.repeat([0, 1, 2], [80, 20, 1])
    assert np.bincount(targets[first_holdout(targets)], minlength=3).tolist() == [16, 4, 0]


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "8", "7", "100"],
        ["2024-01-02", "2023/12/31", "2024-01-02T01:00+05:00", "2024-01-01", "2024-01-02 00:01"],
        np.array([3, 2, 1, 0, 4], dtype="datetime64[ns]"),
    ],
)
def test_by_time_holds_out_the_latest(times):
    assert first_holdout([0, 1, 0, 1, 0], times=times).tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": ["2024-01-02", "01/02/2024"]}, "row 1, '01/02/2024'"),
        ({"times": [1, None]}, "time of row 1 is missing"),
        ({"groups": ["a"]}, "2 texts and 1 groups"),
        ({"groups": ["a", "a"]}, "one group"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        first_holdout([0, 1], **options)
