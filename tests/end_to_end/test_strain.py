"""One real server for each database, with its memory capped and other clients at work on it."""

import resource
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

import httpx
import hypothesis
import pytest
from hypothesis.stateful import run_state_machine_as_test

from app import limits
from benchmarks.installation import memory_mib
from benchmarks.soak import mapped_versions, swaps
from tests.support.installations import DATABASES, Installation, installed
from tests.support.lists import ids, ok, top
from tests.support.planted import planted_checkpoint
from tests.support.processes import wait_for
from tests.support.shop_model import ShopModel
from tests.support.traffic import traffic

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and uses prlimit")
HEADROOM_MIB = 1024  # over what the server holds when it has started
EVENT = {"user_id": "limit", "item_id": "g0-0"}
LONG = [str(at).zfill(limits.ID_LENGTH) for at in range(limits.ROWS_PER_REQUEST + 1)]


@dataclass
class Server:
    installation: Installation
    client: httpx.Client  # its timeout is the cap on time
    pid: int


@pytest.fixture(scope="module", params=DATABASES)
def running(request, tmp_path_factory):
    with ExitStack() as stack:
        url = None
        if request.param == "postgresql":
            url = stack.enter_context(request.getfixturevalue("postgres").database())
        installation = stack.enter_context(installed(tmp_path_factory.mktemp("strain"), url))
        installation.activate(planted_checkpoint("deepcf-a-live"))
        client, process = stack.enter_context(installation.shell.serve())
        cap = int(memory_mib(process.pid, "VmData") + HEADROOM_MIB) * 2**20
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield Server(installation, client, process.pid)


@pytest.fixture
def server(running):
    with traffic(running.client.base_url, clients=1, pause=0.1) as clients:
        yield running
    clients.audit(running.client)
    assert clients.setbacks == []


def test_swapping_models_fails_no_request_and_frees_each_old_one(server):
    swapping = swaps(server.installation, server.client, planted_checkpoint("deepcf-a-live"))
    *_, last = islice(swapping, 6)
    wait_for(lambda: mapped_versions(server.pid) == {last}, seconds=30)


def test_writes_merges_erasures_and_stock_agree_with_a_simple_model(server):
    run_state_machine_as_test(
        lambda: ShopModel(server.client),
        settings=hypothesis.settings(max_examples=10, stateful_step_count=25),
    )


def item(**fields):
    return [{"item_id": "limit"} | fields]


def padded(size):
    return b" " * (size - 2) + b"[]"


def crowded(size):
    """As many of the smallest values as fit."""
    return b"[" + b"{}," * ((size - 4) // 3) + b"{}]"


BATCH, VISIT = "POST /recommendations/batch", "POST /recommendations"
LIMITS = [
    (
        "POST /interactions",
        limits.ROWS_PER_REQUEST,
        lambda n: [{"user_id": one, "item_id": one, "event_id": one} for one in LONG[:n]],
    ),
    (
        "PUT /items",
        limits.ROWS_PER_REQUEST,
        lambda n: [{"item_id": one, "title": one * 4} for one in LONG[:n]],
    ),
    (
        "PATCH /items",
        limits.ROWS_PER_REQUEST,
        lambda n: [{"item_id": one, "categories": ["long"]} for one in LONG[:n]],
    ),
    ("POST /users/u1/rerank", limits.LISTED_ITEMS, lambda n: {"items": LONG[:n]}),
    (VISIT, limits.LISTED_ITEMS, lambda n: {"history": ["g0-0", *LONG[1:n]], "explain": True}),
    (VISIT, limits.LISTED_ITEMS, lambda n: {"user_id": "u1", "exclude": LONG[:n]}),
    (VISIT, limits.K, lambda n: {"user_id": "u1", "k": n, "explain": True}),
    (
        VISIT,
        limits.TERMS,
        lambda n: {"user_id": "u1", "boost": [f"category:{at}:2" for at in range(n)]},
    ),
    (BATCH, limits.USERS_PER_BATCH, lambda n: {"user_ids": [f"u{at}" for at in range(n)]}),
    ("POST /interactions", limits.ID_LENGTH, lambda n: EVENT | {"user_id": "é" * n}),
    ("PUT /items", limits.TITLE_LENGTH, lambda n: item(title="t" * n)),
    ("PUT /items", limits.TERMS, lambda n: item(categories=LONG[:n])),
    ("PUT /items", limits.TERMS, lambda n: item(attributes=dict.fromkeys(LONG[:n], LONG[:n]))),
]


def test_each_limit_is_served_and_refused_just_past_it(server):
    client = server.client
    for route, limit, body in LIMITS:
        ok(client.request(*route.split(), json=body(limit)))
        past = client.request(*route.split(), json=body(limit + 1))
        assert past.status_code == 422, (route, limit)
        assert str(limit) in past.json()["detail"].replace(",", ""), (route, limit)
    assert len(ids(top(client, "u1", k=limits.K))) == limits.K
    for seconds, status in ((86_400 - 60, 201), (86_400 + 60, 422)):
        event = EVENT | {"timestamp": time.time() + seconds}
        assert client.post("/interactions", json=event).status_code == status
    ok(client.post("/interactions", content=padded(limits.BODY_BYTES)))
    streamed = iter([padded(limits.BODY_BYTES + 1)])
    assert client.post("/interactions", content=streamed).status_code == 413
    for path, before, after in (
        ("/interactions", b"", b""),
        ("/recommendations", b'{"history":', b"}"),
    ):
        body = before + crowded(limits.BODY_BYTES - 12) + after
        assert client.post(path, content=body).status_code in (413, 422)


def test_no_request_drawn_from_the_openapi_document_causes_a_server_error(running):
    """It runs alone, as it erases the users whose ids it finds in the answers."""
    server = running
    checks = "not_a_server_error,response_schema_conformance"
    arguments = [
        *("run", f"{server.client.base_url}/openapi.json", "--checks", checks),
        *("--phases", "examples,fuzzing", "--max-examples", 8, "--seed", 0),
        *("--generation-database", "none", "--suppress-health-check", "all", "--no-color"),
    ]
    output = server.installation.shell.run(*arguments, program="schemathesis").stdout
    operations = sum(map(len, ok(server.client.get("/openapi.json"))["paths"].values()))
    assert f"Tested: {operations}" in output
