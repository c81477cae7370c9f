"""Do the statistics survive daily peeking? Simulations that use the product's own analysis."""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from app.results.analysis import Analysis, analyse
from app.results.outcomes import MAX_CLICKS, cap_of
from app.schemas.experiments import Experiment, ExperimentDefinition
from app.serving.placements.interleaving import team_draft
from app.store.results.experiments import BEFORE_CAP_FACTOR
from benchmarks.datasets import rows_of

DAYS, BUYING, LOYAL_SHARE, LOYAL_FACTOR = 30, 0.05, 0.2, 3.0
POSITIONS, CANDIDATES, LISTS_EACH = 10, 100, 3
BOUGHT_AFTER_CLICK = 0.2


def retail_spending() -> np.ndarray:
    """What each of Online Retail's customers spent in each month in which they bought."""
    months = defaultdict[tuple[str, str], float](float)
    for row in rows_of("online-retail/online_retail.csv.gz"):
        if row["CustomerID"] not in ("", "NA"):
            months[row["CustomerID"], row["InvoiceDate"][:7]] += float(row["Quantity"]) * float(
                row["UnitPrice"]
            )
    return np.array([spent for spent in months.values() if spent > 0])


def experiment_with(shares: list[float], method: str = "split") -> Experiment:
    arms = {f"arm{at}": {"share": share} for at, share in enumerate(shares)}
    definition = ExperimentDefinition(placements=["home"], method=method, arms=arms)
    return Experiment(1, "simulated", definition, 0, None, None, None)


def five_sums(y: np.ndarray, x: np.ndarray) -> list[float]:
    return [y.sum(), y @ y, x.sum(), x @ x, x @ y]


def split_days(
    rng: np.random.Generator,
    spending: np.ndarray,
    shares: list[float],
    lift: float,
    daily: int,
    capped: bool,
) -> Iterator[Analysis]:
    """The last arm's people buy more often by `lift`. Loyal ones buy more, before and after."""
    experiment, cap = experiment_with(shares), cap_of(spending) if capped else np.inf
    sums = np.zeros((len(shares), 17))
    for _ in range(DAYS):
        for arm, size in enumerate(rng.multinomial(daily, shares)):
            chance = BUYING * np.where(rng.random(size) < LOYAL_SHARE, LOYAL_FACTOR, 0.5)
            before, basket = rng.random(size) < 2 * chance, rng.choice(spending, size)
            bought = rng.random(size) < chance * (1 + lift * (arm == len(shares) - 1))
            spent, earlier = bought * basket, before * basket * rng.lognormal(0, 0.5, size)
            sums[arm, :12] += [
                size,
                spent.sum(),
                *five_sums(bought * 1.0, before * 1.0),
                *five_sums(spent.clip(max=cap), earlier.clip(max=BEFORE_CAP_FACTOR * cap)),
            ]
        yield analyse(experiment, sums.tolist())


def run_splits(
    runs: int,
    spending: np.ndarray,
    shares: list[float],
    lift: float,
    daily: int,
    capped: bool = True,
) -> tuple[float, float, float]:
    """The share with a winner on any day, the share whose intervals all held the truth on every
    day, and the median of the users until a winner."""
    rng, covered, needed = np.random.default_rng(0), 0, []
    for _ in range(runs):
        holds, users = True, np.inf
        for day in split_days(rng, spending, shares, lift, daily, capped):
            for one in day.lifts(len(shares) - 1).values():
                holds &= (
                    (one["low"] or -1) <= lift <= (np.inf if one["high"] is None else one["high"])
                )
            users = min(users, np.inf if day.winner() is None else day.users)
        covered += holds
        needed.append(users)
    return float(np.isfinite(needed).mean()), covered / runs, float(np.median(needed))


