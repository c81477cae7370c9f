"""Gives each request an id, times it, and logs the ones that failed or were slow."""

import logging
import random
import re
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.errors import problem
from app.logs import request_id

log = logging.getLogger("deepcf")
HEADER, GIVEN_ID = b"x-request-id", re.compile(rb"[\w.:=+/-]{1,128}")
SLOW_SECONDS, MAX_LINES_PER_SECOND = 1.0, 50
CLIENT_LEFT = 499  # as nginx counts it


class AccessLogMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self._second, self._lines = app, 0, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # Routed undecoded, so that %2F stays inside its id and cannot reach another route.
        scope["path"] = scope["raw_path"].decode("latin-1")
        started, status = time.perf_counter(), 0
        own_id = dict(scope["headers"]).get(HEADER)
        if own_id is None or not GIVEN_ID.fullmatch(own_id):
            own_id = b"%016x" % random.getrandbits(64)
        request_id.set(own_id.decode())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], (HEADER, own_id)]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception:
            log.exception("A request failed.")
            if status:
                raise
            detail = f"Something went wrong; look for the request id {own_id.decode()} in the log."
            await problem(500, detail)(scope, receive, send_with_id)
        seconds, method = time.perf_counter() - started, scope["method"]
        # The route's pattern, never the path: that holds ids, which erasure could not take back.
        route = getattr(scope.get("route"), "path", "none")
        scope["state"]["service"].metrics.observe(method, route, status or CLIENT_LEFT, seconds)
        if (status >= 400 or seconds > SLOW_SECONDS) and self._may_log():
            log.log(
                logging.WARNING if status >= 500 else logging.INFO,
                "%s %s gave %d in %.3f s.",
                *(method, route, status, seconds),
                extra={"method": method, "route": route, "status": status, "seconds": seconds},
            )
        return None

    def _may_log(self) -> bool:
        """A flood of refusals must not become a flood of lines."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._lines = second, 0
        self._lines += 1
        return self._lines <= MAX_LINES_PER_SECOND
