import pickle
import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest
from deepcf_client import APIError, NoAnswerError, clients

from tests.support.lists import history, ok

EVENT = {"user_id": "ann", "item_id": "mug"}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(clients, "time", SimpleNamespace(sleep=taken.append))
    monkeypatch.setattr(clients, "asyncio", SimpleNamespace(sleep=sleep))
    return taken


def test_an_event_whose_answer_was_lost_is_stored_once(api, connect, wire):
    wire.faults = [httpx.ReadTimeout, httpx.Response(502)]
    events = [dict(EVENT), dict(EVENT), EVENT | {"timestamp": 1.7e9}, EVENT | {"event_id": "mine"}]
    client = connect(api.base_url, transport=wire)
    assert client.record(events) == {"stored": 0, "duplicates": 4}
    assert len(history(api, "ann")) == 4
    assert events[0] == EVENT
    assert client.record(events) == {"stored": 2, "duplicates": 2}


def test_what_is_pending_after_a_failure_can_be_sent_again(client, wire):
    wire.faults = [None, *[httpx.ReadTimeout] * 4]
    with pytest.raises(NoAnswerError, match="ReadTimeout") as failure:
        client.record([EVENT] * 10_002)
    assert client.record(failure.value.pending) == {"stored": 0, "duplicates": 2}
    assert client.totals()["events"]["count"] == 10_002


def test_a_rollback_whose_answer_was_lost_is_not_repeated(activate, api, client, wire):
    _, second, _ = (activate("itemknn") for _ in range(3))
    wire.faults = [httpx.ReadTimeout]
    with pytest.raises(NoAnswerError):
        client.rollback()
    assert [one["version"] for one in ok(api.get("/models"))["models"] if one["active"]] == [second]


def test_calls_that_are_not_repeatable_go_again_only_if_they_had_no_effect(client, wire):
    calls = [
        client.train,
        client.rollback,
        lambda: client.erase("a"),
        lambda: client.withdraw("a", 1),
    ]
    for call in calls:
        wire.requests, wire.faults = (
            [],
            [httpx.ConnectError, httpx.Response(429), httpx.Response(503)],
        )
        with pytest.raises(APIError, match="Service Unavailable"):
            call()
        assert len(wire.requests) == 3


def test_it_waits_as_long_as_it_is_told_and_otherwise_longer_each_time(api, connect, wire, pauses):
    client = connect(api.base_url, transport=wire, retries=5)
    told = ["7", formatdate(time.time() + 50, usegmt=True), "soon", "", ""]
    wire.faults = [httpx.Response(503, headers={"Retry-After": text}) for text in told]
    assert client.trending()["items"] == []
    assert pauses[:2] == [7, pytest.approx(45, abs=5)]
    assert 0.5 <= pauses[2] <= pauses[3] <= pauses[4] <= 4

    wire.faults = [httpx.Response(503, headers={"Retry-After": "3600"}, text="<h1>Away</h1>")]
    with pytest.raises(APIError) as refusal:
        client.trending()
    assert len(pauses) == 5
    assert str(pickle.loads(pickle.dumps(refusal.value))) == "Service Unavailable (status 503)"


def test_a_refusal_is_not_retried(client, wire):
    with pytest.raises(APIError, match=r"1\.item_id: is empty"):
        client.record([EVENT, {"user_id": "ann", "item_id": ""}])
    assert len(wire.requests) == 1


def test_a_silent_server_times_out(connect, pauses):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(NoAnswerError, match=address) as failure:
            connect(f"http://{address}", timeout=0.05, retries=1).trending()
    assert isinstance(failure.value.__cause__, httpx.TimeoutException)
    assert len(pauses) == 1


def test_a_prefix_in_the_address_is_kept(connect, wire):
    wire.faults = [httpx.Response(204)]
    connect("http://127.0.0.1/shop/deepcf", transport=wire).delete_item("..")
    assert wire.requests[0].url.raw_path == b"/shop/deepcf/items/%2E%2E"
