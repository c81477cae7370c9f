"""Every route is in one table, and takes one path."""

import multiprocessing
from contextlib import ExitStack
from typing import Annotated

import pytest
from fastapi import Depends, HTTPException
from fastapi.routing import APIRoute
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api.access import Access
from app.api.factory import ROUTES
from app.api.routing import Route
from tests.support.lists import ok, refused, top
from tests.support.processes import wait_for
from tests.support.servers import api_server

TERMS = """k=3 k=+4 k=2.0 k=0 k= k seen=only seen= explain=1 explain=maybe explain= exclude=g0-1
    exclude= category=a category=%FF cursor= cursor=x boost=a:b:2 cap=category:1 min=a:1 colour=1"""


@pytest.fixture
def database_url():
    return None


@pytest.fixture
def plain_fastapi(settings, shop, monkeypatch):
    with ExitStack() as stack:
        with monkeypatch.context() as patch:
            patch.setattr(Route, "get_route_handler", APIRoute.get_route_handler)
            client = stack.enter_context(api_server(settings))
        yield client


@settings(max_examples=150)
@given(
    st.sampled_from(
        [
            "/users/u1/recommendations",
            "/users/%FF/recommendations",
            "/items/g0-1/similar",
            "/trending",
        ]
    ),
    st.lists(st.sampled_from(TERMS.split()), max_size=3),
)
def test_every_query_is_read_as_fastapi_would(shop, plain_fastapi, path, terms):
    direct, usual = (client.get(f"{path}?{'&'.join(terms)}") for client in (shop, plain_fastapi))
    assert direct.status_code == usual.status_code
    assert direct.json() == usual.json() or direct.status_code == 422


def test_dependencies_run_on_every_route(settings, monkeypatch):
    def refuse():
        raise HTTPException(418, "from the dependency")

    rows = [row for module in ROUTES for row in module.routes.rows]
    for row in rows:
        monkeypatch.setitem(row, "dependencies", [Depends(refuse)])
    with api_server(settings) as api:
        for row in rows:
            refused(api.request(*row["methods"], row["path"], json=[]), 418, "from the dependency")


def test_a_dependency_gives_its_value_to_the_route(settings, monkeypatch):
    monkeypatch.setattr(table := ROUTES[0].routes, "rows", [])

    @table.add("GET", "/echo/{name}", Access.PUBLIC)
    async def echo(name: str, number: Annotated[int, Depends(lambda: 7)]) -> list[object]:
        return [name, number]

    with api_server(settings) as api:
        assert ok(api.get("/echo/a")) == ["a", 7]


def test_large_writes_are_checked_stored_and_survive_the_death_of_their_process(shop):
    events = [{"user_id": "big", "item_id": f"i{at}", "event_id": f"e{at}"} for at in range(900)]
    assert ok(shop.post("/interactions", json=events)) == {"stored": 900, "duplicates": 0}
    refused(shop.post("/interactions", json=[*events, {"user_id": "big"}]), 422, "900.item_id")
    clash = events[0] | {"item_id": "other"}
    refused(shop.post("/interactions", json=[*events, clash]), 409, "900.event_id")
    for process in multiprocessing.active_children():
        process.kill()
    changes = [{"item_id": f"i{at}", "title": "t" * 40} for at in range(900)]
    wait_for(lambda: shop.patch("/items", json=changes).status_code != 503)
    assert top(shop, "big", seen="only")["items"][0]["title"] == "t" * 40
