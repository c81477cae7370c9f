"""Bad input gets a problem document that names the cause, never a 5xx."""

import json
import socket
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import limits
from app.api.server import check_exposure
from app.settings import Settings
from deepcf.errors import DeepCFError
from tests.support.lists import ok, refused
from tests.support.servers import api_server

EVENT = {"user_id": "u", "item_id": "i"}
BODY_ROUTES = [
    ("POST", "/interactions"),
    ("POST", "/users/u0/rerank"),
    ("POST", "/users/u0/merge"),
    ("POST", "/recommendations"),
    ("POST", "/recommendations/batch"),
    ("PUT", "/items"),
    ("PATCH", "/items"),
]


@pytest.fixture
def database_url():
    return None


def test_a_bad_field_is_named(api):
    bad = {
        "user_id": ["", "a\0b", "\ud800", "x" * 257, None, 1.5, True, []],
        "value": [float("nan"), float("inf"), 1e300, 10**400, "five", True],
        "timestamp": [
            "yesterday",
            "2024-02-30",
            time.time() + 90_000,
            1e300,
            -1e19,
            float("nan"),
            True,
            "0001-01-01T00:00+23:00",
        ],
        "type": ["", "\0"],
        "colour": ["red"],
    }
    for field, values in bad.items():
        for value in values:
            refused(
                api.post("/interactions", content=json.dumps(EVENT | {field: value})), 422, field
            )


def test_a_bad_query_or_path_is_named(api):
    queries = [
        "k=0",
        "k=ten",
        "catgory=a",
        "seen=maybe",
        "cursor=abc",
        "min=price",
        "max=price:x",
        "boost=a:2",
        "boost=a:b:0",
        "cap=a:0",
        "attribute=a",
        "exclude=",
        "category=%00",
    ]
    for query in queries:
        refused(api.get(f"/users/u/recommendations?{query}"), 422, query.partition("=")[0])
    for user in ("%00", "%FF", "x" * 257):
        refused(api.get(f"/users/{user}/recommendations"), 422, "user_id")
    refused(api.post("/recommendations?k=3", json={"user_id": "u"}), 422, "k: is not a known query")
    refused(api.post("/recommendations", json={}), 422, "user_id, history")
    refused(api.get("/nowhere"), 404, "Not Found")
    refused(api.put("/interactions"), 405, "Not Allowed")


def test_a_body_that_is_not_json_is_refused(api):
    for body in (b"{", b"", b"\xff\xfe\xfd", b"[" * 100_000, b"1" * 5000):
        assert api.post("/interactions", content=body).status_code in (400, 422)


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("/interactions", lambda n: [EVENT] * n, limits.ROWS_PER_REQUEST),
        ("/users/u/rerank", lambda n: {"items": list(range(n))}, limits.LISTED_ITEMS),
        ("/recommendations", lambda n: {"history": list(range(n))}, limits.LISTED_ITEMS),
        ("/recommendations", lambda n: {"user_id": "u", "k": n}, limits.K),
        ("/recommendations/batch", lambda n: {"user_ids": list(range(n))}, limits.USERS_PER_BATCH),
        ("/items", lambda n: [{"item_id": at} for at in range(n)], limits.ROWS_PER_REQUEST),
    ],
)
def test_each_limit_is_reached_and_not_passed(api, path, body, limit):
    method = "PUT" if path == "/items" else "POST"
    ok(api.request(method, path, json=body(limit)))
    past = api.request(method, path, json=body(limit + 1))
    assert past.status_code == 422
    assert str(limit) in past.json()["detail"].replace(",", "")


def status_before_any_body(client, headers):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=10) as connection:
        connection.sendall(
            f"POST /interactions HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode()
        )
        return int(connection.recv(100).split()[1])


def test_a_large_body_is_refused_unread_or_as_it_streams(api):
    assert status_before_any_body(api, f"Content-Length: {limits.BODY_BYTES + 1}") == 413
    refused(api.post("/interactions", content=iter([b" " * 2**20] * 16 + [b"[]"])), 413, "16 MiB")
    ok(api.post("/interactions", content=b" " * (limits.BODY_BYTES - 2) + b"[]"))


FIELDS = """user_id item_id items history user_ids from k seen exclude cap boost cursor value
    timestamp title categories attributes"""
anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(), max_size=5)
    | st.sampled_from(["u1", "g0-1", "a:1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*FIELDS.split(), "\ud800"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.sampled_from(BODY_ROUTES), anything)
def test_no_body_causes_a_server_error(shop, route, body):
    assert shop.request(*route, content=json.dumps(body)).status_code < 500


def test_with_a_key_every_data_route_needs_it(tmp_path):
    with api_server(Settings(home=tmp_path, api_key="sésame")) as api:
        for path, methods in ok(api.get("/openapi.json"))["paths"].items():
            for method in methods:
                url = path.replace("{", "").replace("}", "")
                wrong = [
                    api.request(method, url, headers=given)
                    for given in ({}, {"Authorization": "Bearer sesame"})
                ]
                public = {"/health/live": 200, "/health/ready": 200, "/visitors": 404}
                assert {one.status_code for one in wrong} == {public.get(path, 401)}, path
                if path.startswith("/v1/") or path == "/visitors/link":
                    continue  # these take credentials of their own
                right = api.request(
                    method, url, headers={"Authorization": "Bearer sésame".encode()}
                )
                assert right.status_code in (200, 202, 204, 404, 409, 422)
        assert status_before_any_body(api, "Content-Length: 100") == 401


def test_with_no_key_a_web_page_cannot_reach_the_data(api):
    for headers in (
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Host": "example.com:8000"},
    ):
        refused(api.post("/interactions", json=EVENT, headers=headers), 403, "DEEPCF_API_KEY")
    for host in ("api:8000", "localhost", "[::1]:8000"):
        ok(api.get("/trending", headers={"Host": host, "Origin": f"http://{host}"}))


@pytest.mark.parametrize(
    ("host", "bind", "key", "allowed"),
    [
        ("127.0.0.1", "", None, True),
        ("::1", "", None, True),
        ("0.0.0.0", "", None, False),
        ("", "", None, False),
        ("0.0.0.0", "", "key", True),
        ("0.0.0.0", "127.0.0.1", None, True),
        ("0.0.0.0", "0.0.0.0", None, False),
    ],
)
def test_listening_beyond_loopback_needs_a_key(monkeypatch, tmp_path, host, bind, key, allowed):
    (tmp_path / ".env").write_text("DEEPCF_BIND=127.0.0.1\n")  # meant for Compose, and no licence
    monkeypatch.setenv("DEEPCF_BIND", bind)
    if allowed:
        check_exposure(Settings(api_key=key), host)
    else:
        with pytest.raises(DeepCFError, match="DEEPCF_API_KEY"):
            check_exposure(Settings(api_key=key), host)


def test_the_examples_in_the_docs_page_work(api):
    assert "openapi.json" in api.get("/docs").text
    document = ok(api.get("/openapi.json"))
    for method, path in BODY_ROUTES:
        schema = document["paths"][path.replace("u0", "{user_id}")][method.lower()]["requestBody"][
            "content"
        ]["application/json"]["schema"]
        examples = (
            schema.get("examples")
            or document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]["examples"]
        )
        ok(api.request(method, path, json=examples[0]))
