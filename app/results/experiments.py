"""Starting, describing and stopping an experiment."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal, NotRequired, TypedDict

from app import limits
from app.errors import ConflictError, InvalidInputError, LimitError, NotFoundError
from app.results import crediting
from app.results.analysis import Analysis, Lift, analyse
from app.results.outcomes import spending_cap
from app.schemas.experiments import Experiment, ExperimentDefinition
from app.schemas.fields import iso_time, now
from app.settings import Settings
from app.store import models, placements
from app.store.engine.database import Database, Transaction
from app.store.event_types import read_roles
from app.store.results import experiments as stored
from app.store.results.experiments import MEASURES
from deepcf.data.events import DAY
lazy from app.registry.versions import check_loads


class ArmResult(TypedDict):
    settings: dict[str, Any]
    share: float
    users: int
    conversion: float
    revenue_per_user: float
    clicks: NotRequired[int]  # on its items, where the arms are interleaved
    lift: dict[str, Lift]


class DayResult(TypedDict):
    day: str
    users: int
    lift: dict[str, dict[str, Lift]]  # by arm


class ExperimentResult(TypedDict):
    name: str
    placements: list[str]
    method: Literal["split", "interleave"]
    status: Literal["running", "stopped"]
    started: str
    stopped: str | None
    adopted: str | None
    verdict: str
    winner: str | None
    warnings: list[str]
    revenue_cap: float | None
    arms: dict[str, ArmResult]
    history: list[DayResult]


def start(
    database: Database,
    settings: Settings,
    name: str,
    definition: ExperimentDefinition,
    moment: int | None = None,
) -> None:
    """Sending a running one again changes nothing."""
    with database.read() as transaction:
        cap = spending_cap(transaction, read_roles(transaction, settings.roles))
    new = Experiment(stored.new_id(), name, definition, moment or now(), None, None, cap)
    with database.write() as transaction:
        if old := stored.find_experiment(transaction, name):
            arms = [[*one.definition.stored()["arms"].items()] for one in (old, new)]
            same = old.definition.stored() == definition.stored() and arms[0] == arms[1]
            if same and old.stopped is None:
                return
            raise ConflictError(
                f"The experiment {name} exists, and a change would spoil it; use another name."
            )
        _check(transaction, new)
        stored.add_experiment(transaction, new)


def _check(transaction: Transaction, new: Experiment) -> None:
    kept = {one.version for one in models.list_versions(transaction)}
    for name, arm in new.definition.arms.items():
        if arm.model_version not in (None, *kept):
            message = "is no version that is kept; see `deepcf models list`"
            raise InvalidInputError([(f"arms.{name}.model_version", message)])
    if len(new.versions | stored.tested_versions(transaction)) > limits.TESTED_VERSIONS:
        raise LimitError(
            f"arms: at most {limits.TESTED_VERSIONS} model versions can be under test."
        )
    for name in new.definition.placements:
        try:
            new.variants_of(placements.versions_of(transaction, name)[0].parsed())
        except NotFoundError:
            raise InvalidInputError([("placements", f"there is no placement {name}")]) from None


def stop(database: Database, settings: Settings, name: str, adopt: str | None) -> None:
    """Its figures then stay as they are. An arm can also be adopted later."""
    with database.read() as transaction:
        arms = stored.get_experiment(transaction, name).definition.arms
    if adopt is not None and adopt not in arms:
        raise InvalidInputError([("adopt", f"must be one of the arms: {', '.join(arms)}")])
    if version := adopt and arms[adopt].model_version:
        check_loads(settings, version)
    crediting.catch_up(database, settings.roles)
    crediting.sum_experiments(database)
    with database.write() as transaction:
        old = stored.get_experiment(transaction, name)
        if adopt and old.adopted not in (None, adopt):
            raise ConflictError(f"The arm {old.adopted} was adopted already; edit the placements.")
        stored.end(
            transaction, replace(old, stopped=old.stopped or now(), adopted=old.adopted or adopt)
        )
        if adopt and not old.adopted:
            for one in old.definition.placements:
                current = placements.versions_of(transaction, one)[0].parsed().definition
                placements.save(transaction, one, arms[adopt].applied_to(current))
            if version:
                models.activate(transaction, version)


def describe(
    transaction: Transaction, experiment: Experiment, unloaded: Collection[str] = ()
) -> ExperimentResult:
    """`unloaded` are the versions under test that this server does not have."""
    days = {
        day: analyse(experiment, sums)
        for day, sums in stored.sums_by_day(transaction, experiment.id).items()
    }
    nobody = [[0.0] * (2 + 5 * len(MEASURES))] * len(experiment.arms)
    latest = days[max(days)] if days else analyse(experiment, nobody)
    problems = [
        f"the arm {name} needs the model {arm.model_version}, which this server has not loaded."
        for name, arm in experiment.definition.arms.items()
        if experiment.stopped is None and arm.model_version in unloaded
    ]
    winner = None if problems else latest.winner()
    age = ((experiment.stopped or now()) - experiment.started) / DAY
    others = list(enumerate(experiment.arms))[1:]
    return ExperimentResult(
        name=experiment.name,
        placements=experiment.definition.placements,
        method=experiment.definition.method,
        status="running" if experiment.stopped is None else "stopped",
        started=iso_time(experiment.started),
        stopped=None if experiment.stopped is None else iso_time(experiment.stopped),
        adopted=experiment.adopted,
        verdict=latest.verdict(age, problems),
        winner=None if winner is None else experiment.arms[winner],
        warnings=problems + ["the arms' sizes do not fit their shares."] * latest.sizes_are_off,
        revenue_cap=experiment.cap,
        arms={name: _arm_result(latest, at) for at, name in enumerate(experiment.arms)},
        history=[
            DayResult(
                day=iso_time(day * DAY)[:10],
                users=one.users,
                lift={name: one.lifts(at) for at, name in others},
            )
            for day, one in days.items()
        ],
    )


def _arm_result(analysis: Analysis, at: int) -> ArmResult:
    """Where the arms are interleaved, everyone has met both."""
    experiment = analysis.experiment
    users, revenue, buyers, *_, second, _, first, _, _ = analysis.sums[
        0 if experiment.interleaves else at
    ]
    settings = experiment.definition.arms[experiment.arms[at]].stored()
    result = ArmResult(
        settings={name: value for name, value in settings.items() if name != "share"},
        share=experiment.shares[at],
        users=round(users),
        conversion=buyers / max(users, 1),
        revenue_per_user=revenue / max(users, 1),
        lift=analysis.lifts(at),
    )
    if experiment.interleaves:
        result["clicks"] = round(second if at else first)
    return result