def visitors(
    rng: np.random.Generator, size: int, noises: tuple[float, float]
) -> tuple[np.ndarray, ...]:
    """Each one's chance of clicking each item at the top of a list, and both rankers' lists.

    A ranker sees an item's appeal through noise, of which half is the same for both.
    """
    appeal, shared = rng.normal(size=(2, size, CANDIDATES))
    chances = (0.01 * rng.lognormal(0, 1, (size, 1)) * np.exp(appeal)).clip(max=0.9)
    seen = (appeal + noise * (shared + rng.normal(size=appeal.shape)) / 2**0.5 for noise in noises)
    return chances, *(np.argsort(-one)[:, :POSITIONS] for one in seen)


def users_to_decide(
    rng: np.random.Generator, method: str, noises: tuple[float, float], most: int
) -> tuple[float, int | None]:
    """A split judges by conversion, as the product's does, or else by clicks with the same cap."""
    on_clicks, method = method.endswith("clicks"), method.split()[0]
    experiment, sums = experiment_with([0.5, 0.5], method), np.zeros((2, 17))
    attention, users = 1 / np.log2(np.arange(POSITIONS) + 2), 0
    while users < most:
        users += (size := max(50, users // 10))
        chances, *lists = visitors(rng, size, noises)
        if method == "split":
            arms = rng.integers(2, size=size)
            shown, teams = np.where(arms[:, None], lists[1], lists[0]), arms[:, None]
        else:
            drafts = np.array(
                [
                    team_draft(pair, POSITIONS, lambda _: rng.random() < 0.5)
                    for pair in zip(*(one.tolist() for one in lists), strict=True)
                ]
            )
            shown, teams = (
                np.array(lists)[drafts[..., 0], np.arange(size)[:, None], drafts[..., 1]],
                drafts[..., 2],
            )
        clicks = rng.binomial(LISTS_EACH, np.take_along_axis(chances, shown, 1) * attention)
        first, second = (
            (clicks * (teams == team)).sum(1).clip(max=MAX_CLICKS) * 1.0 for team in (0, 1)
        )
        if method == "split":
            for arm, own in enumerate((first[arms == 0], second[arms == 1])):
                own = (
                    own
                    if on_clicks
                    else rng.binomial(own.astype(int), BOUGHT_AFTER_CLICK).clip(max=1) * 1.0
                )
                sums[arm, :12] += [len(own), 0, *five_sums(own, 0 * own) * 2]
        else:
            sums[0] += [size, *[0] * 11, *five_sums(second, first)]
        if (winner := analyse(experiment, sums.tolist()).winner()) is not None:
            return users, winner
    return np.inf, None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    runs, spending = parser.parse_args().runs, retail_spending()
    print("| Arms | Lift | Users a day | Runs | With a winner | Always covered | Median users |")
    for shares, lift, daily, capped, count in (
        ([0.5, 0.5], 0, 1_000, True, runs),
        ([0.5, 0.5], 0, 1_000, False, runs),
        ([0.5, 0.5], 0, 100, True, runs),
        ([0.1, 0.9], 0, 1_000, False, runs),
        ([0.25] * 4, 0, 1_000, True, runs),
        ([0.5, 0.5], 0.2, 3_000, True, runs),
        ([0.5, 0.5], 0.05, 40_000, True, runs // 5),
    ):
        won, covered, users = run_splits(count, spending, shares, lift, daily, capped)
        arms = f"{shares}{'' if capped else ', no cap'}"
        figures = f"{daily:,} | {count:,} | {won:.1%} | {covered:.1%} | {users:,.0f}"
        print(f"| {arms} | {lift:.0%} | {figures} |", flush=True)
    print("| Method | Rankers' noise | Median users | Right winner | Wrong winner |")
    for method, noises, most in (
        ("split on conversion", (1.2, 1.1), 900_000),
        ("split on clicks", (1.2, 1.1), 300_000),
        ("interleave", (1.2, 1.1), 300_000),
        ("interleave", (1.1, 1.1), 5_000),
    ):
        rng = np.random.default_rng(0)
        users, winners = zip(
            *(users_to_decide(rng, method, noises, most) for _ in range(runs // 25)), strict=True
        )
        figures = f"{np.median(users):,.0f} | {winners.count(1)} | {winners.count(0)}"
        print(f"| {method} | {noises} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
