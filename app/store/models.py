"""Model versions, and which one is active."""

from dataclasses import asdict, dataclass

from pydantic import JsonValue
from sqlalchemy import delete, insert, select, update

from app.errors import NotFoundError
from app.schemas.fields import now
from app.store.engine.database import Transaction
from app.store.results.experiments import tested_versions
from app.store.schema import models


@dataclass(frozen=True)
class ModelVersion:
    version: str
    name: str
    created: int
    last_interaction: int
    scores: dict[str, JsonValue]
    refusal: str | None = None
    previous: str | None = None
    restored: int | None = None  # the last interaction when somebody went back to it
    forced: bool = False  # past the gate


def add_version(transaction: Transaction, version: ModelVersion) -> None:
    transaction.connection.execute(insert(models), asdict(version))


def list_versions(transaction: Transaction) -> list[ModelVersion]:
    """Newest first."""
    rows = transaction.connection.execute(select(models).order_by(models.c.created.desc()))
    return [ModelVersion(*row) for row in rows]


def get_version(transaction: Transaction, version: str) -> ModelVersion:
    row = transaction.connection.execute(select(models).where(models.c.version == version)).first()
    if row is None:
        raise NotFoundError(f"There is no model version {version!r}; see `deepcf models list`.")
    return ModelVersion(*row)


def active_version(transaction: Transaction) -> ModelVersion | None:
    active = transaction.state.active_model
    return get_version(transaction, active) if active else None


def activate(transaction: Transaction, version: str, *, rolling_back: bool = False) -> None:
    chosen, active = get_version(transaction, version), active_version(transaction)
    if active and active.version != version:
        going_back = rolling_back or chosen.created < active.created
        changes = {
            "previous": chosen.previous if rolling_back else active.version,
            "restored": transaction.state.last_interaction if going_back else None,
        }
        transaction.connection.execute(update(models).where(models.c.version == version), changes)
    transaction.set_state(active_model=version, first_model=transaction.state.first_model or now())


def prune_versions(transaction: Transaction, keep: int) -> list[str]:
    """Forgets old versions, and returns them. No number of trials displaces a good one.

    It keeps the newest `keep` that were activated and as many that were refused, the active one,
    the one before it, those under test, and the newest that passed the gate.
    """
    versions, active = list_versions(transaction), transaction.state.active_model
    needed = {active} | {version.previous for version in versions if version.version == active}
    needed |= tested_versions(transaction)
    accepted, refused = (
        [one for one in versions if bool(one.refusal) is no] for no in (False, True)
    )
    needed |= {*[one.version for one in accepted if not one.forced][:1]}
    old = [one.version for one in accepted[keep:] + refused[keep:] if one.version not in needed]
    transaction.connection.execute(delete(models).where(models.c.version.in_(old)))
    transaction.connection.execute(
        update(models).where(models.c.previous.in_(old)).values(previous=None)
    )
    return old
