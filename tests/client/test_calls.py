import re
import subprocess
import sys
from datetime import UTC, datetime
from typing import is_typeddict

import numpy as np
import pytest
from deepcf_client import APIError, encoding, schemas

from app import limits
from app.settings import Settings
from tests.support.credentials import token_for
from tests.support.lists import ids, ok, top
from tests.support.planted import group_of
from tests.support.processes import ROOT
from tests.support.servers import api_server


def test_it_covers_every_operation_of_the_openapi_document(guarded, activate, connect, wire):
    shop, client = guarded, connect(guarded.base_url, "admin", transport=wire)
    client.live()
    first = client.ready()["model_version"]

    moment = datetime(2024, 5, 1, tzinfo=UTC)
    events = ({"user_id": 7, "item_id": f"g2-{at}", "timestamp": moment} for at in range(3))
    assert client.record(events) == {"stored": 3, "duplicates": 0}
    page = client.interactions(7, limit=2)
    (last,) = client.interactions(7, cursor=page["next_cursor"])["interactions"]
    assert (last["item_id"], last["timestamp"]) == ("g2-2", "2024-05-01T00:00:00Z")
    client.withdraw(7, last["id"])
    assert client.recent(7)["total"] == 2

    best = client.recommend(np.int64(7), k=4, explain=True)
    assert ids(best) == ids(top(shop, 7, k=4))
    assert not set(ids(client.recommend(7, k=4, cursor=best["next_cursor"]))) & set(ids(best))
    assert ids(client.recommend(7, k=3, exclude=ids(best)[:1])) == ids(best)[1:]
    assert group_of(ids(client.recommend(history=["g3-1", "g3-2"]))[0]) == 3
    assert [group_of(ids(one)[0]) for one in client.recommend_many(["u1", "u0"], k=1)] == [1, 0]
    assert ids(client.rerank(7, ["g0-1", "g2-5"])) == ["g2-5", "g0-1"]
    assert group_of(ids(client.similar("g1-0"))[0]) == 1
    assert client.why_not(ids(best)[1], 7)["rank"] == 2
    assert ids(client.rerank(7, ["g0-1", "g2-5"], scores=np.array([2, 1]), weight=0))[0] == "g0-1"
    assert ids(client.together("g1-0", user_id=7)) == ids(client.recommend(basket=["g1-0"]))
    assert client.why_not("g1-0", together_with="g1-0")["status"] == "subject"
    assert {int(one["user_id"][1:]) % 4 for one in client.audience("g1-0", k=5)} == {1}

    assert client.replace_items([{"item_id": "g0-0", "title": "Mug", "categories": ["a"]}]) == 1
    assert client.update_items({"item_id": "g0-0", "attributes": {"price": 3}}) == 1
    assert ids(client.trending(window="6h", category=["a", "b"], max=["price:4"])) == ["g0-0"]
    assert client.newest(k=1)["source"] == "newest"
    assert client.find_items("mug")["matches"] == [client.item("g0-0")]
    assert (client.facets()["categories"], client.imports()) == (["a"], [])
    assert client.status()["served_version"] == first
    client.delete_item("g0-0")
    assert client.totals()["items"]["count"] == 119
    assert client.days()["days"][0] == {"day": "2024-05-01", "events": 2}

    assert client.record({"user_id": 8, "item_id": "g0-1", "type": "a%b"})["unknown_types"] == [
        "a%b"
    ]
    assert client.set_type("a%b", "rated", scale=10) in client.types()

    assert client.merge("member", from_id=7)
    assert client.find_users("memb")["matches"] == ["member"]
    assert client.erase("member") == {"interactions": 2, "merged_ids": ["7"]}

    cart = client.save_placement("cart", client.presets()["cart"])
    assert client.placements()[0] == client.placement("cart") == cart
    assert ids(client.placement_items("cart", basket=["g1-0"], k=2)) == ids(
        client.together("g1-0", k=2)
    )
    assert len(ids(client.preview_placement("cart", {"k": 3}, "u1"))) == 3
    client.save_placement("cart", {"k": 1})
    assert client.rollback_placement("cart")["k"] == 4
    assert [one["k"] for one in client.placement_versions("cart")] == [4, 1, 4]
    test = client.start_experiment("test", ["cart"], {"none": {"kind": "none"}, "cart": {}})
    assert client.experiments() == [client.experiment("test")] == [test]
    assert client.stop_experiment("test", adopt="cart")["adopted"] == "cart"
    client.delete_experiment("test")
    assert [row["lists"] for row in client.report(start=moment.date(), placement="cart")] == [1]
    client.delete_placement("cart")
    browser = connect(shop.base_url, token_for("u1"), transport=wire)
    assert ids(browser.page(["home"])["home"]) == ids(client.recommend("u1", k=4))
    assert browser.link_visitor(client.new_visitor()["token"])

    second = activate("itemknn")
    assert client.rollback() == first
    client.activate(second)
    assert [one["version"] for one in client.models() if one["active"]] == [second]
    job = client.train(client.trainable()["names"][1], force=True)
    assert client.jobs() == [client.job(job["id"])] == [job]
    assert client.cancel(job["id"])["status"] == "cancelled"
    assert "deepcf_requests_total" in client.metrics()

    sent = "\n".join(f"{one.method} {one.url.path}" for one in wire.requests)
    operations = [
        f"{method.upper()} {re.sub('{.*?}', '[^/ ]+', path)}"
        for path, methods in ok(shop.get("/openapi.json"))["paths"].items()
        for method in methods
        if not path.startswith("/v1/")  # for Segment's and RudderStack's own libraries
    ]
    assert [one for one in operations if not re.search(f"^{one}$", sent, re.M)] == []


