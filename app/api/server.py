"""Starts the HTTP server, where that is safe."""

import ipaddress
import os
import socket
import tempfile

import uvicorn

from app.api.tokens import MIN_SECRET_BYTES
from app.logs import configure_logs
from app.settings import Settings
from app.store.engine.database import Database
from deepcf.errors import DeepCFError

# Docker kills a container ten seconds after asking it to stop.
SHUTDOWN_SECONDS, START_SECONDS = 8, 60
# Longer than proxies and clients keep an idle connection, or they would race its closing.
KEEP_ALIVE_SECONDS = 75
CREDENTIALS = ("api_key", "client_key", "write_key", "token_secret")


def serve(settings: Settings, host: str, port: int, workers: int, *, demo: bool = False) -> None:
    check_exposure(settings, host)
    check_keys(settings.model_copy(update={"token_secret": None}) if demo else settings)
    check_port(host, port)
    with Database.open(settings, may_be_down=True):
        pass  # a database that cannot be used is one sentence here, not a worker's traceback
    configure_logs(settings.log_format)
    with tempfile.TemporaryDirectory(prefix="deepcf-metrics-") as folder:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            f"app.api.factory:{'create_demo_worker' if demo else 'create_worker'}",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            access_log=False,  # paths hold user ids, which erasure could not take back from a log
            log_config=None,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_worker_healthcheck=START_SECONDS,
            ws="none",
        )


def check_port(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise DeepCFError(
            f"Cannot listen on port {port} of {host} ({cause}); stop what is using it, or choose "
            "another with --port."
        ) from error


def check_keys(settings: Settings) -> None:
    given = {name: key for name in CREDENTIALS if (key := getattr(settings, name))}
    for name, key in given.items():
        if settings.api_key is None or list(given.values()).index(key) < list(given).index(name):
            raise DeepCFError(
                f"DEEPCF_{name.upper()} limits nobody unless DEEPCF_API_KEY is set, and every key "
                "and secret has a value of its own; set them."
            )
    secret = settings.token_secret
    if secret and len(secret.get_secret_value().encode()) < MIN_SECRET_BYTES:
        raise DeepCFError(
            f"DEEPCF_TOKEN_SECRET must have at least {MIN_SECRET_BYTES} characters, or anyone with "
            "a token could guess it; use the output of `openssl rand -hex 32`."
        )
    if "*" in settings.cors_origins and settings.api_key is None:
        raise DeepCFError(
            "DEEPCF_CORS_ORIGINS=* would let any web page read and change the data; "
            "name the origins, or set DEEPCF_API_KEY."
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
