"""The two ways to carry out a call's steps."""

import asyncio
import time
from typing import Any, Self

import httpx

from deepcf_client.api import Calls
from deepcf_client.retry import Outcome, Step, Steps


class _Connected(Calls):
    _Http: type[httpx.Client | httpx.AsyncClient]

    def __init__(
        self,
        url: str = "http://localhost:8000",
        api_key: str | None = None,
        *,
        timeout: float | httpx.Timeout = 30.0,
        retries: int = 3,
        **options: Any,
    ) -> None:
        """`timeout` is in seconds, for each try. Other options, such as `verify`, go to httpx."""
        headers = httpx.Headers(options.pop("headers", None), encoding="utf-8")
        headers["Content-Type"] = "application/json"
        if api_key:
            headers["Authorization"] = f"Bearer {api_key}"
        self._http = self._Http(base_url=url, headers=headers.raw, timeout=timeout, **options)
        self._retries = retries


class Client(_Connected):
    """Keeps its connections open, and can be shared between threads."""

    _Http = httpx.Client
    _http: httpx.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _run[Result](self, steps: Steps[Result]) -> Result:
        outcome = None
        try:
            while True:
                outcome = self._take(steps.send(outcome))
        except StopIteration as end:
            result: Result = end.value
            return result

    def _take(self, step: Step) -> Outcome | None:
        if not isinstance(step, httpx.Request):
            time.sleep(step)
            return None
        try:
            return self._http.send(step)
        except httpx.RequestError as error:
            return error


class AsyncClient(_Connected):
    """The same methods as `Client`, to be awaited under asyncio."""

    _Http = httpx.AsyncClient
    _http: httpx.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _run[Result](self, steps: Steps[Result]) -> Result:
        outcome = None
        try:
            while True:
                outcome = await self._take(steps.send(outcome))
        except StopIteration as end:
            result: Result = end.value
            return result

    async def _take(self, step: Step) -> Outcome | None:
        if not isinstance(step, httpx.Request):
            await asyncio.sleep(step)
            return None
        try:
            return await self._http.send(step)
        except httpx.RequestError as error:
            return error
