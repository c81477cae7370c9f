"""Short, seeded forms of `benchmarks.experiments`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.results.analysis import analyse
from app.results.statistics import Moments, compare, sizes_are_off
from app.schemas.list_ids import NO_TEAM
from app.serving.placements.interleaving import team_draft
from benchmarks.experiments import experiment_with, five_sums, run_splits, users_to_decide

SPENDING = np.random.default_rng(0).lognormal(3, 1.3, 5_000)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.1, 0.9], [0.25] * 4])
def test_equal_arms_seldom_have_a_winner_though_looked_at_daily(shares):
    assert run_splits(60, SPENDING, shares, 0, 400, capped=False)[0] <= 0.05


def test_a_planted_lift_is_found_and_covered_on_every_day():
    won, covered, _ = run_splits(40, SPENDING, [0.5, 0.5], 0.2, 3_000)
    assert min(won, covered) >= 0.95


def test_interleaving_needs_far_fewer_users_than_a_split():
    rng = np.random.default_rng(0)
    split, interleaved = (
        np.median([users_to_decide(rng, method, (1.6, 1.0), 50_000) for _ in range(5)], axis=0)
        for method in ("split on conversion", "interleave")
    )
    assert (split[1], interleaved[1]) == (1, 1)
    assert split[0] > 5 * interleaved[0]


def test_earlier_spending_narrows_the_interval():
    rng = np.random.default_rng(0)
    before = rng.exponential(1, (2, 2_000))
    after = before + rng.exponential(0.5, before.shape)
    with_it, without = (
        compare(
            *(Moments(len(y), *five_sums(y, x * used)) for y, x in zip(after, before, strict=True)),
            0.05,
        )
        for used in (1, 0)
    )
    assert with_it.noise == pytest.approx(without.noise * 0.2**0.5, rel=0.1)


def test_arms_of_the_wrong_sizes_withhold_the_winner():
    assert [sizes_are_off(sizes, [0.5, 0.5]) for sizes in ([5_060, 4_940], [5_400, 4_600])] == [
        0,
        1,
    ]
    sums = [
        [users, buyers, *[buyers, buyers, 0, 0, 0] * 2, *[0] * 5]
        for users, buyers in ((5_400, 100), (4_600, 900))
    ]
    skewed = analyse(experiment_with([0.5, 0.5]), sums)
    assert (skewed.winner(), skewed.verdict(1, []).startswith("Do not trust")) == (None, True)
    assert analyse(experiment_with([0.54, 0.46]), sums).winner() == 1


def test_an_open_verdict_says_about_how_much_longer_it_needs():
    sums = [[5_000, buyers, *[buyers, buyers, 0, 0, 0] * 2, *[0] * 5] for buyers in (250, 290)]
    undecided = analyse(experiment_with([0.5, 0.5]), sums)
    days = int(undecided.verdict(10, []).split("about ")[1].split(" days")[0])
    later = (np.array(sums) * (1 + days / 10)).tolist()
    assert (undecided.winner(), analyse(undecided.experiment, later).winner()) == (None, 1)
    assert analyse(undecided.experiment, (np.array(later) * 0.8).tolist()).winner() is None


@given(*[st.lists(st.integers(0, 12), unique=True)] * 2, st.randoms())
def test_a_draft_is_full_has_no_item_twice_and_gives_the_teams_equal_turns(first, second, rng):
    picks = team_draft((first, second), 6, lambda _: rng.random() < 0.5)
    items = [(first, second)[side][at] for side, at, _ in picks]
    assert len(set(items)) == len(items) == min(6, len({*first, *second}))
    teams = [team for *_, team in picks]
    assert abs(teams.count(0) - teams.count(1)) <= (len(picks) == 6)
    assert {team for *_, team in team_draft((first, first), 6, bool)} <= {NO_TEAM}
