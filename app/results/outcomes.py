"""What a person has done since they first met an experiment."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.results.attribution import Purchase, Slot, purchases_of
from app.schemas.fields import now
from app.schemas.roles import Roles
from app.store.engine.database import Transaction
from app.store.results.people import Act, Exposure, recent_acts
from app.store.results.prices import Prices
from deepcf.data.events import DAY

BEFORE = 90 * DAY  # the spending in this time predicts some of what follows
MAX_CLICKS = 10  # of one person on one arm, so that a robot cannot decide an interleaving
CAP_SPAN, CAP_EVENTS, CAP_QUANTILE, CAP_BUYERS = 30 * DAY, 100_000, 0.99, 200


def outcomes_of(
    exposures: Sequence[Exposure], purchases: Sequence[Purchase], clicks: Sequence[tuple[Act, Slot]]
) -> Iterator[Exposure]:
    """Only the first exposure among a person's ids counts. All of their purchases do."""
    met = set()
    for experiment, user_id, arm, time, *_ in sorted(exposures, key=lambda one: one.time):
        if experiment in met:
            yield Exposure(experiment, user_id, arm, time, counted=False)
            continue
        met.add(experiment)
        after = [one for one in purchases if _follows(one.act.time, time) and one.kept]
        earlier = (one for one in purchases if not _follows(one.act.time, time))
        before = [one for one in earlier if one.act.time >= time - BEFORE]
        teams = [slot.team for _, slot in clicks if slot.shown.experiment == experiment]
        yield Exposure(
            *(experiment, user_id, arm, time),
            counted=True,
            bought=float(bool(after)),
            bought_before=float(bool(before)),
            revenue=sum((one.revenue for one in after), 0.0),
            revenue_before=sum((one.price * one.quantity for one in before), 0.0),
            first_clicks=min(teams.count(0), MAX_CLICKS),
            second_clicks=min(teams.count(1), MAX_CLICKS),
        )


def _follows(purchased: int, exposed: int) -> bool:
    """A shop that gives whole seconds may mean any moment of that second."""
    return purchased >= exposed or purchased == exposed - exposed % 10**6


def spending_cap(transaction: Transaction, roles: Roles) -> float | None:
    """For one person's revenue in an experiment that starts now. None with too few buyers."""
    people = recent_acts(transaction, roles, CAP_EVENTS, now() - CAP_SPAN)
    prices = Prices(
        transaction, {act.item_key for own in people for act in own if act.price is None}
    )
    return cap_of(
        [sum(one.revenue for one in purchases_of(own, roles, prices.at)) for own in people]
    )


def cap_of(spending: Sequence[float]) -> float | None:
    buyers = [one for one in spending if one > 0]
    return float(np.quantile(buyers, CAP_QUANTILE)) if len(buyers) >= CAP_BUYERS else None
