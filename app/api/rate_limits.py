"""How much a browser may do. Each server process counts for itself."""

import ipaddress
import math
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from cachetools import LRUCache
from starlette.types import Scope

from app import limits
from app.errors import RateLimitError
from app.schemas.placements import Visitor
from app.settings import Settings

COUNTED = 100_000  # users or addresses, by each limit


@dataclass
class RateLimit:
    """A token bucket for each user or address, which holds one period's allowance."""

    allowance: int
    seconds: int
    what: str
    _buckets: LRUCache[int, tuple[float, float]] = field(default_factory=lambda: LRUCache(COUNTED))

    def spend(self, who: Hashable, amount: int) -> None:
        # By its hash, so that no id of an erased user stays here.
        moment, key, rate = time.monotonic(), hash(who), self.allowance / self.seconds
        left, when = self._buckets.get(key, (self.allowance, moment))
        left = min(left + (moment - when) * rate, self.allowance)
        if left < amount:
            message = f"The limit is {self.allowance:,} {self.what}."
            raise RateLimitError(message, math.ceil((amount - left) / rate))
        self._buckets[key] = (left - amount, moment)


class PerMinute:
    """Visitors are free to make, so the anonymous ones of one address share a limit too."""

    def __init__(self, allowance: int, what: str) -> None:
        self._by_user = RateLimit(allowance, 60, f"{what} a minute for one user")
        self._by_source = RateLimit(
            allowance * limits.SOURCE_FACTOR, 60, f"{what} a minute for one address's visitors"
        )

    def spend(self, visitor: Visitor, scope: Scope, amount: int) -> None:
        self._by_user.spend(visitor.user_id, amount)
        if visitor.anonymous:
            self._by_source.spend(source_of(scope), amount)


class VisitorLimits:
    def __init__(self, settings: Settings) -> None:
        self.events = PerMinute(limits.VISITOR_EVENTS, "events")
        self.lists = PerMinute(limits.VISITOR_LISTS, "lists")
        self.visitors = RateLimit(
            settings.visitors_per_hour,
            3600,
            "new visitors an hour for one address; behind a proxy, set DEEPCF_TRUSTED_PROXIES",
        )


def source_of(scope: Scope) -> str:
    """The caller's address, or for IPv6 its /64 network, since one household has all of that."""
    host: str = (scope.get("client") or ("",))[0]
    try:
        address = ipaddress.IPv6Address(host) if ":" in host else None
    except ValueError:
        return ""
    return host if address is None else str(address.ipv4_mapped or int(address) >> 64)
