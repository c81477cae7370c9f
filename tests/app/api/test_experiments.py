from collections import Counter

import pytest

from app.registry.versions import prune
from app.settings import Settings
from tests.support.lists import ids, ok, post, refused, top
from tests.support.processes import wait_for
from tests.support.servers import api_server

AGAINST_TRENDING = {"control": {"share": 0.5, "kind": "trending"}, "model": {"share": 0.5}}
USERS = [f"u{at}" for at in range(240)]


@pytest.fixture
def home(shop):
    ok(shop.put("/placements/home", json={"k": 4, "rules": {"exclude": ["g0-0"]}}))
    return shop


def start(api, arms=AGAINST_TRENDING, name="test", **more):
    return api.put(f"/experiments/{name}", json={"placements": ["home"], "arms": arms} | more)


def items(api, user):
    return ok(api.get("/placements/home/items", params={"user_id": user}))


def result(api, users):
    def counted():
        found = ok(api.get("/experiments/test"))
        return sum(arm["users"] for arm in found["arms"].values()) == users and found

    return wait_for(counted, 20)


def test_a_better_arm_wins_on_all_purchases_and_is_adopted_in_one_call(home, shell):
    ok(
        start(
            home, {"nothing": {"kind": "none"}, "short": {"k": 2, "rules": {"exclude": ["g1-0"]}}}
        )
    )
    ok(home.post("/interactions", json=[{"user_id": one, "item_id": "earlier"} for one in USERS]))
    arms = {user: items(home, user) for user in USERS}
    assert {(one["arm"], len(one["items"])) for one in arms.values()} == {
        ("nothing", 0),
        ("short", 2),
    }
    early = result(home, 240)
    assert (early["winner"], "Keep it running" in early["verdict"]) == (None, True)
    buys = {
        user: at % 10 < (8 if arms[user]["arm"] == "short" else 1) for at, user in enumerate(USERS)
    }
    orders = [{"user_id": user, "item_id": "unlisted", "price": 5} for user in USERS if buys[user]]
    ok(home.post("/interactions", json=orders))
    found = wait_for(lambda: (one := result(home, 240))["winner"] and one, 20)
    assert (found["winner"], found["verdict"].startswith("Adopt short: ")) == ("short", True)
    for name, arm in found["arms"].items():
        own = [buys[user] for user in USERS if arms[user]["arm"] == name]
        assert (arm["users"], arm["conversion"]) == (len(own), sum(own) / len(own))
        assert arm["revenue_per_user"] == pytest.approx(5 * arm["conversion"])
    lift = found["arms"]["short"]["lift"]["conversion"]
    assert 0 < lift["low"] < lift["estimate"]
    assert shell.json("experiments", "show", "test") == found
    assert "Adopt short" in shell.run("experiments", "list").stdout

    refused(home.post("/experiments/test/stop", json={"adopt": "long"}), 422, "nothing, short")
    stopped = ok(home.post("/experiments/test/stop", json={"adopt": "short"}))
    assert (stopped["status"], stopped["adopted"]) == ("stopped", "short")
    post(home, "u3", "later")
    assert {("arm" in (one := items(home, user)), len(ids(one))) for user in USERS[:9]} == {
        (False, 2)
    }
    assert ok(home.get("/experiments/test")) == stopped


def test_a_person_keeps_their_arm_on_another_server_and_through_a_login(home, settings):
    ok(start(home))
    with api_server(settings) as replica:
        first = {}
        for at in range(24):
            visitor, user = f"visitor-{at}", f"u{at}"
            met = [[visitor], [user], [user, visitor]][at % 3]
            first[user], *_ = (items(home, one)["arm"] for one in met)
            ok(home.post(f"/users/{user}/merge", json={"from": visitor}))
            assert {items(replica, one)["arm"] for one in (user, visitor)} == {first[user]}
    counted = {name: arm["users"] for name, arm in result(home, 24)["arms"].items()}
    assert counted == Counter(first.values())
    assert "arm" not in ok(home.get("/placements/home/items"))


def test_nothing_can_change_a_running_experiment_unnoticed(home):
    ok(start(home)), ok(start(home))
    for answer in (
        home.put("/placements/home", json={"k": 9}),
        home.delete("/placements/home"),
        start(home, name="another"),
        start(home, dict(reversed(AGAINST_TRENDING.items()))),
        home.delete("/experiments/test"),
    ):
        refused(answer, 409, "test")
    ok(home.post("/experiments/test/stop"))
    for field, arms, more in (
        ("arms", {"a": {"share": 0.5}, "b": {"share": 0.2}}, {}),
        ("arms", {"a": {}}, {}),
        ("arms", {"a": {}, "b": {"kind": "none"}}, {"method": "interleave"}),
        ("arms.b.model_version", {"a": {}, "b": {"model_version": "gone"}}, {}),
        ("arms.b.rules", {"a": {}, "b": {"rules": {"window": "1d"}}}, {}),
        ("placements", AGAINST_TRENDING, {"placements": ["gone"]}),
    ):
        refused(start(home, arms, "another", **more), 422, f"{field}:")


def test_a_version_under_test_is_served_and_kept_or_else_the_experiment_says_so(
    home, settings, database, activate
):
    tested = top(home, "u0")["model_version"]
    active = activate("itemknn")
    ok(start(home, {"active": {}, "old": {"model_version": tested}}))
    served = {
        (one["arm"], one["model_version"]) for one in (items(home, user) for user in USERS[:20])
    }
    assert served == {("active", active), ("old", tested)}
    for _ in range(2):
        activate("itemknn")
    prune(database, Settings(home=settings.home, keep_checkpoints=1))
    away = (settings.checkpoints / tested).rename(settings.home / "away")
    with api_server(settings) as replica:
        listed = items(replica, "u100")
        assert ("arm" in listed, "paused" in listed["warnings"][0]) == (False, True)
        assert tested in result(replica, 20)["verdict"]
    away.rename(settings.checkpoints / tested)
    ok(home.post("/experiments/test/stop", json={"adopt": "old"}))
    assert items(home, "u0")["model_version"] == tested


def test_interleaving_finds_the_ranker_whose_items_are_clicked(home):
    ok(start(home, {"newest": {"kind": "newest"}, "model": {}}, method="interleave"))
    clicks = []
    for user in USERS[:80]:
        listed, liked = items(home, user), ids(top(home, user, k=2, exclude="g0-0"))
        assert (ids(items(home, user)), len(set(ids(listed)))) == (ids(listed), 4)
        assert set(liked) <= set(ids(listed))
        clicks.append(
            {"user_id": user, "item_id": liked[0], "type": "click", "list_id": listed["list_id"]}
        )
    ok(home.post("/interactions", json=clicks))
    found = wait_for(lambda: (one := ok(home.get("/experiments/test")))["winner"] and one, 20)
    assert (found["winner"], found["arms"]["model"]["users"]) == ("model", 80)
    assert found["arms"]["model"]["clicks"] > 10 * found["arms"]["newest"]["clicks"]
