"""What a request must pass before it is routed, and before any of its body is read."""

import hmac
import ipaddress
import re

from fastapi import Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import limits
from app.api.problems import problem

OPEN_PATHS = {"/", "/health/live", "/health/ready", "/docs", "/openapi.json"}
TOO_LARGE = f"body: is larger than the limit of {limits.BODY_BYTES // 2**20} MiB"


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self.app, self.key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # Routed undecoded, so that %2F stays inside its id and cannot reach another route.
        scope["path"] = scope["raw_path"].decode("latin-1")
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            return await refusal(scope, receive, send)
        # Every body is JSON, whatever `curl -d` calls it.
        others = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
        size = 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > limits.BODY_BYTES:
                raise HTTPException(413, TOO_LARGE)
            return message

        return await self.app(scope, receive_within_limit, send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        if path in OPEN_PATHS or path.startswith("/static/"):
            return None
        if self.key is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.strip().encode("latin-1"), self.key.encode())
            if scheme.lower() != "bearer" or not right:
                detail = "Send the API key as `Authorization: Bearer KEY`."
                return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        elif _from_the_web(headers):
            detail = (
                "With no DEEPCF_API_KEY set, a request may not name a domain or another origin."
            )
            return problem(403, detail)
        if int(headers.get("content-length", 0)) > limits.BODY_BYTES:
            return problem(413, TOO_LARGE)
        return None


def _from_the_web(headers: Headers) -> bool:
    """A web page can reach localhost from its own origin, or by pointing its domain there."""
    host, origin = headers.get("host", ""), headers.get("origin")
    if origin is not None and origin.partition("://")[2] != host:
        return True
    name = re.sub(r":\d+$", "", host).strip("[]").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        # A name with no dot, such as a Compose service's, is nobody's domain.
        return "." in name and not name.endswith((".localhost", ".internal"))
    return False
