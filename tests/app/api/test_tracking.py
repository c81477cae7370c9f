"""Segment's protocol, from the senders' own libraries."""

import gzip
import json
import subprocess

import pytest
import rudderstack.analytics
import segment.analytics

from app import limits
from tests.support.lists import history, ok, refused
from tests.support.typescript import node_modules

WRITE_KEY = ("write", "")
ORDER = {
    "order_id": "7",
    "products": [{"product_id": "mug", "price": 9.5, "quantity": 2}, {"sku": "pot", "price": "20"}],
}
NODE = """
const { Analytics } = require("@segment/analytics-node");
const analytics = new Analytics({ writeKey: "write", host: process.argv[1], maxRetries: 0 });
analytics.on("error", (error) => { console.error(error); process.exitCode = 1; });
const properties = { product_id: "tray" };
analytics.track({ anonymousId: "browser", event: "Product Viewed", properties });
analytics.page({ anonymousId: "browser", name: "Home" });
analytics.identify({ userId: "ann", anonymousId: "browser" });
const order = JSON.parse(process.argv[2]);
analytics.track({ userId: "ann", event: "Order Completed", properties: order });
analytics.closeAndFlush();
"""


def send(api, *calls):
    return ok(api.post("/v1/batch", json={"batch": calls}, auth=WRITE_KEY))


def track(event, properties, **more):
    return {"type": "track", "userId": "ann", "event": event, "properties": properties} | more


def lines(api, user_id="ann"):
    names = ("type", "item_id", "value", "order_id", "price")
    return [tuple(map(event.get, names)) for event in history(api, user_id)]


@pytest.mark.parametrize("library", [segment.analytics, rudderstack.analytics, None])
@pytest.mark.filterwarnings("ignore:'asyncio.iscoroutinefunction':DeprecationWarning:backoff")
def test_the_real_libraries_deliver_a_visit_a_login_and_an_order(guarded, library):
    host, failures = str(guarded.base_url), []
    if library is None:
        command = ["node", "--eval", NODE, host, json.dumps(ORDER)]
        subprocess.run(command, cwd=node_modules().parent, check=True, timeout=60)
    else:
        sender = library.Client(
            "write", host, max_retries=1, on_error=lambda *a: failures.append(a)
        )
        sender.track(
            anonymous_id="browser", event="Product Viewed", properties={"product_id": "tray"}
        )
        sender.page(anonymous_id="browser", name="Home")
        sender.identify("ann", anonymous_id="browser")
        sender.track("ann", "Order Completed", ORDER)
        sender.shutdown()
    assert failures == []
    assert lines(guarded) == [
        ("Product Viewed", "tray", None, None, None),
        ("Order Completed", "mug", 2, "7", 9.5),
        ("Order Completed", "pot", None, "7", 20),
    ]
    assert 'deepcf_tracked_total{outcome="skipped"} 1.0' in guarded.get("/metrics").text


def test_a_retry_and_an_import_of_the_same_calls_store_nothing(guarded, shell):
    order = track("Order Completed", ORDER, messageId="m1", timestamp="2024-05-01T10:00:00Z")
    view = track("Product Viewed", {"product_id": "mug"}, messageId="m2")
    assert send(guarded, order, view)["stored"] == 3
    again = send(guarded, order, view | {"sentAt": "2024-05-02T00:00:00Z"})
    assert (again["stored"], again["duplicates"], again["rejected"]) == (0, 3, 0)
    (shell.folder / "logs.jsonl").write_text(json.dumps(order))
    assert shell.json("import", "logs.jsonl")["duplicates"] == 2

    refund = track("Order Refunded", {"order_id": "7"}, messageId="m3")
    assert [send(guarded, refund)["stored"] for _ in "ab"] == [2, 0]


def test_a_bad_call_is_counted_and_takes_no_other_with_it(guarded, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_TYPES", 0)
    good = track("Product Viewed", {"product_id": "mug"})
    answer = send(
        guarded,
        good | {"timestamp": "01/02/2024"},
        good | {"userId": None},
        good | {"userId": {"a": []}},
        good | {"event": "Poked"},
        good,
        good | {"properties": [1]},
        {"type": ["group"]},
        {"type": "identify"},
    )
    assert (answer["stored"], answer["rejected"], answer["skipped"]) == (1, 4, 3)
    single = {"userId": "ann", "event": "Product Added", "properties": {"sku": "pot"}}
    assert ok(guarded.post("/v1/track", json=single, auth=WRITE_KEY))["stored"] == 1


def test_two_people_on_one_browser_stay_apart_and_an_erased_one_stays_erased(guarded):
    login = {"type": "identify", "userId": "ann", "anonymousId": "browser"}
    assert send(guarded, login, track("Product Viewed", {"sku": "mug"}))["merged"] == 1
    second = [
        login | {"userId": "bob"},
        {"type": "alias", "userId": "bob", "previousId": "browser"},
        {"type": "alias", "userId": "bob", "previousId": "ann"},
        track("Product Viewed", {"sku": "pot"}, userId="bob", anonymousId="browser"),
    ]
    assert send(guarded, *second)["merged"] == 0
    assert [[line[1] for line in lines(guarded, one)] for one in ("ann", "bob")] == [
        ["mug"],
        ["pot"],
    ]
    assert send(guarded, {"type": "alias", "userId": "bob", "previousId": "phone"})["merged"] == 1
    ok(guarded.delete("/users/ann"))
    assert send(guarded, login)["merged"] == 0


@pytest.mark.parametrize("database_url", [None])
def test_a_wrong_key_or_a_body_that_unpacks_too_far_is_refused(guarded):
    del guarded.headers["Authorization"]
    refused(guarded.post("/v1/batch", json={"batch": []}, auth=("admin", "")), 401, "WRITE_KEY")
    refused(guarded.post("/v1/batch", json={"batch": [], "writeKey": "no"}), 401, "WRITE_KEY")
    for content, status in ((gzip.compress(b" " * 2**23), 413), (b"plain", 422)):
        sent = {"content": content, "headers": {"Content-Encoding": "gzip"}, "auth": WRITE_KEY}
        refused(guarded.post("/v1/batch", **sent), status, "body")
