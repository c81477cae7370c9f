"""The client key, CORS, overload, and what a request leaves behind in metrics and logs."""

import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import jwt
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app import limits
from app.api.factory import ROUTES
from app.api.server import check_keys
from app.serving import batching, service
from app.settings import Settings
from deepcf.errors import DeepCFError
from tests.support.credentials import SECRET, bearer, token_for
from tests.support.lists import ok, post, refused, top
from tests.support.processes import answers, wait_for
from tests.support.servers import api_server

SHOP = "https://shop.example"
EVENT = {"user_id": "u", "item_id": "i"}


@pytest.fixture
def database_url():
    return None


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (one.name, *sorted(one.labels.values())): one.value
        for family in families
        for one in family.samples
    }


def test_each_credential_opens_just_its_own_routes(guarded):
    public = {"GET /health/live", "GET /health/ready", "POST /visitors", "GET /", "GET /docs"}
    public |= {"GET /deepcf.js", "GET /deepcf.d.ts"}
    public |= {"GET /static/{name:path}", "GET /static/swagger-ui{name}"}
    of_tokens = {
        "POST /interactions",
        "GET /placements/{name}/items",
        "POST /pages",
        "POST /visitors/link",
    }
    lists = {
        "GET /users/{user_id}/recommendations",
        "POST /users/{user_id}/rerank",
        "POST /recommendations",
        "POST /recommendations/batch",
        "GET /items/{item_id}/similar",
        "GET /items/{item_id}/together",
        "GET /trending",
        "GET /newest",
    }
    every = {f"{row['methods'][0]} {row['path']}" for one in ROUTES for row in one.routes.rows}
    tracking = {route for route in every if route.startswith("POST /v1/")}
    unsigned = jwt.encode({"sub": "u1", "exp": 2**32}, None, "none")
    opens = {
        "admin": every - tracking,
        "client": public | of_tokens | lists,
        "write": public | tracking,
        token_for("u1"): public | of_tokens,
        ok(guarded.post("/visitors"))["token"]: public | of_tokens,
        token_for("u1", seconds=-1): public,
        token_for("u1", "another secret, that is as long as ours"): public,
        token_for("u1", seconds=None): public,
        unsigned: public,
        SECRET: public,
        None: public,
    }
    del guarded.headers["Authorization"]

    def is_open(route, credential):
        method, path = re.sub("{.*?}", "x", route).split()
        answer = guarded.request(method, path, headers=bearer(credential) if credential else {})
        return answer.status_code not in (401, 403)

    for credential, expected in opens.items():
        assert {route for route in every if is_open(route, credential)} == expected, credential
    refused(guarded.get("/users/a%2Frecommendations", headers=bearer("client")), 403, "client key")


@pytest.mark.parametrize(
    "unsafe",
    [
        {"client_key": "k"},
        {"client_key": "k", "api_key": "k"},
        {"cors_origins": "*"},
        {"token_secret": SECRET},
        {"write_key": "k"},
        {"write_key": "k", "client_key": "k", "api_key": "a"},
        {"token_secret": "short", "api_key": "a"},
    ],
)
def test_settings_that_would_leave_the_data_open_are_refused(unsafe):
    with pytest.raises(DeepCFError, match=r"DEEPCF_API_KEY|32 characters"):
        check_keys(Settings(**unsafe))


