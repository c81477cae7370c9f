"""Serves the dashboard's files."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.staticfiles import StaticFiles

from app import dashboard
from app.api.access import Access
from app.api.routing import RouteTable

routes = RouteTable(None)
FILES = StaticFiles(directory=Path(dashboard.__file__).parent / "static", check_dir=False)
HEADERS = {
    # Trusted types make the browser refuse any string as markup, so an id can only be text.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would mix old modules with new ones
}


@routes.add("GET", "/", Access.PUBLIC)
async def page(request: Request) -> Response:
    return await file("index.html", request)


@routes.add("GET", "/static/{name:path}", Access.PUBLIC)
async def file(name: str, request: Request) -> Response:
    response = await FILES.get_response(name, request.scope)
    response.headers.update(HEADERS)
    return response
