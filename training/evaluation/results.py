"""The figures of an evaluation, as they are stored with a checkpoint and printed as JSON."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from deepcf.config import ModelName
from training.engine.progress import Epoch

# new: items that the user has not seen, which is what a list holds by default.
# all: any item (seen=include). repeats: items that they already had (seen=only).
# sampled: the held-out item among a few given or sampled ones.
# A replay also splits `new` by whether an item had events before it, and has first visits.
View = Literal["new", "all", "repeats", "sampled", "known-items", "new-items", "first-visits"]
VIEW_TITLES: dict[View, str] = {
    "new": "Items new to the user",
    "all": "All items, repeats allowed",
    "repeats": "Repeats only",
    "sampled": "Among sampled items",
    "known-items": "Items that the model was trained on",
    "new-items": "Items that appeared after training",
    "first-visits": "First visits",
}
BASELINE: ModelName = "trending"
BASELINES: tuple[ModelName, ...] = (BASELINE, "pairs", "buy-again", "itemknn")
# One more baseline of a replay: fading popularity, at the half-life that turned out best.
POPULAR = "popular"
SPLITS = {
    "replay": "a replay of the newest",
    "time": "the newest",
    "last": "users' last",
    "file": "the test file's",
}
MIN_PAIRED_USERS = 30


def primary_view(views: Iterable[View]) -> View | None:
    """The first of the whole catalogue and of users with a history, as a model is judged."""
    return next((view for view in views if view not in ("sampled", "first-visits")), None)


class MeanWithCI(BaseModel):
    """A value with its 95% confidence interval over users."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4f} ±{self.margin:.4f}"

    @property
    def margin(self) -> float:
        return max(self.high - self.value, self.value - self.low)

    @property
    def relation(self) -> str:
        """Of a lead over another model."""
        if self.low > 0:
            return "better than"
        return "worse than" if self.high < 0 else "within noise of"


class HistoryBucket(BaseModel):
    history: str  # a range of history lengths
    users: int
    ndcg: MeanWithCI


class RankingMetrics(BaseModel):
    users: int
    lists: int | None = None  # a replay asks a user more than once
    hit_rate: MeanWithCI
    ndcg: MeanWithCI
    recall: MeanWithCI
    coverage: MeanWithCI
    variety: MeanWithCI | None = None  # where the catalogue has text
    long_tail: MeanWithCI | None = None  # not stored before 0.4.0
    by_history: list[HistoryBucket]
    ndcg_over: dict[str, MeanWithCI] = {}  # the lead over each other model, list by list


class ModelScores(BaseModel):
    views: dict[View, RankingMetrics]
    curve: list[Epoch] = []
    seconds: float = 0.0  # spent training


class ActiveComparison(BaseModel):
    """A model against the active one.

    Given enough `users`, both are scored on the held-out events stored since the active one's
    snapshot. Otherwise it may be `by_validation`: of the scores that each got in its own training.
    """

    version: str
    users: int = 0
    ndcg: float = 0.0
    lead: MeanWithCI | None = None  # None where they could not be compared
    by_validation: bool = False

    @property
    def lost(self) -> bool:
        return self.lead is not None and self.lead.high < 0

    def verdict(self, k: int) -> str:
        if self.lead is None:
            return (
                f"It was not compared with the active model {self.version}: too few users have "
                "held-out events that are new to both, and their validation events differ."
            )
        basis = (
            "each on the validation events of its own training"
            if self.by_validation
            else f"on the held-out events of {self.users:,} users stored since its snapshot"
        )
        return (
            f"It is {self.lead.relation} the active model {self.version}: NDCG@{k} "
            f"{self.ndcg:.4f} against {self.ndcg - self.lead.value:.4f}, {basis}."
        )


class Evaluation(BaseModel):
    split: str
    k: int
    train_events: int
    test_events: int
    new_users: int  # left out: they have no history before the test
    models: dict[str, ModelScores]
    against_active: ActiveComparison | None = None

    @property
    def method(self) -> str:
        text = f"Trained on {self.train_events:,} events and tested on "
        text += f"{SPLITS[self.split]} {self.test_events:,}."
        left_out = f" Users with no earlier event are left out ({self.new_users:,})."
        return text + left_out * bool(self.new_users)

    def ndcg_delta(self, name: str) -> MeanWithCI | None:
        """The model's NDCG less that of best-sellers."""
        metrics = self.primary_metrics(name)
        return metrics.ndcg_over.get(BASELINE) if metrics else None

    def primary_metrics(self, name: str) -> RankingMetrics | None:
        view = primary_view(self.models[name].views)
        return self.models[name].views[view] if view else None

    def failure(self, name: str) -> str | None:
        """Says so if the model is worse, beyond noise, than best-sellers or the active model."""
        lead, comparison = self.ndcg_delta(name), self.against_active
        reasons = [self.verdict(name)] if lead and lead.high < 0 else []
        reasons += [comparison.verdict(self.k)] if comparison and comparison.lost else []
        return " ".join(reasons) or None

    def verdict(self, name: str) -> str:
        """Is this model better than showing best-sellers, and than the best other baseline?"""
        ours, lead = self.primary_metrics(name), self.ndcg_delta(name)
        if ours is not None and name == BASELINE:
            return (
                f"{name} is showing best-sellers: NDCG@{self.k} {ours.ndcg.value:.4f}, on the "
                f"held-out events of {ours.users:,} users."
            )
        if ours is None or lead is None:
            return f"{name} was not compared with best-sellers."
        theirs = ours.ndcg.value - lead.value
        among = " over the whole catalogue" if "sampled" in self.models[name].views else ""
        basis = "a replay of the" if self.split == "replay" else "the"
        text = (
            f"{name} is {lead.relation} showing best-sellers: NDCG@{self.k} "
            f"{ours.ndcg.value:.4f} against {theirs:.4f}{among}, on {basis} held-out events of "
            f"{ours.users:,} users."
        )
        leads = {
            other: ours.ndcg_over[other]
            for other in (*BASELINES, POPULAR)
            if other in ours.ndcg_over
        }
        strongest = min(leads, key=lambda other: leads[other].value)
        if strongest == BASELINE:
            return text
        lead = leads[strongest]
        return (
            f"{text} It is {lead.relation} the strongest baseline, {strongest}, which has "
            f"{ours.ndcg.value - lead.value:.4f}."
        )
