"""Starts the HTTP server, where that is safe."""

import ipaddress
import os

import uvicorn
from uvicorn.config import LOGGING_CONFIG

from app.settings import Settings
from app.store.database import Database
from deepcf.errors import DeepCFError


def serve(settings: Settings, host: str, port: int, workers: int) -> None:
    check_exposure(settings, host)
    with Database.open(settings):
        pass  # a database that cannot be opened is one sentence here, not a worker's traceback
    own_log = {"deepcf": {"handlers": ["default"], "level": "INFO", "propagate": False}}
    uvicorn.run(
        "app.api.factory:create_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        access_log=False,  # paths hold user ids, which erasure could not take back from a log
        ws="none",
        log_config=LOGGING_CONFIG | {"loggers": LOGGING_CONFIG["loggers"] | own_log},
    )


def check_exposure(settings: Settings, host: str) -> None:
    # Compose listens widely inside the container, and says where it publishes the port. That is
    # never taken from `.env`, which a server outside any container reads too.
    reachable = host if _is_loopback(host) else os.environ.get("DEEPCF_BIND") or host
    if settings.api_key is None and not _is_loopback(reachable):
        raise DeepCFError(
            f"Listening on {reachable or 'every address'} would let anyone who can reach it read "
            "and change the data; set DEEPCF_API_KEY, or use 127.0.0.1."
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
