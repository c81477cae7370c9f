"""Experiments, the sums over their arms, and the arms that a merge must keep."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, case, delete, func, insert, select, update

from app import limits
from app.errors import ConflictError, LimitError, NotFoundError
from app.schemas.experiments import Experiment, ExperimentDefinition, read_arms, write_arms
from app.store.engine.bulk import in_array, insert_new
from app.store.engine.database import Transaction
from app.store.results.lists import EXPOSURE
from app.store.results.progress import lock_results
from app.store.schema import experiment_days, experiments, exposures, users

# For each arm: its users, their whole revenue, and then five sums for each of `MEASURES`.
type Sums = list[list[float]]
MEASURES = ("conversion", "revenue_per_user", "clicks")
BEFORE_CAP_FACTOR = 3  # the time before an exposure is that much longer than the cap's


def all_experiments(transaction: Transaction, *which: ColumnElement[bool]) -> list[Experiment]:
    """Newest first."""
    query = select(experiments).where(*which).order_by(experiments.c.started.desc())
    return [
        Experiment(key, name, ExperimentDefinition.model_validate(definition), *rest)
        for key, name, definition, *rest in transaction.connection.execute(query)
    ]


def running(transaction: Transaction) -> list[Experiment]:
    if not transaction.state.placements_changed:
        return []
    return all_experiments(transaction, experiments.c.stopped.is_(None))


def find_experiment(transaction: Transaction, name: str) -> Experiment | None:
    return next(iter(all_experiments(transaction, experiments.c.name == name)), None)


def get_experiment(transaction: Transaction, name: str) -> Experiment:
    if (found := find_experiment(transaction, name)) is None:
        raise NotFoundError(f"There is no experiment {name!r}; see `deepcf experiments list`.")
    return found


def tested_versions(transaction: Transaction) -> set[str]:
    return {version for one in running(transaction) for version in one.versions}


def refuse_if_tested(transaction: Transaction, placements: Collection[str]) -> None:
    for one in running(transaction):
        for name in set(placements).intersection(one.definition.placements):
            raise ConflictError(
                f"The placement {name} is under test in the experiment {one.name}, whose result "
                "this would spoil; stop that first."
            )


def new_id() -> int:
    return secrets.randbelow(2**31 - 1) + 1


def add_experiment(transaction: Transaction, new: Experiment) -> None:
    connection = transaction.connection
    if new.stopped is None:
        refuse_if_tested(transaction, new.definition.placements)
    if connection.execute(select(func.count(experiments.c.id))).scalar_one() >= limits.EXPERIMENTS:
        raise LimitError(f"name: the limit is {limits.EXPERIMENTS} experiments; delete an old one.")
    row = (
        new.id,
        new.name,
        new.definition.stored(),
        new.started,
        new.stopped,
        new.adopted,
        new.cap,
    )
    connection.execute(insert(experiments).values(row))
    transaction.set_state(placements_changed=transaction.state.revision)


def end(transaction: Transaction, experiment: Experiment) -> None:
    """Stores when it stopped, and what was adopted."""
    lock_results(transaction)
    changes = {"stopped": experiment.stopped, "adopted": experiment.adopted}
    transaction.connection.execute(
        update(experiments).where(experiments.c.id == experiment.id), changes
    )
    transaction.set_state(placements_changed=transaction.state.revision)


def remove(transaction: Transaction, name: str) -> None:
    if (experiment := get_experiment(transaction, name)).stopped is None:
        raise ConflictError(f"The experiment {name} is running; stop it first.")
    lock_results(transaction)
    for column in (experiments.c.id, exposures.c.experiment, experiment_days.c.experiment):
        transaction.connection.execute(delete(column.table).where(column == experiment.id))


def current_sums(transaction: Transaction, experiment: Experiment) -> Sums:
    columns, cap = exposures.c, experiment.cap

    def capped(column: ColumnElement[float], factor: int) -> ColumnElement[float]:
        return case((column > cap * factor, cap * factor), else_=column) if cap else column

    pairs = [
        (columns.bought, columns.bought_before),
        (capped(columns.revenue, 1), capped(columns.revenue_before, BEFORE_CAP_FACTOR)),
        (columns.second_clicks, columns.first_clicks),
    ]
    terms = [term for y, x in pairs for term in (y, y * y, x, x * x, x * y)]
    query = select(columns.arm, func.count(), *map(func.sum, (columns.revenue, *terms)))
    query = query.where(columns.experiment == experiment.id, columns.counted).group_by(columns.arm)
    found = {arm: list(map(float, sums)) for arm, *sums in transaction.connection.execute(query)}
    return [found.get(arm, [0.0] * (2 + len(terms))) for arm in range(len(experiment.arms))]


def save_sums(transaction: Transaction, experiment_id: int, day: int, sums: Sums) -> None:
    same = (experiment_days.c.experiment == experiment_id) & (experiment_days.c.day == day)
    transaction.connection.execute(delete(experiment_days).where(same))
    transaction.connection.execute(insert(experiment_days).values((experiment_id, day, sums)))


def sums_by_day(transaction: Transaction, experiment_id: int) -> dict[int, Sums]:
    """Oldest first."""
    query = select(experiment_days).where(experiment_days.c.experiment == experiment_id)
    rows = transaction.connection.execute(query.order_by(experiment_days.c.day))
    return {row.day: row.sums for row in rows}


def all_exposures(transaction: Transaction, ids: Collection[str] | None) -> Iterator[Sequence[Any]]:
    """Everyone's or some ids', as the experiment's name, the id, the arm and the time."""
    query = select(experiments.c.name, *EXPOSURE[1:]).order_by(*exposures.primary_key)
    query = query.join_from(exposures, experiments, experiments.c.id == exposures.c.experiment)
    query = query if ids is None else query.where(in_array(exposures.c.user_id, ids))
    yield from transaction.connection.execute(query.execution_options(yield_per=10_000))


def restore_exposure(transaction: Transaction, name: str, user_id: str, arm: int, time: int) -> int:
    if (experiment := find_experiment(transaction, name)) is None or arm >= len(experiment.arms):
        raise ConflictError("its experiment is not there")
    return insert_new(transaction.connection, EXPOSURE, [(experiment.id, user_id, arm, time)])


def keep_arms(transaction: Transaction, owner: int, other: int) -> None:
    """Before a merge. In each experiment, the person stays in the arm that they met first.

    If neither has a recorded exposure, the other's is likelier to be on its way: they have just
    been browsing.
    """
    connection = transaction.connection
    if not (splits := [one for one in running(transaction) if not one.interleaves]):
        return
    people = connection.execute(select(users).where(users.c.owner.in_((owner, other)))).all()
    theirs = select(exposures).where(in_array(exposures.c.user_id, [row.id for row in people]))
    met = {
        row.experiment: row.arm
        for row in connection.execute(theirs.order_by(exposures.c.time.desc()))
    }
    (own,), (others,) = ([row for row in people if row.key == key] for key in (owner, other))
    fixed = read_arms(own.arms) | met
    arms = {one.id: fixed.get(one.id, one.arm_of(others.id, others.arms)) for one in splits}
    connection.execute(update(users).where(users.c.key == owner).values(arms=write_arms(arms)))