def test_its_shapes_and_limits_are_the_servers(api):
    document = ok(api.get("/openapi.json"))
    served = [set(one.get("properties", ())) for one in document["components"]["schemas"].values()]
    page = {one["name"] for one in document["paths"]["/newest"]["get"]["parameters"]}
    served += [page, page - {"cursor"}]
    typed = {
        name: set(one.__annotations__) for name, one in vars(schemas).items() if is_typeddict(one)
    }
    assert "ItemList" in typed
    assert [name for name, fields in typed.items() if fields not in served] == []
    for name in ("ROWS_PER_REQUEST", "USERS_PER_BATCH", "BODY_BYTES"):
        assert getattr(encoding, name) == getattr(limits, name)


def test_any_id_works_in_a_path(client):
    names = [
        ".",
        "..",
        "A/B",
        "%2F",
        "/",
        "../items/x",
        "a b+c?d#e&f",
        "顧客 1",
        "it's\n\"\\",
        "007",
    ]
    client.record({"user_id": name, "item_id": name} for name in names)
    for name in names:
        assert client.item(name)["item_id"] == name
        assert ids(client.recommend(name, seen="only")) == [name]
        assert set(ids(client.similar(name))) == set(names) - {name}
        assert ids(client.rerank(name, [name])) == [name]
        assert [one["user_id"] for one in client.interactions(name)["interactions"]] == [name]
    assert [client.erase(name)["interactions"] for name in names] == [1] * len(names)
    with pytest.raises(ValueError, match="empty"):
        client.erase("")


def test_batches_past_the_row_limits_are_split_in_order(client, wire):
    events = [{"user_id": at % 1001, "item_id": at % 1001} for at in range(10_001)]
    assert client.record(events) == {"stored": 10_001, "duplicates": 0}
    lists = client.recommend_many(range(1001), k=1, seen="only")
    assert [ids(one) for one in lists] == [[str(at)] for at in range(1001)]
    assert len(wire.requests) == 4


def test_a_batch_past_the_body_limit_is_split(client, wire):
    wordy = {"attributes": {"text": ["é" * 2000] * 100}}
    assert client.replace_items({"item_id": at} | wordy for at in range(15)) == 15
    assert len(wire.requests) == 2


def test_parts_fill_the_body_limit_to_the_byte():
    rows = ["ab"] * 4
    exactly = len(encoding.encoded(rows[:3]))
    assert [len(rows[part]) for part in encoding.parts(rows, 10, exactly)] == [3, 1]
    assert [len(rows[part]) for part in encoding.parts(rows, 10, exactly - 1)] == [2, 2]
    assert [len(rows[part]) for part in encoding.parts(rows, 10, 1)] == [1, 1, 1, 1]


def test_a_row_that_is_not_json_fails_before_anything_is_sent(client, wire):
    events = [{"user_id": "u", "item_id": at} for at in range(10_002)]
    with pytest.raises(TypeError, match="complex"):
        client.record([*events, {"user_id": "u", "item_id": 1j}])
    assert wire.requests == []


def test_errors_carry_the_servers_message(tmp_path, connect):
    with api_server(Settings(home=tmp_path, api_key="sésame")) as api:
        with pytest.raises(APIError, match="Send the API key") as refusal:
            connect(api.base_url, "wrong").trending()
        assert refusal.value.status == 401
        with pytest.raises(APIError, match="catgory: is not a known query parameter") as refusal:
            connect(api.base_url, "sésame").trending(catgory=["mugs"])
        assert (refusal.value.status, list(refusal.value.fields)) == (422, ["catgory"])
        assert refusal.value.request_id


def test_a_type_checker_sees_each_clients_own_signatures(tmp_path):
    # Strict mypy fails on an `ignore` that is not needed, so these lines must be errors.
    program = """
from typing import assert_type
from deepcf_client import AsyncClient, Client, ItemList

async def use(plain: Client, awaited: AsyncClient) -> None:
    assert_type(plain.recommend("u", k=3), ItemList)
    assert_type(await awaited.recommend_many(["u"]), list[ItemList])
    plain.trending(catgory=["mugs"])  # type: ignore[call-arg]
    await awaited.record({"user_id": "u"})  # type: ignore
"""
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--command", program],
        env={"MYPYPATH": str(ROOT / "client")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
