"""Calls the busiest routes directly, and has large writes done in another process.

FastAPI takes longer to solve a route's parameters than the model takes to score a list. This uses
the same types and the same functions. Whatever is not plainly valid goes on to FastAPI, which
alone words the refusals.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, get_origin

from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import from_json, to_json
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.dependencies import decoded_id
from app.api.errors import STATUSES, response_to
from app.api.routes import interactions, items, recommendations
from app.ingest.writer import store_events, store_items
from app.schemas.interactions import EventBatch
from app.schemas.recommendations import Page, RecommendRequest, RerankRequest
from app.serving.service import Service
from app.store.engine.database import Database

LARGE_BODY, MAX_QUERY = 2**15, 1024
ANSWERED: tuple[type[Exception], ...] = (HTTPException, *STATUSES)
REPEATABLE = {name for name, one in Page.model_fields.items() if get_origin(one.annotation) is list}


class Way(NamedTuple):
    # The route's function takes the id in its path if any, then one of these, then the service.
    takes: type[BaseModel] | None
    store_large: Callable[[Database, Any, bytes], object] | None = None


WAYS: dict[Callable[..., Any], Way] = {
    recommendations.recommend_for_user: Way(Page),
    recommendations.similar: Way(Page),
    recommendations.trending: Way(Page),
    recommendations.rerank: Way(RerankRequest),
    recommendations.recommend: Way(RecommendRequest),
    interactions.record: Way(EventBatch, store_events),
    items.replace: Way(None, partial(store_items, replace=True)),
    items.change: Way(None, partial(store_items, replace=False)),
}


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self._routes = app, dict[str, list[APIRoute]]()
        for route in (
            *recommendations.router.routes,
            *interactions.router.routes,
            *items.router.routes,
        ):
            if isinstance(route, APIRoute) and route.endpoint in WAYS:
                for method in route.methods or ():
                    self._routes.setdefault(method, []).append(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes.get(scope.get("method", ""), ()):
            if found := route.path_regex.fullmatch(scope["path"]):
                scope["route"] = route
                try:
                    return await self._take(route, found.groups(), scope, receive, send)
                except ANSWERED as error:
                    return await response_to(error)(scope, receive, send)
                except ClientDisconnect:
                    return None
        return await self.app(scope, receive, send)

    async def _take(
        self, route: APIRoute, ids: tuple[str, ...], scope: Scope, receive: Receive, send: Send
    ) -> None:
        query, (takes, store_large), answer = scope["query_string"], WAYS[route.endpoint], None
        if len(query) > (MAX_QUERY if takes is Page else 0):
            return await self.app(scope, receive, send)
        service: Service = scope["state"]["service"]
        body = b"" if takes is Page else await Request(scope, receive).body()
        if store_large and len(body) > LARGE_BODY:
            answer = await service.store_large(store_large, body)
        elif takes and (arguments := _arguments(takes, ids, query, body)):
            answer = await route.endpoint(*arguments, service)
        if answer is None:

            async def replay() -> Message:
                return {"type": "http.request", "body": body}

            return await self.app(scope, replay, send)
        text, status = to_json(answer), route.status_code or 200
        headers = [(b"content-length", b"%d" % len(text)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": text})


def _arguments(
    takes: type[BaseModel], ids: tuple[str, ...], query: bytes, body: bytes
) -> list[object] | None:
    try:
        given = _page(query) if takes is Page else takes.model_validate(from_json(body))
        return [*map(decoded_id, ids), given]
    except ValueError:
        return None


@lru_cache(512)
def _page(query: bytes) -> Page:
    given = QueryParams(query)
    return Page.model_validate(
        {name: given.getlist(name) if name in REPEATABLE else given[name] for name in given}
    )