@pytest.mark.parametrize("key", [None, "admin"])
def test_cors_is_off_until_an_origin_is_named(tmp_path, key):
    def granted(api, origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        before = api.options("/interactions", headers=asking)
        answer = api.get("/trending", headers={"Origin": origin, "Authorization": "Bearer admin"})
        return [
            one.is_success and one.headers.get("access-control-allow-origin") == origin
            for one in (before, answer)
        ]

    with api_server(Settings(home=tmp_path, api_key=key)) as api:
        assert granted(api, SHOP) == [False, False]
    with api_server(Settings(home=tmp_path, api_key=key, cors_origins=f"{SHOP}/")) as api:
        assert granted(api, SHOP) == [True, True]
        assert granted(api, "https://other.example") == [False, False]


@pytest.mark.parametrize("call", [("POST", "/interactions", EVENT), ("PATCH", "/items", [])])
def test_a_full_queue_refuses_at_once_and_the_rest_still_succeed(api, database, monkeypatch, call):
    monkeypatch.setattr(batching, "MAX_QUEUE_LENGTH", 2)
    monkeypatch.setattr(service, "MAX_OTHER_CALLS", 3)
    method, path, body = call
    with ThreadPoolExecutor(20) as pool, database.write():  # holds up every writer
        sent = [pool.submit(api.request, method, path, json=body) for _ in range(20)]
        wait_for(lambda: sum(one.done() for one in sent) >= 12)
        early = [one.result() for one in sent if one.done()]
        assert top(api, "u")["source"] == "trending"
    for answer in early:
        refused(answer, 503, "overloaded")
        assert answer.headers["retry-after"] == "1"
    assert any(one.result().is_success for one in sent)


def test_large_bodies_under_way_are_bounded_and_small_ones_still_pass(api):
    def begin():
        connection = socket.create_connection(("127.0.0.1", api.base_url.port), timeout=30)
        connection.sendall(
            b"POST /interactions HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            b"Content-Length: %d\r\n\r\n" % limits.BODY_BYTES
        )
        return connection

    def status_of_another():
        with begin() as connection:
            return int(connection.recv(100).split()[1])

    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(begin()).sendall(b" " * (limits.BODY_BYTES - 1))
        wait_for(lambda: status_of_another() == 503)
        post(api, "u", "i")
    wait_for(lambda: status_of_another() == 100)


def test_a_fault_is_a_problem_document_with_the_requests_id(api, monkeypatch, caplog):
    monkeypatch.setattr(service.Service, "recommend", lambda *_: 1 / 0)
    refused(api.get("/trending", headers={"X-Request-Id": "order-7"}), 500, "order-7")
    assert "ZeroDivisionError" in caplog.text


def test_workers_share_metrics_log_json_and_finish_their_requests(shell, activate, capfd):
    version = activate("itemknn")
    shell.variables |= {"DEEPCF_API_KEY": "s3cret"}
    with shell.serve("--workers", 2) as (client, process):
        client.headers.update({"Connection": "close", "Authorization": "Bearer s3cret"})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda user: top(client, user), ["u1"] * 30 + ["private-id"] * 10))
        post(client, "u1", "a", "b", "c")
        given = client.get("/users/private-id/recommendations?k=0").headers["x-request-id"]
        route = ("/users/{user_id}/recommendations", "GET")
        wait_for(lambda: samples(client)["deepcf_request_seconds_count", *route] == 41, 5)
        for counted in (samples(client) for _ in range(6)):
            assert counted["deepcf_requests_total", route[0], "422", "GET"] == 1
            assert counted["deepcf_lists_total", "model"] == 30
            assert counted["deepcf_lists_total", "trending"] == 10
            assert counted["deepcf_events_total",] == 3
            assert 0 < counted["deepcf_model_age_seconds", version, "itemknn"] < 600
            assert counted["deepcf_jobs", "failed"] == 0

        body = json.dumps(EVENT).encode()
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as held:
            held.sendall(
                b"POST /interactions HTTP/1.1\r\nHost: localhost\r\n"
                b"Authorization: Bearer s3cret\r\n"
                b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
            )
            assert b" 100 " in held.recv(100)
            process.send_signal(signal.SIGTERM)
            client.timeout = 0.5
            wait_for(lambda: not answers(client, "/health/live"))
            held.sendall(body)
            assert b" 201 " in held.recv(100)
        assert process.wait(30) == 0
    log = capfd.readouterr().err
    lines = [json.loads(line) for line in log.splitlines()]
    assert [line["status"] for line in lines if line.get("request_id") == given] == [422]
    assert "s3cret" not in log
    assert "private-id" not in log
