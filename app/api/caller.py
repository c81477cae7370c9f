"""Who sent a request, and what that lets them ask."""

from starlette.types import Scope

from app.api.rate_limits import VisitorLimits, source_of
from app.errors import ForbiddenError
from app.schemas.placements import Context, PageQuery, Visitor


class Caller:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._limits: VisitorLimits = scope["state"]["visitor_limits"]
        self.visitor: Visitor | None = scope["visitor"]  # None for a key

    def page(self, names: list[str], context: Context, cursor: str | None = None) -> PageQuery:
        """A token's page is for its own user."""
        if (visitor := self.visitor) is None:
            return PageQuery(names, context, context.user_id, cursor)
        if context.user_id not in (None, visitor.user_id):
            raise ForbiddenError("user_id: a token only reads its own user's lists.")
        self._limits.lists.spend(visitor, self._scope, len(names))
        return PageQuery(names, context, visitor.user_id, cursor, visitor)

    def spend_on_events(self, visitor: Visitor, events: int) -> None:
        if visitor.read_only:
            raise ForbiddenError("This token can only read.")
        self._limits.events.spend(visitor, self._scope, max(events, 1))

    def spend_on_a_visitor(self) -> None:
        self._limits.visitors.spend(source_of(self._scope), 1)
