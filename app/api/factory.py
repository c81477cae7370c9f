from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer

from app import dashboard
from app.api import health, interactions, items, lists, models, overview, users
from app.api.guard import Guard
from app.api.problems import DOCUMENTED, handle_errors
from app.serving.service import Service
from app.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    """Without settings, as uvicorn's workers call it, they are read from the environment."""
    chosen = settings or Settings.load()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        async with Service.running(chosen) as service:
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
    key = chosen.api_key.get_secret_value() if chosen.api_key else None
    # The guard checks the key. This only tells /docs to offer a field for it.
    data = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [])
    for module in (lists, interactions, items, users, models, overview):
        data.include_router(module.router)
    app.include_router(data)
    app.include_router(health.router)
    app.include_router(dashboard.router)
    app.add_middleware(Guard, key=key)
    handle_errors(app)
    return app
