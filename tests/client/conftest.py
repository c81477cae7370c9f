import asyncio
from contextlib import ExitStack

import httpx
import pytest
from deepcf_client import AsyncClient, Client


@pytest.fixture
def database_url():
    return None


class Wire(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """The way to the real server. It notes each request, and meets it with the next fault.

    A fault is a response or an exception. `ReadTimeout` loses the answer after the server has
    done the work, and None lets the request through.
    """

    def __init__(self):
        self.requests, self.faults, self.real = [], [], httpx.HTTPTransport(verify=False)

    def handle_request(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if fault is None or fault is httpx.ReadTimeout:
            response = self.real.handle_request(request)
            response.read()
        if isinstance(fault, type):
            raise fault("")
        return fault or httpx.Response(
            response.status_code, headers=response.headers, content=response.content
        )

    async def handle_async_request(self, request):
        return self.handle_request(request)


class Awaited:
    """Lets one test drive either client."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        return lambda *given, **named: self.runner.run(getattr(self.client, name)(*given, **named))


@pytest.fixture
def wire():
    made = Wire()
    with made.real:
        yield made


@pytest.fixture(params=["sync", "async"])
def connect(request):
    with ExitStack() as stack:

        def connect(url, *arguments, **options):
            if request.param == "sync":
                return stack.enter_context(Client(str(url), *arguments, **options))
            runner = stack.enter_context(asyncio.Runner())
            client = Awaited(AsyncClient(str(url), *arguments, **options), runner)
            stack.callback(client.aclose)
            return client

        yield connect


@pytest.fixture
def client(api, wire):
    with Client(str(api.base_url), transport=wire) as opened:
        yield opened
