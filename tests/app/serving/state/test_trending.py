import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.serving.state import trending
from app.serving.state.trending import LiveTrend
from deepcf.data.events import UNTIMED_DAY
from deepcf.data.popularity import DailyCounts

count = st.tuples(
    st.integers(0, 9),
    st.integers(-3, 25) | st.just(UNTIMED_DAY),
    st.sampled_from([0, 1, -1, 9, 4000]),
)


def counts_of(rows):
    item, day, weight = np.array(rows).reshape(-1, 3).T
    return DailyCounts(item.astype(np.int32), day.astype(np.int32), weight.astype(np.float32))


@pytest.fixture(autouse=True)
def _closing_days_early(monkeypatch):
    monkeypatch.setattr(trending, "MAX_OPEN", 6)


@given(st.lists(st.lists(count, max_size=5), max_size=12))
def test_it_is_exact_or_knows_that_it_has_drifted(parts):
    live, rows = LiveTrend(), []
    for part in parts:
        live.add(counts_of(part))
        rows += part
        scores = live.scores(10)
        assert live.stale or scores == pytest.approx(counts_of(rows).trend(10), rel=1e-4)


@given(st.lists(count, max_size=60))
def test_counting_afresh_is_exact(rows):
    live = LiveTrend.of(counts_of(rows))
    assert live.scores(10) == pytest.approx(counts_of(rows).trend(10), rel=1e-4)


def test_a_busy_day_never_makes_it_drift():
    live = LiveTrend()
    for day in np.repeat(np.arange(5), 10):
        live.add(counts_of([(item, day, 100) for item in range(3)]))
        live.scores(10)
    assert not live.stale
    assert live._closed_days
