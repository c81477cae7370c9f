"""Calls the busiest routes directly, and checks large bodies off the event loop.

FastAPI takes longer to solve a route's parameters than the model takes to score a list. This uses
the same types and the same functions. Whatever is not plainly valid goes on to FastAPI, which
alone words the refusals.
"""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_origin

from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import interactions, items, lists
from app.api.parameters import decoded_id
from app.api.problems import STATUSES, response_to
from app.serving.questions import Page

LARGE_BODY, LONGEST_QUERY = 2**16, 1024
ANSWERED: tuple[type[Exception], ...] = (HTTPException, *STATUSES)
REPEATABLE = {name for name, one in Page.model_fields.items() if get_origin(one.annotation) is list}


def _events(body: object) -> interactions.Events:
    events = interactions.Events.model_validate(body)
    _ = events.interactions  # worked out here, on the checking thread
    return events


_changes = TypeAdapter(items.Changes).validate_python
# Each function takes the id in its path if any, then its body or else its page, then the service.
BODIES: dict[Callable[..., Any], Callable[[Any], object] | None] = {
    lists.for_a_user: None,
    lists.similar: None,
    lists.trending: None,
    lists.rerank: lists.Candidates.model_validate,
    lists.for_a_visit: lists.Visit.model_validate,
    interactions.record: _events,
    items.replace: _changes,
    items.change: _changes,
}


@dataclass(frozen=True)
class _Way:
    route: APIRoute
    pattern: re.Pattern[str]
    check: Callable[[Any], object] | None


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self._ways = app, dict[str, list[_Way]]()
        self._checking = asyncio.Lock()
        for route in (*lists.router.routes, *interactions.router.routes, *items.router.routes):
            if isinstance(route, APIRoute) and route.endpoint in BODIES:
                for method in route.methods or ():
                    way = _Way(route, route.path_regex, BODIES[route.endpoint])
                    self._ways.setdefault(method, []).append(way)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for way in self._ways.get(scope.get("method", ""), ()):
            if found := way.pattern.fullmatch(scope["path"]):
                scope["route"] = way.route
                try:
                    return await self._take(way, found.groups(), scope, receive, send)
                except ANSWERED as error:
                    return await response_to(error)(scope, receive, send)
                except ClientDisconnect:
                    return None
        return await self.app(scope, receive, send)

    async def _take(
        self, way: _Way, ids: tuple[str, ...], scope: Scope, receive: Receive, send: Send
    ) -> None:
        query, check = scope["query_string"], way.check
        if len(query) > (0 if check else LONGEST_QUERY):
            return await self.app(scope, receive, send)
        body = await Request(scope, receive).body() if check else b""
        if len(body) > LARGE_BODY:
            async with self._checking:  # more threads would only take turns, with more memory
                arguments = await asyncio.to_thread(_arguments, ids, query, body, check)
        else:
            arguments = _arguments(ids, query, body, check)
        if arguments is None:

            async def replay() -> Message:
                return {"type": "http.request", "body": body}

            return await self.app(scope, replay, send)
        answer = to_json(await way.route.endpoint(*arguments, scope["state"]["service"]))
        headers = [(b"content-length", b"%d" % len(answer)), (b"content-type", b"application/json")]
        status = way.route.status_code or 200
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": answer})


def _arguments(
    ids: tuple[str, ...], query: bytes, body: bytes, check: Callable[[Any], object] | None
) -> list[object] | None:
    try:
        return [*map(decoded_id, ids), check(from_json(body)) if check else _page(query)]
    except ValueError:
        return None


@lru_cache(512)
def _page(query: bytes) -> Page:
    given = QueryParams(query)
    return Page.model_validate(
        {name: given.getlist(name) if name in REPEATABLE else given[name] for name in given}
    )
