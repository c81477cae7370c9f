"""Serves the demo's storefront, which uses nothing but the script and the public API."""

from fastapi import Request, Response

from app.api.access import Access
from app.api.routes.dashboard import BASE_POLICY, served
from app.api.routes.visitors import FILES
from app.api.routing import RouteTable

routes = RouteTable(None)
POLICY = f"{BASE_POLICY}; style-src 'self'; img-src 'self' data:"


@routes.add("GET", "/shop/{name:path}", Access.PUBLIC)
async def file(name: str, request: Request) -> Response:
    return await served(
        FILES, "storefront/" + (name.replace("/", "") or "index.html"), request, POLICY
    )
