import pytest

from app import limits
from app.api.rate_limits import source_of
from tests.support.credentials import bearer, token_for
from tests.support.lists import history, ids, ok, post, refused, top

VIEW = {"user_id": "u1", "item_id": "g0-1", "type": "view"}


def visitor(api, **asked):
    made = ok(api.post("/visitors", json=asked))
    return made["user_id"], bearer(made["token"])


def test_a_token_reads_only_its_own_users_lists_and_cannot_loosen_the_rules(guarded):
    own, path = bearer(token_for("u1")), "/placements/home/items"
    ok(guarded.put("/placements/home", json={"k": 4, "rules": {"exclude_category": ["secret"]}}))
    listed = ok(guarded.get(path, headers=own))
    assert ids(listed) == ids(top(guarded, "u1", k=4))
    assert (listed["items"][0]["attributes"], "warnings" in listed) == ({"price": 5}, False)
    assert len(ids(ok(guarded.get(f"{path}?user_id=u1&k=2&max=price:9", headers=own)))) == 2
    assert len(ids(ok(guarded.get(f"{path}?k=1000", headers=own)))) == 4
    for name, value in {
        "user_id": "u2",
        "seen": "only",
        "variants": True,
        "diversity": 0,
        "boost": ["category:a:9"],
        "explain": True,
        "fields": ["cost"],
        "max": ["cost:3"],
    }.items():
        assert guarded.get(path, params={name: value}, headers=own).status_code == 403, name
        page = guarded.post("/pages", json={"placements": ["home"], name: value}, headers=own)
        assert page.status_code == 403, name


def test_a_token_posts_only_its_own_browsing_of_catalogued_items(guarded):
    own, before = bearer(token_for("u1")), len(history(guarded, "u1"))
    post(guarded, "u9", "not-catalogued")
    for name, value in (
        ("user_id", "u2"),
        ("type", "purchase"),
        ("type", None),
        ("type", "refund"),
        ("type", "invented"),
        ("item_id", "not-catalogued"),
        ("timestamp", "2020-01-01"),
        ("value", -1),
        ("order_id", "7"),
        ("price", 1),
    ):
        answer = guarded.post("/interactions", json=[VIEW, VIEW | {name: value}], headers=own)
        refused(answer, 403, f"1.{name}")
    refused(guarded.post("/interactions", content=b" " * 2**17, headers=own), 413, "64 KiB")
    sent = [VIEW | {"type": "V i e w!", "event_id": "order-7", "list_id": "a"}]
    assert [ok(guarded.post("/interactions", json=sent, headers=own))["stored"] for _ in "ab"] == [
        1,
        0,
    ]
    (event,) = history(guarded, "u1")[before:]
    assert (event["type"], event["list_id"]) == ("view", "a")
    assert post(guarded, "u2", "g0-2", event_id="order-7")["stored"] == 1

    user_id, read_only = visitor(guarded, read_only=True)
    ok(guarded.get("/placements/home/items", headers=read_only))
    answer = guarded.post("/interactions", json=VIEW | {"user_id": user_id}, headers=read_only)
    refused(answer, 403, "only read")


def test_a_login_links_only_a_visitor_whose_token_then_stops_working(guarded):
    def link(headers, other):
        body = {"token": other["Authorization"].split()[1]}
        return guarded.post("/visitors/link", json=body, headers=headers)

    (user_id, anonymous), ann, bob = (
        visitor(guarded),
        bearer(token_for(7)),
        bearer(token_for("bob")),
    )
    ok(guarded.post("/interactions", json=VIEW | {"user_id": user_id}, headers=anonymous))
    for one, other in ((ann, bob), (anonymous, ann), (visitor(guarded)[1], anonymous)):
        assert link(one, other).status_code == 403
    assert [ok(link(ann, anonymous))["merged"] for _ in "ab"] == [True, False]
    assert [event["item_id"] for event in history(guarded, "7")] == ["g0-1"]
    assert link(bob, anonymous).status_code == 409
    for _ in ("from the database", "from the cache"):
        refused(guarded.get("/placements/home/items", headers=anonymous), 401, "merged")
    answer = guarded.post("/interactions", json=VIEW | {"user_id": user_id}, headers=anonymous)
    refused(answer, 401, "merged")


@pytest.mark.parametrize("database_url", [None])
def test_events_are_limited_by_user_and_by_the_source_of_anonymous_visitors(guarded):
    def flood(user_id, headers):
        events = [VIEW | {"user_id": user_id}] * limits.VISITOR_EVENTS
        return guarded.post("/interactions", json=events, headers=headers)

    statuses = [flood(*visitor(guarded)).status_code for _ in range(3 * limits.SOURCE_FACTOR)]
    assert (set(statuses[: limits.SOURCE_FACTOR]), 429 in statuses) == ({201}, True)
    ok(flood("u1", own := bearer(token_for("u1"))))
    refused(again := flood("u1", own), 429, "for one user")
    assert 0 < int(again.headers["Retry-After"]) <= 60


@pytest.mark.parametrize("database_url", [None])
@pytest.mark.parametrize(
    ("more_settings", "expected"),
    [
        ({"visitors_per_hour": 1}, [201, 429, 429]),
        ({"visitors_per_hour": 1, "trusted_proxies": "127.0.0.1, 10.0.0.0/8"}, [201, 429, 201]),
    ],
)
def test_only_a_trusted_proxy_says_where_a_visitor_is_from(guarded, expected):
    chains = ["192.0.2.1", "192.0.2.9, 192.0.2.1, 10.1.1.1", "192.0.2.2"]
    answers = [guarded.post("/visitors", headers={"X-Forwarded-For": one}) for one in chains]
    assert [one.status_code for one in answers] == expected


def test_one_ipv6_network_is_one_source():
    hosts = ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1", "::ffff:192.0.2.1", "192.0.2.1"]
    sources = [source_of({"client": (host, 0)}) for host in hosts]
    assert [sources.index(one) for one in sources] == [0, 0, 2, 3, 3]
