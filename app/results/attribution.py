"""The rules that credit one person's clicks and purchases to lists."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from app.schemas.list_ids import NO_TEAM, ShownList
from app.schemas.roles import Roles
from app.store.results.people import Act
from app.store.results.totals import UNITS, Credit
from deepcf.data.events import DAY

CLICK_WINDOW = 7 * DAY


@dataclass
class Purchase:
    act: Act
    price: float
    quantity: float
    kept: float  # of the quantity, after returns

    @property
    def revenue(self) -> float:
        return self.price * self.kept


class Slot(NamedTuple):
    """A place in a list."""

    shown: ShownList
    at: int

    @property
    def team(self) -> int:
        return self.shown.teams[self.at] if self.shown.teams else NO_TEAM

    def credit(self, act: Act, revenue: float | None = None) -> Credit:
        """With no revenue, it is a click's."""
        shown, units = self.shown, float(round((revenue or 0) * UNITS))
        place = (shown.placement, shown.model, shown.offset + self.at + 1, shown.keys[self.at])
        return Credit(act.seq, act.user_key, act.time, *place, revenue is not None, units)


def purchases_of(
    acts: Sequence[Act], roles: Roles, price_at: Callable[[int, int], float]
) -> list[Purchase]:
    """In time order. A return offsets its own order's line, or else the latest purchases."""
    purchases, by_item = [], defaultdict[int, list[Purchase]](list)
    of_orders = [(act, roles.of(act.type)) for act in acts if roles.action(act.type) == "use"]
    signed = [
        (act.time, role == "undone" or (act.value or 0) < 0, act.seq, act)
        for act, role in of_orders
        if role in ("consumed", "undone")
    ]
    for _, is_return, _, act in sorted(signed):
        if not is_return:
            price = price_at(act.item_key, act.time) if act.price is None else act.price
            purchases.append(Purchase(act, price, act.value or 1, act.value or 1))
            by_item[act.item_key].append(purchases[-1])
            continue
        earlier = by_item[act.item_key][::-1]
        own = [one for one in earlier if act.order_id and one.act.order_id == act.order_id]
        standing = [one for one in own or earlier if one.kept]
        left = abs(act.value) if act.value else sum(one.kept for one in standing[:1])
        for one in standing:
            taken = min(left, one.kept)
            one.kept, left = one.kept - taken, left - taken
    return purchases


def clicks_of(
    acts: Sequence[Act], roles: Roles, lists: Mapping[str | None, ShownList]
) -> list[tuple[Act, Slot]]:
    """In time order. `lists` has those that are this person's, by `list_id`."""
    return [
        (act, Slot(shown, shown.keys.index(act.item_key)))
        for act in sorted(acts, key=lambda act: (act.time, act.seq))
        if (shown := lists.get(act.list_id))
        and act.item_key in shown.keys
        and roles.of(act.type) == "browsed"
        and (act.value or 0) >= 0
    ]


def credits_of(
    clicks: Sequence[tuple[Act, Slot]],
    purchases: Sequence[Purchase],
    lists: Mapping[str | None, ShownList],
    groups: Mapping[int, str],
) -> Iterator[Credit]:
    """A purchase goes to its own list, or else to the last click on its item or group."""
    yield from (slot.credit(act) for act, slot in clicks)
    latest, passed = dict[int | str, tuple[Act, Slot]](), 0
    for purchase in purchases:
        act = purchase.act
        while passed < len(clicks) and (click := clicks[passed][0]).time <= act.time:
            latest[click.group_id or click.item_key] = clicks[passed]
            passed += 1
        last = latest.get(act.group_id or act.item_key)
        recent = last[1] if last and act.time - last[0].time <= CLICK_WINDOW else None
        if slot := _own_slot(act, lists.get(act.list_id), groups) or recent:
            yield slot.credit(act, purchase.revenue)


def _own_slot(act: Act, shown: ShownList | None, groups: Mapping[int, str]) -> Slot | None:
    if shown is None:
        return None
    if act.item_key in shown.keys:
        return Slot(shown, shown.keys.index(act.item_key))
    variants = (at for at, key in enumerate(shown.keys) if groups.get(key, "") == act.group_id)
    return next((Slot(shown, at) for at in variants), None)
