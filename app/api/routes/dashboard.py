"""Serves the files of the dashboard and of the API reference."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.staticfiles import StaticFiles

from app import dashboard
from app.api.access import Access
from app.api.routing import RouteTable

routes = RouteTable(None)
FILES = StaticFiles(directory=Path(dashboard.__file__).parent / "static", check_dir=False)
SWAGGER_UI = StaticFiles(packages=[("fastapi_swagger", "resources")])
BASE_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)
# Trusted types make the browser refuse any string as markup, so an id can only be text. The
# catalogue's pictures may be anywhere.
POLICY = (
    f"{BASE_POLICY}; style-src 'self'; img-src 'self' https: http: data:; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
SWAGGER_POLICY = f"{BASE_POLICY}; style-src 'self' 'unsafe-inline'; img-src 'self' data:"


@routes.add("GET", "/", Access.PUBLIC)
async def page(request: Request) -> Response:
    return await served(FILES, "index.html", request)


@routes.add("GET", "/docs", Access.PUBLIC)
async def reference(request: Request) -> Response:
    return await served(FILES, "reference/index.html", request, SWAGGER_POLICY)


@routes.add("GET", "/static/swagger-ui{name}", Access.PUBLIC)
async def swagger_file(name: str, request: Request) -> Response:
    return await served(SWAGGER_UI, f"swagger-ui{name}", request)


@routes.add("GET", "/static/{name:path}", Access.PUBLIC)
async def file(name: str, request: Request) -> Response:
    return await served(FILES, name, request)


async def served(files: StaticFiles, name: str, request: Request, policy: str = POLICY) -> Response:
    response = await files.get_response(name, request.scope)
    response.headers["Content-Security-Policy"] = policy
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "no-referrer"
    response.headers["Cache-Control"] = "no-cache"  # or an upgrade would mix old and new modules
    return response
