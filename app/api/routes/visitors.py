"""Routes for a shop's pages: anonymous visitors, and the script that draws the rows."""

from pathlib import Path
from typing import TypedDict

from fastapi import Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import Field, StrictBool

from app import web
from app.api import tokens
from app.api.access import Access
from app.api.dependencies import CallerDep, ServiceDep
from app.api.routes.users import MergeResponse
from app.api.routing import RouteTable
from app.errors import ForbiddenError
from app.schemas.records import StrictModel

routes = RouteTable("visitors")
FILES = StaticFiles(directory=Path(web.__file__).parent)
SCRIPT_HEADERS = {"Cache-Control": "public, max-age=3600", "X-Content-Type-Options": "nosniff"}


class VisitorRequest(StrictModel):
    read_only: StrictBool = Field(False, description="For a visitor who has not consented.")


class NewVisitor(TypedDict):
    user_id: str
    token: str


class LinkRequest(StrictModel):
    token: str = Field(description="The anonymous visitor's.")


@routes.add("POST", "/visitors", Access.PUBLIC, status_code=201)
async def new_visitor(
    caller: CallerDep, service: ServiceDep, asked: VisitorRequest | None = None
) -> NewVisitor:
    """A new anonymous visitor. Nothing is stored until they post an event."""
    read_only = asked is not None and asked.read_only
    user_id, token = tokens.new_visitor(service.settings.token_secret, read_only=read_only)
    if not read_only:
        caller.spend_on_a_visitor()
    return {"user_id": user_id, "token": token}


@routes.add("POST", "/visitors/link", Access.VISITOR)
async def link_visitor(asked: LinkRequest, caller: CallerDep, service: ServiceDep) -> MergeResponse:
    """At login: merges an anonymous visitor into the user whose token is the bearer."""
    user, visitor = caller.visitor, tokens.read_token(service.settings.token_secret, asked.token)
    if user is None or user.anonymous or not visitor.anonymous or visitor.read_only:
        raise ForbiddenError("Send a user's token as the bearer, and a visitor's in the body.")
    caller.spend_on_events(user, 1)
    return {"merged": await service.merge(user.user_id, visitor.user_id)}


@routes.add("GET", "/deepcf.js", Access.PUBLIC, include_in_schema=False)
async def script(request: Request) -> Response:
    response = await FILES.get_response("deepcf.js", request.scope)
    response.headers.update(SCRIPT_HEADERS)
    return response


@routes.add("GET", "/deepcf.d.ts", Access.PUBLIC, include_in_schema=False)
async def typescript_types(request: Request) -> Response:
    response = await FILES.get_response("deepcf.d.ts", request.scope)
    response.headers["Content-Type"] = "text/plain; charset=utf-8"
    return response
