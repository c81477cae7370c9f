"""From an experiment's sums to its lifts, its winner and its verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from app.results import statistics
from app.results.statistics import Comparison, Moments
from app.schemas.experiments import Experiment
from app.store.results.experiments import MEASURES, Sums

# With fewer buyers, or clicks, than this between two arms, the intervals' approximation is poor.
MIN_EVIDENCE = 30
LEAST_LIFT = 0.05  # that the time still needed is worked out for
WORDS = {"conversion": "conversion", "revenue_per_user": "revenue per person", "clicks": "clicks"}


class Lift(TypedDict):
    estimate: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Analysis:
    experiment: Experiment
    sums: Sums
    comparisons: list[dict[str, Comparison]]  # of each arm after the control, by measure
    enough: list[bool]

    @property
    def users(self) -> int:
        return round(sum(arm[0] for arm in self.sums))

    @property
    def sizes_are_off(self) -> bool:
        sizes, experiment = [arm[0] for arm in self.sums], self.experiment
        return not experiment.interleaves and statistics.sizes_are_off(sizes, experiment.shares)

    def lifts(self, arm: int) -> dict[str, Lift]:
        """The bounds are None until there is enough evidence for an interval."""
        lifts = {}
        for measure in measures_of(self.experiment) if arm else ():
            comparison = self.comparisons[arm - 1].get(measure)
            estimate, low, high = comparison.lift() if comparison else (None, None, None)
            low, high = (low, high) if self.enough[arm - 1] else (None, None)
            lifts[measure] = Lift(estimate=estimate, low=low, high=high)
        return lifts

    def winner(self) -> int | None:
        """The best of the arms that surely beat the control, or the control if it beats all."""
        signs = list(map(self._sign, range(len(self.comparisons))))
        if self.sizes_are_off:
            return None
        if better := [at for at, sign in enumerate(signs) if sign > 0]:
            return 1 + max(
                better, key=lambda at: [one.arm for one in self.comparisons[at].values()][::-1]
            )
        return 0 if set(signs) == {-1} else None

    def verdict(self, days: float, problems: Sequence[str]) -> str:
        """`days` is how long it has run."""
        names, running = self.experiment.arms, self.experiment.stopped is None
        if problems:
            return f"The experiment is paused, and nobody is being counted: {problems[0]}"
        if self.sizes_are_off:
            return (
                "Do not trust this result: the arms' sizes differ from their shares by more than "
                "chance allows, so look for a cache or a filter that treats them differently."
            )
        if (winner := self.winner()) is not None:
            return self._won(winner, running)
        if not running:
            return f"It was stopped after {self.users:,} people, with no winner."
        if not all(self.enough):
            what = "clicks" if self.experiment.interleaves else "purchases"
            return f"Keep it running: its {self.users:,} people have too few {what} to say more."
        if any(self._is_mixed(own) for own in self.comparisons):
            return "The result is mixed so far: conversion and revenue point different ways."
        every = [one for own in self.comparisons for one in own.values() if one.noise]
        if every and all(_is_level(one) for one in every):
            return f"No arm is {LEAST_LIFT:.0%} from {names[0]}, so stop it and keep either."
        growth = min((one.users_needed(LEAST_LIFT) / one.users for one in every), default=1)
        more = max(growth - 1, 0.05)
        people = float(f"{more * self.users:.2g}")
        return (
            f"No winner yet after {self.users:,} people: at this rate it needs about "
            f"{_duration(more * days)} more, or {people:,.0f} more people."
        )

    def _won(self, winner: int, running: bool) -> str:
        names, other = self.experiment.arms, winner or 1
        sure = [name for name, one in self.comparisons[other - 1].items() if one.sign]
        lift, words = self.lifts(other)[sure[-1]], WORDS[sure[-1]]
        estimate, low, high = lift["estimate"], lift["low"], lift["high"]
        if estimate is None or low is None or high is None:
            size = f"has surely {'more' if winner else 'less'} {words} than {names[0]}"
        else:
            size = (
                f"changes {words} by {estimate:+.0%} (between {low:+.0%} and {high:+.0%}) "
                f"against {names[0]}"
            )
        advice = f"Adopt {names[winner]}" if running else f"The winner was {names[winner]}"
        return f"{advice}: {names[other]} {size}."

    def _sign(self, at: int) -> int:
        own = self.comparisons[at]
        signs = {one.sign for one in own.values()} - {0}
        return signs.pop() if self.enough[at] and signs and not self._is_mixed(own) else 0

    @staticmethod
    def _is_mixed(own: dict[str, Comparison]) -> bool:
        """More buyers are no win if they seem to spend less in all, nor the other way round."""
        return any(
            one.sign * (other.arm - other.control) < 0
            for one in own.values()
            for other in own.values()
        )


def measures_of(experiment: Experiment) -> Sequence[str]:
    return MEASURES[2:] if experiment.interleaves else MEASURES[:2]


def analyse(experiment: Experiment, sums: Sums) -> Analysis:
    """The chance of any wrong interval is shared out among the arms and the measures."""
    measures = measures_of(experiment)
    alpha = statistics.ALPHA / len(measures) / (len(sums) - 1)

    def moments(arm: int, measure: str) -> Moments:
        start = 2 + 5 * MEASURES.index(measure)
        return Moments(sums[arm][0], *sums[arm][start : start + 5])

    if experiment.interleaves:
        paired = statistics.compare_paired(clicks := moments(0, "clicks"), alpha)
        comparisons = [{"clicks": paired} if paired else {}]
        return Analysis(experiment, sums, comparisons, [clicks.x + clicks.y >= MIN_EVIDENCE])
    comparisons, enough = [], []
    for arm in range(1, len(sums)):
        found = {
            one: statistics.compare(moments(0, one), moments(arm, one), alpha) for one in measures
        }
        comparisons.append({measure: one for measure, one in found.items() if one})
        enough.append(moments(0, "conversion").y + moments(arm, "conversion").y >= MIN_EVIDENCE)
    return Analysis(experiment, sums, comparisons, enough)


def _is_level(comparison: Comparison) -> bool:
    _, low, high = comparison.lift()
    return low is not None and high is not None and -LEAST_LIFT < low <= high < LEAST_LIFT


def _duration(days: float) -> str:
    if days > 730:
        return "two years or"
    count, unit = (math.ceil(days), "day") if days > 1 else (math.ceil(days * 24) or 1, "hour")
    return f"{count} {unit}{'s' * (count > 1)}"
