import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer

from app import dashboard
from app.api.access_log import AccessLogMiddleware
from app.api.errors import DOCUMENTED, handle_errors
from app.api.guard import Guard
from app.api.routes import (
    event_types,
    health,
    interactions,
    items,
    models,
    overview,
    recommendations,
    users,
)
from app.api.shortcut import Shortcut
from app.logs import configure_logs
from app.serving.process import tune_for_serving
from app.serving.service import Service
from app.settings import Settings


def create_app(settings: Settings, *, owns_process: bool = False) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        if owns_process:
            gc.disable()
        async with Service.running(settings) as service:
            if owns_process:
                # The libraries and the catalogue stay. Looking through them would pause requests.
                gc.collect()
                gc.freeze()
                gc.enable()
            yield {"service": service}

    app = FastAPI(
        title="DeepCF",
        summary="Send it what your users did, and ask what to show them.",
        version=version("deepcf"),
        lifespan=lifespan,
        redirect_slashes=False,
        redoc_url=None,
        responses=DOCUMENTED,
    )
    # The guard checks the key. This only tells /docs to offer a field for it.
    data = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] * bool(settings.api_key))
    for module in (recommendations, interactions, event_types, items, users, models, overview):
        data.include_router(module.router)
    data.include_router(health.monitoring)
    for router in (data, health.router, dashboard.router):
        app.include_router(router)
    # A request meets the last of these first.
    app.add_middleware(Shortcut)
    app.add_middleware(Guard, settings=settings)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "X-Request-Id"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    app.add_middleware(AccessLogMiddleware)
    handle_errors(app)
    return app


def create_worker() -> FastAPI:
    """What each of uvicorn's processes calls."""
    settings = Settings.load()
    configure_logs(settings.log_format)
    tune_for_serving()
    return create_app(settings, owns_process=True)
