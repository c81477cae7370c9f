"""What a request must pass before it is routed, and before any of its body is read."""

import asyncio
import hmac
import ipaddress
import re
import time
from functools import lru_cache

from fastapi import Response
from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import limits
from app.api.errors import problem, response_to
from app.errors import OverloadedError
from app.settings import Settings

OPEN_PATHS = re.compile(r"/(health/live|health/ready|docs|openapi\.json|static/.*|)")
# What the client key may do: post events and read lists.
FOR_CLIENTS = re.compile(
    r"GET /(users/[^/]+/recommendations|items/[^/]+/similar|trending)"
    r"|POST /(interactions|users/[^/]+/rerank|recommendations|recommendations/batch)"
)
FROM_THE_WEB = "With no DEEPCF_API_KEY set, a request may not name a domain or another origin."
TOO_LARGE = f"body: is larger than the limit of {limits.BODY_BYTES // 2**20} MiB"
TOO_NESTED = f"body: has more than the limit of {limits.BRACKETS:,} opening brackets and braces"
BODY_IDLE_SECONDS, BODY_SECONDS = 10, 30
TOO_SLOW = f"body: took over {BODY_SECONDS} seconds to arrive, or paused for {BODY_IDLE_SECONDS}"
# Of all the requests under way. Parsed, a body takes many times its size. Small ones always pass.
MAX_BODY_BYTES, SMALL_BODY = 4 * limits.BODY_BYTES, 2**14


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self._origins = app, settings.cors_origins
        self._key, self._client_key = _bytes(settings.api_key), _bytes(settings.client_key)
        self._body_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # Routed undecoded, so that %2F stays inside its id and cannot reach another route.
        scope["path"] = scope["raw_path"].decode("latin-1")
        headers = dict(scope["headers"])
        if refusal := self._refusal(scope["method"], scope["path"], headers):
            return await refusal(scope, receive, send)
        # Every body is JSON, whatever `curl -d` calls it.
        headers[b"content-type"] = b"application/json"
        scope["headers"], size, containers = list(headers.items()), 0, 0
        deadline = time.monotonic() + BODY_SECONDS

        async def receive_within_limit() -> Message:
            nonlocal size, containers
            try:
                async with asyncio.timeout(min(BODY_IDLE_SECONDS, deadline - time.monotonic())):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, TOO_SLOW, {"Connection": "close"}) from None
            part = message.get("body", b"")
            size, self._body_bytes = size + len(part), self._body_bytes + len(part)
            containers += part.count(b"{") + part.count(b"[")
            if containers > limits.BRACKETS:
                raise HTTPException(413, TOO_NESTED)
            if size > limits.BODY_BYTES:
                raise HTTPException(413, TOO_LARGE)
            if size > SMALL_BODY and self._body_bytes > MAX_BODY_BYTES:
                raise HTTPException(503, str(OverloadedError()), {"Retry-After": "1"})
            return message

        try:
            return await self.app(scope, receive_within_limit, send)
        finally:
            self._body_bytes -= size

    def _refusal(self, method: str, path: str, headers: dict[bytes, bytes]) -> Response | None:
        if not OPEN_PATHS.fullmatch(path) and (refusal := self._outsider(method, path, headers)):
            return refusal
        size = int(headers.get(b"content-length", 0))
        if size > limits.BODY_BYTES:
            return problem(413, TOO_LARGE)
        if size > SMALL_BODY and self._body_bytes + size > MAX_BODY_BYTES:
            return response_to(OverloadedError())
        return None

    def _outsider(self, method: str, path: str, headers: dict[bytes, bytes]) -> Response | None:
        if self._key is None:
            host, origin = headers.get(b"host", b""), headers.get(b"origin")
            if _is_domain(host[:300]) or (
                origin is not None
                and origin.partition(b"://")[2] != host
                and origin.decode("latin-1") not in self._origins
            ):
                return problem(403, FROM_THE_WEB)
            return None
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if hmac.compare_digest(given, self._key):
            return None
        if self._client_key is None or not hmac.compare_digest(given, self._client_key):
            detail = "Send the API key as `Authorization: Bearer KEY`."
            return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        if FOR_CLIENTS.fullmatch(f"{method} {path}"):
            return None
        return problem(403, "The client key can only post events and read lists.")


def _bytes(key: SecretStr | None) -> bytes | None:
    return key.get_secret_value().encode() if key else None


@lru_cache(64)
def _is_domain(host: bytes) -> bool:
    """A web page can reach localhost from its own origin, or by pointing its domain there."""
    name = re.sub(r":\d+$", "", host.decode("latin-1")).strip("[]").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        # A name with no dot, such as a Compose service's, is nobody's domain.
        return "." in name and not name.endswith((".localhost", ".internal"))
    return False
