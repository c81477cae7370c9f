"""Which list a click or a purchase is credited to."""

import json
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from app.schemas.list_ids import ShownList, Signer
from app.settings import Settings
from app.store import schema
from tests.support.installations import shell_for
from tests.support.lists import history, ids, ok, post, refused
from tests.support.servers import api_server

DAY = 86_400
PRICES = {"mug": 10, "pot": 20, "=tray": 0.1, "shirt-s": 30, "shirt-m": 35, "hidden": 5}


@pytest.fixture
def store(api):
    """Its placements `home` and `cart` list mug, pot, =tray and shirt-s, in that order."""
    entries = [
        {"item_id": one, "attributes": {"price": price}, "group_id": one.partition("-")[0]}
        for one, price in PRICES.items()
    ]
    ok(api.put("/items", json=entries))
    pins = [{"item_id": one, "position": at} for at, one in enumerate([*PRICES][:4], 1)]
    for name in ("home", "cart"):
        ok(
            api.put(
                f"/placements/{name}", json={"k": 4, "pins": pins, "rules": {"seen": "include"}}
            )
        )
    return api


def shown(api, user, name="home"):
    query = {"user_id": user} if user else {}
    return ok(api.get(f"/placements/{name}/items", params=query))["list_id"]


def figures(api, by="placements", **query):
    rows = ok(api.get(f"/reports/{by}", params=query))[by]
    return {
        row["name"]: (row["lists"], row["clicks"], row["purchases"], row["revenue"]) for row in rows
    }


def settles(api, by="placements", **expected):
    """A report may lag."""
    deadline = time.monotonic() + 10
    while {name: figures(api, by).get(name) for name in expected} != expected:
        assert time.monotonic() < deadline, figures(api, by)


def test_a_purchase_goes_to_its_own_list_or_the_last_click_of_seven_days(store):
    home, cart, now = shown(store, "ann"), shown(store, "ann", "cart"), time.time()
    for item, list_id, days_ago in (("mug", home, 3), ("mug", cart, 2), ("pot", home, 8)):
        post(store, "ann", item, type="click", list_id=list_id, timestamp=now - days_ago * DAY)
    post(store, "ann", "shirt-s", type="view", list_id=home, timestamp=now - 60)
    post(store, "ann", "mug", value=3, price=9.99)
    post(store, "ann", "pot", "hidden", "shirt-m")
    post(store, "ann", "=tray", value=3, list_id=home)
    post(store, "ann", "mug", type="like", list_id=home)
    settles(store, home=(1, 3, 2, 35.3), cart=(1, 1, 1, 29.97))
    assert figures(store, "positions", placement="home")["4"] == (1, 1, 1, 35)
    assert figures(store, "items")["shirt-s"] == (2, 1, 1, 35)
    assert figures(store, "models") == {"": (2, 4, 3, 65.27)}
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    assert figures(store, "days", **{"from": today, "to": today})[today][2:] == (3, 65.27)
    assert figures(store, to="2020-01-01") == {"home": (0, 0, 0, 0), "cart": (0, 0, 0, 0)}
    assert "\r\n'=tray,,2,0,1,0.3," in store.get("/reports/items?format=csv").text
    assert "not extra revenue" in ok(store.get("/reports/days"))["note"]
    refused(store.get("/reports/days?from=2024-02-01&to=2024-01-01"), 422, "to")


def test_logins_late_and_repeated_events_returns_and_old_prices_are_followed(store):
    list_id, then = shown(store, "visitor"), time.time()
    ok(store.patch("/items", json=[{"item_id": "mug", "attributes": {"price": 99}}]))
    for _ in range(2):
        post(store, "ann", "mug", value=3, timestamp=then, order_id="1")
    post(store, "ann", "mug", timestamp=then + 1, price=1, order_id="2")
    settles(store, home=(1, 0, 0, 0))
    for _ in range(2):
        post(store, "visitor", "mug", type="click", list_id=list_id, timestamp=then - 5)
    settles(store, home=(1, 1, 0, 0))
    ok(store.post("/users/ann/merge", json={"from": "visitor"}))
    settles(store, home=(1, 1, 2, 31))
    post(store, "ann", "mug", value=-2, order_id="1", timestamp=then + 2)
    settles(store, home=(1, 1, 2, 11))
    post(store, "ann", "mug", type="refund", timestamp=then + 3)
    settles(store, home=(1, 1, 2, 10))
    ok(store.delete(f"/users/ann/interactions/{history(store, 'ann')[0]['id']}"))
    settles(store, home=(1, 0, 0, 0))


