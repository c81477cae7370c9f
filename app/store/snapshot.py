"""What a training reads: all events, and the catalogue as terms."""

from collections.abc import Mapping

import numpy as np

from app.schemas.usual_types import RoleName
from app.store.engine.database import State, Transaction
from app.store.event_arrays import events_after
from app.store.event_types import read_roles
from app.store.items import ItemPage, fee_items, item_pages
from deepcf.content.descriptions import Descriptions, group_codes
from deepcf.content.terms import Terms
from deepcf.data.provenance import Provenance
from training.data.snapshot import Snapshot


def read_snapshot(transaction: Transaction, overrides: Mapping[str, RoleName]) -> Snapshot:
    """Fees are never listed, so no model learns from them or is judged by them."""
    state, roles = transaction.state, read_roles(transaction, overrides)
    origin = Provenance(
        database=state.database_id,
        last_interaction=state.last_interaction,
        rewrites=rewrites_of(state, overrides),
    )
    item_ids, catalogued, descriptions = list[str](), list[int](), []
    for page in item_pages(transaction, None):
        order = np.argsort(page.keys)
        item_ids += map(page.ids.__getitem__, order.tolist())
        catalogued += [key for key, added in zip(page.keys, page.added, strict=True) if added]
        descriptions.append(descriptions_of(page).take(order))
    events, fees = events_after(transaction, roles, 0), fee_items(transaction)
    return Snapshot(
        events[~np.isin(events.item, fees)] if fees else events,
        item_ids,
        origin,
        np.setdiff1d(np.array(catalogued, np.int64), fees),
        Descriptions.join(descriptions),
    )


def descriptions_of(page: ItemPage) -> Descriptions:
    terms = Terms.of(page.titles, page.descriptions, page.categories, page.attributes)
    return Descriptions(terms, group_codes(page.group_ids))


def rewrites_of(state: State, overrides: Mapping[str, RoleName]) -> str:
    return f"{state.removals} {state.roles_changed} {sorted(overrides.items())}"
