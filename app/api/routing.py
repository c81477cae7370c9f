"""The route table, and the one path that every request takes from there.

A route is declared as FastAPI's are, and FastAPI documents it and solves its dependencies. Its
path, query and body are validated here, since FastAPI takes as long over that as scoring does.
"""

import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, get_args, get_origin
from urllib.parse import parse_qs

from fastapi import FastAPI, Request, Response, params
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from app import limits
from app.api.access import Access, AccessPolicy
from app.api.bodies import BodyReader
from app.api.caller import Caller
from app.api.dependencies import CallerDep, ServiceDep
from app.api.errors import DOCUMENTED
from app.schemas.recommendations import Page
from app.schemas.records import StrictModel
from app.schemas.validation import validate, validate_json

type Reader = Callable[[Request, bytes], object]  # of one argument, given the body
type Handler = Callable[[Request], Coroutine[Any, Any, Response]]
MAX_CACHED_QUERY = 1024
BODY_BYTES = {Access.PUBLIC: limits.VISITOR_BODY_BYTES, Access.TRACKING: limits.TRACKING_BODY_BYTES}
SCHEMES = {Access.TRACKING: "WriteKey"}


@dataclass
class RouteTable:
    tag: str | None  # None keeps its routes out of the OpenAPI document
    rows: list[dict[str, Any]] = field(default_factory=list)

    def add[Endpoint: Callable[..., Coroutine[Any, Any, Any]]](
        self, method: str, path: str, access: Access, **options: Any
    ) -> Callable[[Endpoint], Endpoint]:
        """`options` are those of FastAPI's own decorators."""

        def declare(endpoint: Endpoint) -> Endpoint:
            row = {"methods": [method], "path": path, "access": access, "endpoint": endpoint}
            self.rows.append(
                row | {"tags": [self.tag], "include_in_schema": bool(self.tag)} | options
            )
            return endpoint

        return declare


def install_routes(app: FastAPI, policy: AccessPolicy, tables: list[RouteTable]) -> list[Route]:
    """They are matched in this order. An unknown path is a 404 only to the API key."""

    async def not_found(scope: Scope, *_: object) -> None:
        policy.check(scope, Access.ADMIN)
        raise HTTPException(404)

    bodies, rows = BodyReader(), (row for table in tables for row in table.rows)
    app.router.routes[:0] = routes = [Route(app, policy, bodies, **row) for row in rows]
    app.router.default = not_found
    return routes


class Route(APIRoute):
    direct: Handler | None = None  # set where FastAPI has no dependency to solve

    def __init__(
        self, app: FastAPI, policy: AccessPolicy, bodies: BodyReader, access: Access, **options: Any
    ) -> None:
        self._policy, self._bodies, self.access = policy, bodies, access
        self._most_bytes = BODY_BYTES.get(access, limits.BODY_BYTES)
        options["dependencies"] = [*app.router.dependencies, *options.get("dependencies", ())]
        security: dict[str, Any] | None = (
            None
            if access is Access.PUBLIC
            else {"security": [{SCHEMES.get(access, "HTTPBearer"): []}]}
        )
        super().__init__(**options, responses=DOCUMENTED, openapi_extra=security)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if self.path_regex.match(scope["path"]) else (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = scope["method"].replace("HEAD", "GET") in (self.methods or ())
        scope["visitor"] = self._policy.check(scope, self.access if declared else Access.ADMIN)
        if declared and self.direct:
            response = await self.direct(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)

    def get_route_handler(self) -> Handler:
        parameters = inspect.signature(self.endpoint).parameters.values()
        readers = {one.name: reader for one in parameters if (reader := self._reader(one))}
        if self.include_in_schema and not any(_is_marked(one, params.Query) for one in parameters):
            readers[""] = _query_reader(StrictModel)  # a misplaced filter must not pass in silence

        async def call(request: Request, body: bytes, solved: dict[str, object]) -> Response:
            arguments = {name: read(request, body) for name, read in readers.items()}
            arguments.pop("", None)
            result = await self.endpoint(**arguments, **solved)
            if isinstance(result, Response):
                return result
            if result is None:
                return Response(status_code=204)
            text = to_json(result, inf_nan_mode="null")
            return Response(text, self.status_code or 200, media_type="application/json")

        async def handler(request: Request, **solved: object) -> Response:
            if self.body_field is None:
                return await call(request, b"", solved)
            most = limits.VISITOR_BODY_BYTES if request.scope["visitor"] else self._most_bytes
            async with self._bodies.read(request, most) as body:
                return await call(request, body, solved)

        unsolved = [one for one in parameters if one.name not in readers]
        if not unsolved and not self.dependencies:
            self.direct = handler
            return handler
        own = inspect.signature(handler).parameters["request"]
        handler.__signature__ = inspect.Signature([own, *unsolved])  # type: ignore[attr-defined]
        return APIRoute(self.path, handler, dependencies=self.dependencies).get_route_handler()

    def _reader(self, parameter: inspect.Parameter) -> Reader | None:
        """None for a dependency, which is FastAPI's to solve."""
        name, kind = parameter.name, parameter.annotation
        if kind is Request:
            return lambda request, _: request
        if kind == ServiceDep:
            return lambda request, _: request.scope["state"]["service"]
        if kind == CallerDep:
            return lambda request, _: Caller(request.scope)
        if _is_marked(parameter, params.Depends):
            return None
        if _is_marked(parameter, params.Query):
            return _query_reader(get_args(kind)[0])
        if get_args(kind)[:1] == (bytes,):
            return lambda _, body: body
        adapter = TypeAdapter(kind)
        if name in self.param_convertors:
            return lambda request, _: validate(adapter, request.path_params[name], name)
        return lambda _, body: validate_json(adapter, body)


def _is_marked(parameter: inspect.Parameter, marker: type) -> bool:
    return any(
        isinstance(one, marker) for one in (parameter.default, *get_args(parameter.annotation))
    )


def _query_reader(model: type[StrictModel]) -> Reader:
    adapter = TypeAdapter(model)
    lists = {name for name, one in model.model_fields.items() if get_origin(one.annotation) is list}

    def parse(query: bytes) -> StrictModel:
        given = parse_qs(query.decode("latin-1"), keep_blank_values=True)
        values = {name: own if name in lists else own[-1] for name, own in given.items()}
        return validate(adapter, values, "query")

    # Others may hold a user's id, which must leave the memory when that user is erased.
    cached = lru_cache(512)(parse) if model in (Page, StrictModel) else parse

    def read(request: Request, _: bytes) -> StrictModel:
        query = request.scope["query_string"]
        return (cached if len(query) <= MAX_CACHED_QUERY else parse)(query)

    return read
