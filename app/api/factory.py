"""Builds the FastAPI application."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from app.api.access import AccessPolicy
from app.api.access_log import AccessLogMiddleware
from app.api.direct_routes import DirectRoutesMiddleware
from app.api.errors import handle_errors
from app.api.rate_limits import VisitorLimits
from app.api.routes import (
    dashboard,
    event_types,
    health,
    interactions,
    items,
    models,
    overview,
    placements,
    recommendations,
    results,
    storefront,
    tracking,
    users,
    visitors,
)
from app.api.routing import install_routes
from app.logs import configure_logs
from app.serving.service import Service
from app.settings import Settings
from app.store.engine.database import Database
from deepcf import runtime

# The busiest first.
ROUTES = (
    recommendations,
    placements,
    interactions,
    visitors,
    tracking,
    items,
    event_types,
    users,
    models,
    results,
    overview,
    health,
    dashboard,
)


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {
            "HTTPBearer": {"type": "http", "scheme": "bearer"},
            "WriteKey": {"type": "http", "scheme": "basic"},
        }
        return document


def create_app(
    settings: Settings,
    starting: Callable[[], AbstractContextManager[None]] = nullcontext,
    *,
    demo: bool = False,
) -> FastAPI:
    """The service starts within `starting`. The demo has a storefront too."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with AsyncExitStack() as stack:
            with starting():
                database = stack.enter_context(Database.open(settings, may_be_down=True))
                service = await stack.enter_async_context(Service.running(database, settings))
            yield {"service": service, "visitor_limits": VisitorLimits(settings), "demo": demo}

    app = Application(
        title="DeepCF",
        summary="Send it what your users did, and ask what to show them.",
        version=version("deepcf"),
        lifespan=lifespan,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        # FastAPI's own traces would hold each path, and so the ids of users.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    tables = [module.routes for module in ROUTES] + [storefront.routes] * demo
    routes = install_routes(app, AccessPolicy(settings), tables)
    app.add_middleware(DirectRoutesMiddleware, routes=routes)
    if settings.trusted_proxies:
        proxies = list(map(str, settings.trusted_proxies))
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=proxies)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "X-Request-Id"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    app.add_middleware(AccessLogMiddleware)  # added last, so a request meets it first
    handle_errors(app)
    return app


def create_worker(*, demo: bool = False) -> FastAPI:
    """The entry point of each of uvicorn's processes."""
    settings = Settings.load()
    configure_logs(settings.log_format)
    runtime.tune_for_serving()
    return create_app(settings, runtime.loading_for_good, demo=demo)


def create_demo_worker() -> FastAPI:
    return create_worker(demo=True)
