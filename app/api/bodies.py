"""Reads request bodies, within limits on their size, their time and their total."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from app import limits
from app.errors import OverloadedError

BODY_IDLE_SECONDS, BODY_SECONDS = 10, 30
# Of all the requests under way. Parsed, a body takes many times its size. Small ones always pass.
MAX_TOTAL_BYTES, SMALL_BODY = 4 * limits.BODY_BYTES, 2**14
TOO_NESTED = f"body: has more than the limit of {limits.BRACKETS:,} opening brackets and braces"
TOO_SLOW = f"body: took over {BODY_SECONDS} seconds to arrive, or paused for {BODY_IDLE_SECONDS}"


def too_large(most: int) -> HTTPException:
    limit = f"{most // 2**20} MiB" if most >= 2**20 else f"{most // 2**10} KiB"
    return HTTPException(413, f"body: is larger than the limit of {limit}")


class BodyReader:
    def __init__(self) -> None:
        self._total = 0

    @asynccontextmanager
    async def read(self, request: Request, most: int) -> AsyncIterator[bytes]:
        """The body counts towards the total until the block ends."""
        declared = int(dict(request.scope["headers"]).get(b"content-length", 0))
        self._check(declared, most, self._total + declared)
        parts, size, brackets, more = [], 0, 0, True
        deadline = time.monotonic() + BODY_SECONDS
        try:
            while more:
                try:
                    async with asyncio.timeout(min(BODY_IDLE_SECONDS, deadline - time.monotonic())):
                        message = await request.receive()
                except TimeoutError:
                    raise HTTPException(408, TOO_SLOW, {"Connection": "close"}) from None
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                part, more = message["body"], message.get("more_body", False)
                size, self._total = size + len(part), self._total + len(part)
                brackets += part.count(b"{") + part.count(b"[")
                if brackets > limits.BRACKETS:
                    raise HTTPException(413, TOO_NESTED)
                self._check(size, most, self._total)
                parts.append(part)
            parts = [b"".join(parts)]
            yield parts[0]
        finally:
            self._total -= size

    @staticmethod
    def _check(size: int, most: int, total: int) -> None:
        if size > most:
            raise too_large(most)
        if size > SMALL_BODY and total > MAX_TOTAL_BYTES:
            raise OverloadedError
