"""What a browser may report. Anyone can get a token, so none of it is trusted."""

import hashlib
from collections.abc import Mapping, Sequence

from app.errors import ForbiddenError, LinkedVisitorError
from app.schemas.placements import Visitor
from app.schemas.records import Interaction, fingerprint
from app.schemas.roles import type_key
from app.schemas.usual_types import RoleName
from app.store.engine.database import Transaction
from app.store.event_types import has_events, read_roles
from app.store.id_map import find_users
from app.store.items import catalogued_ids


def admitted(
    transaction: Transaction,
    overrides: Mapping[str, RoleName],
    visitor: Visitor,
    rows: Sequence[Interaction],
) -> list[Interaction]:
    """The rows as they are stored. It refuses all of them if one is not the visitor's to send."""
    user = find_users(transaction, [visitor.user_id]).get(visitor.user_id)
    if visitor.anonymous and user and user.merged:
        raise LinkedVisitorError
    roles = read_roles(transaction, overrides)
    known = catalogued_ids(transaction, {row.item_id for row in rows})
    for at, row in enumerate(rows):
        refusals = {
            "user_id: a token only posts for its own user": row.user_id != visitor.user_id,
            "type: a token only posts browsed and disliked events": not row.type
            or roles.of(row.type) not in ("browsed", "disliked"),
            "item_id: a token only posts events on items in the catalogue": row.item_id
            not in known,
            "timestamp: a token's events happen now": row.time_given,
            "value: a token cannot give one": row.value is not None,
            "order_id: a token cannot give one": row.order_id is not None,
            "price: a token cannot give one": row.price is not None,
        }
        for refusal in filter(refusals.get, refusals):
            raise ForbiddenError(f"{at}.{refusal}.")
    return [_as_stored(transaction, row) for row in rows]


def _as_stored(transaction: Transaction, row: Interaction) -> Interaction:
    """A visitor could otherwise invent endless spellings of a type, or take an order's event id."""
    kind = row.type if has_events(transaction, row.type or "") else type_key(row.type)
    own = f"{row.user_id}\0{row.event_id}".encode()
    event_id = row.event_id and hashlib.blake2b(own, digest_size=16).hexdigest()
    mark = fingerprint(row.item_id, kind, row.time, None, event_id, 0)
    return row._replace(type=kind, event_id=event_id, fingerprint=mark)
