"""No one request takes the server's memory, or holds it."""

import json
import socket
from contextlib import ExitStack

import pytest

from app import limits
from app.api import bodies
from tests.support.lists import ok, refused
from tests.support.processes import peak_mib, wait_for

EVENT = {"user_id": "u", "item_id": "i"}


@pytest.fixture
def database_url():
    return None


def test_unknown_fields_by_the_million_are_refused_in_little_memory(shell):
    many, some = (dict.fromkeys(map("{:x}".format, range(n)), 0) for n in (1_400_000, 30))
    cases = [
        ("POST", "/interactions", EVENT | many, "0.0: is not a known field"),
        ("POST", "/recommendations", many, "0: is not a known field"),
        ("POST", "/interactions", [EVENT | some] * 10_000, "0.0: is not a known field"),
        ("PUT", "/items", [{"item_id": "i", "attributes": many}], "0.attributes: has more than"),
        ("POST", "/users/u/rerank", {"items": [None] * 3_000_000}, "items"),
    ]
    with shell.serve() as (client, process):
        before = peak_mib(process.pid)
        for method, path, body, naming in cases:
            content = json.dumps(body, separators=(",", ":"))
            refused(client.request(method, path, content=content), 422, naming)
        assert peak_mib(process.pid) - before < 400


def test_stalled_uploads_are_ended_and_free_their_room(api, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_IDLE_SECONDS", 3)
    head = f"POST /interactions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {limits.BODY_BYTES}"
    large = b" " * 2**15 + b"[]"
    with ExitStack() as stack:
        address = ("127.0.0.1", api.base_url.port)
        stalled = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(4)]
        for connection in stalled:
            connection.sendall(f"{head}\r\n\r\n".encode() + b" " * (limits.BODY_BYTES - 1))
        wait_for(lambda: api.post("/recommendations", content=large).status_code == 503)
        assert {connection.recv(12) for connection in stalled} == {b"HTTP/1.1 408"}
        ok(api.post("/interactions", content=large))


def test_a_trickle_is_ended_too(api, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.5)
    with socket.create_connection(("127.0.0.1", api.base_url.port), 0.1) as connection:

        def answer():
            try:
                return connection.recv(12)
            except TimeoutError:
                connection.sendall(b" ")

        connection.sendall(b"PUT /items HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n")
        assert wait_for(answer, 8) == b"HTTP/1.1 408"
