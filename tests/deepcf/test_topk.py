import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepcf.jit import log1p
from deepcf.topk import IDENTITY_KEYS, top_k_indices

score = st.sampled_from([-2.5, -1.0, 0.0, 1.0]) | st.floats(-1e6, 1e6, width=32)


@given(
    st.lists(st.tuples(score, st.booleans()), max_size=60),
    st.integers(1, 3) | st.integers(1, 70),
    st.booleans(),
)
def test_the_best_places_are_those_of_a_stable_sort(pairs, count, with_keys):
    scores = np.array([pair[0] for pair in pairs], dtype=np.float32) + np.float32(0)
    eligible = np.array([pair[1] for pair in pairs], dtype=bool)
    order = np.argsort(-scores, kind="stable")
    keys = np.arange(len(pairs), dtype=np.int32)[::-1].copy() if with_keys else IDENTITY_KEYS
    by_key = eligible[::-1].copy() if with_keys else eligible
    assert (
        top_k_indices(scores, keys, by_key, count).tolist()
        == order[eligible[order]][:count].tolist()
    )


@given(st.integers(0, 1000), st.sampled_from([1, 10, 100]), st.sampled_from([0.01, 0.5, 1]))
def test_a_sample_that_skips_scores_never_changes_the_result(seed, count, share):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, rng.choice([3, 1000]), 3000).astype(np.float32)
    eligible, order = rng.random(3000) < share, np.argsort(-scores, kind="stable")
    assert np.array_equal(
        top_k_indices(scores, IDENTITY_KEYS, eligible, count), order[eligible[order]][:count]
    )


@given(st.floats(-0.5, 2.0**40, width=32))
def test_the_quick_logarithm_is_right_to_rounding(x):
    assert log1p(np.float32(x)) == pytest.approx(np.log1p(x), rel=3e-7, abs=2e-7)