def test_a_forged_or_foreign_list_id_credits_nothing_and_loses_no_event(store):
    own = shown(store, "ann")
    elsewhere = Signer("another").issue(ShownList("home", "", [0]), "ann", 0)[0]
    altered = own[:20] + "AB"[own[20] == "A"] + own[21:]
    for list_id in (altered, own + "!", elsewhere, shown(store, "bob"), "é", "x"):
        for kind in ("click", "purchase"):
            assert post(store, "ann", "mug", type=kind, list_id=list_id)["stored"] == 1
    post(store, "ann", "hidden", type="click", list_id=own)
    post(store, "ann", "pot", type="click", list_id=shown(store, None))
    ok(store.post("/placements/home/preview", json={"definition": {}}))
    settles(store, home=(3, 1, 0, 0))


def test_the_end_of_a_long_list_and_a_later_page_are_credited_to_their_positions(api):
    ok(api.put("/items", json=[{"item_id": at} for at in range(700)]))
    ok(api.put("/placements/home", json={"k": 300}))
    first = ok(api.get("/placements/home/items"))
    second = ok(api.get("/placements/home/items", params={"cursor": first["next_cursor"]}))
    post(api, "ann", ids(second)[-1], type="click", list_id=second["list_id"])
    settles(api, "positions", **{"600": (1, 1, 0, 0), "1": (1, 0, 0, 0)})


@given(
    st.builds(
        ShownList,
        st.from_regex(r"[a-z0-9_-]{1,64}", fullmatch=True),
        st.sampled_from(["", "20270102-101500-3fa2"]),
        st.lists(st.integers(0, 2**31 - 1), max_size=200),
        st.integers(0, 2000),
        st.integers(0, 2**31 - 1),
        st.integers(0, 9),
        st.none(),
    )
)
def test_a_list_id_fits_an_event_and_gives_back_the_start_of_its_list(shown):
    signer = Signer("secret")
    text, served = signer.issue(shown, "ann", 1_800_000_000 * 10**6)
    read = signer.read(text)
    assert (len(text) <= 256, ShownList.unpacked(served.content)) == (True, shown)
    assert read.shown == shown._replace(keys=shown.keys[: len(read.shown.keys)])
    assert read.may_be_cut or read.shown == shown


def test_erasure_retention_and_export_cover_the_lists_and_the_totals_outlive_them(
    store, database, shell, tmp_path
):
    def stored():
        tables = (schema.recorded_lists, schema.credits, schema.exposures)
        with database.read() as transaction:
            return [
                transaction.connection.scalar(select(func.count()).select_from(t)) for t in tables
            ]

    ok(store.put("/experiments/same", json={"placements": ["home"], "arms": {"a": {}, "b": {}}}))
    for user in ("ann", "bob"):
        post(store, user, "mug", type="click", list_id=shown(store, user))
        post(store, user, "mug")
    shown(store, "no-events")
    settles(store, home=(3, 2, 2, 20))
    told = list(map(json.loads, shell.run("export", "--user", "no-events").stdout.splitlines()))
    assert [one.get("shown") for one in told] == [None, ["mug", "pot", "=tray", "shirt-s"]]

    shell.run("export", "--output", "all.jsonl")
    elsewhere = Settings(home=tmp_path / "elsewhere")
    for _ in range(2):
        assert shell_for(elsewhere, tmp_path).json("import", "all.jsonl")["rejected"] == 0
    with api_server(elsewhere) as copy:
        for path in ("/reports/items", "/experiments/same"):
            assert ok(copy.get(path)) == ok(store.get(path))

    shown(store, "ann")  # which is recorded only after her erasure
    for user in ("ann", "no-events"):
        ok(store.delete(f"/users/{user}"))
    settles(store, home=(4, 2, 2, 20))
    assert (stored()[1:], shell.run("export", "--user", "ann").stdout) == ([2, 1], "")
    assert (
        sum(arm["users"] for arm in ok(store.post("/experiments/same/stop"))["arms"].values()) == 1
    )
    shell.run("prune", "--before", datetime.now(UTC).isoformat())
    assert stored() == [0, 0, 0]
    assert shell.json("report") == ok(store.get("/reports/placements"))
    assert "home       4      2       2          20.00" in shell.run("report").stdout
