import csv
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app import limits
from app.settings import Settings
from tests.support.described import DEPARTMENTS
from tests.support.installations import shell_for
from tests.support.lists import history, ids, ok, post, refused, top
from tests.support.planted import ITEM_IDS, group_of
from tests.support.servers import api_server


@pytest.fixture
def stocked(shop):
    entries = [
        {"item_id": one, "categories": [f"c{group_of(one)}"], "attributes": {"price": at}}
        for at, one in enumerate(ITEM_IDS)
    ]
    ok(shop.put("/items", json=entries))
    return shop


def save(api, name="home", **definition):
    return ok(api.put(f"/placements/{name}", json=definition))


def items(api, name="home", **query):
    return ok(api.get(f"/placements/{name}/items", params=query))


def reasons(item_list):
    return [entry.get("reason", {}).get("kind") for entry in item_list["items"]]


def test_each_kind_gives_the_list_of_its_route(stocked):
    def same(kind, plain, rules=(), **context):
        save(stocked, kind=kind, k=5, rules=dict(rules))
        listed = items(stocked, **context)
        assert listed.pop("list_id") != items(stocked, **context)["list_id"]
        assert listed == plain

    def get(path, **query):
        return ok(stocked.get(path, params={"k": 5, **query}))

    rules = {"exclude_category": ["c1"], "cap": ["category:2"], "fields": ["price"]}
    same("for-you", top(stocked, "u1", k=5, **rules), rules, user_id="u1")
    same("buy-again", top(stocked, "u1", k=5, seen="only"), user_id="u1")
    for kind in ("similar", "together"):
        same(kind, get(f"/items/g0-1/{kind}", user_id="u0"), item_id="g0-1", user_id="u0")
        refused(stocked.get("/placements/home/items"), 422, "item_id")
    cart = {"user_id": "u2", "basket": ["g0-1", "g0-2"]}
    same("basket", ok(stocked.post("/recommendations", json={"k": 5, **cart})), **cart)
    same("trending", get("/trending", window="7d"), {"window": "7d"})
    same("newest", get("/newest"))
    post(stocked, "ann", had := ids(get("/trending"))[0])
    best = [one for one in ids(get("/trending")) if one != had]
    save(stocked, kind="trending", k=4)
    assert ids(items(stocked, user_id="ann")) == best


def test_recently_viewed_is_latest_first_and_a_fallback_obeys_the_same_rules(stocked):
    for item in ("g0-1", "g1-1", "g2-1", "g3-1", "g0-1"):
        post(stocked, "ann", item, type="view")
    rules = {"exclude_category": ["c1"], "cap": ["category:2"]}
    save(stocked, kind="recently-viewed", k=6, rules=rules)
    assert ids(items(stocked, user_id="ann")) == ["g0-1", "g3-1", "g2-1"]
    assert ids(items(stocked, user_id="ann", item_id="g0-1")) == ["g3-1", "g2-1"]
    save(stocked, kind="recently-viewed", k=6, rules=rules, fallback="trending")
    filled = items(stocked, user_id="ann")
    assert reasons(filled) == [None] * 3 + ["fallback"] * 3
    assert Counter(map(group_of, set(ids(filled)))) == {0: 2, 2: 2, 3: 2}


def test_a_request_narrows_the_rules_and_never_widens_them(stocked):
    save(stocked, k=50, rules={"category": ["c0", "c1"], "max": ["price:40"]})
    narrowed = ids(items(stocked, category=["c1", "c2"], max="price:500"))
    assert set(narrowed) == {one for one in ITEM_IDS[:41] if group_of(one) == 1}
    assert "Tee" in items(stocked, category="Tee")["warnings"][0]


def test_pins_obey_dates_stock_exclusions_and_paging(stocked):
    best, had = ids(top(stocked, "u1", k=12)), history(stocked, "u1")[0]["item_id"]
    pins = [
        {"item_id": "g0-1", "position": 1, "until": "2999-03-01"},
        {"item_id": "g0-2", "position": 1},
        {"item_id": best[0], "position": 6},
        {"item_id": "g0-3", "position": 3, "until": "2020-01-01"},
        {"item_id": "g0-4", "position": 3, "from": "2999-01-01"},
        {"item_id": "g2-0", "position": 3},
        {"item_id": had, "position": 4},
        {"item_id": "typo", "position": 4},
    ]
    saved = save(stocked, k=4, pins=pins, rules={"exclude_category": ["c2"]})
    assert (saved["pins"], len(saved["warnings"])) == (pins, 3)
    first = items(stocked, user_id="u1")
    assert (ids(first), reasons(first)[:3]) == (
        ["g0-1", "g0-2", *best[1:3]],
        ["pinned"] * 2 + [None],
    )
    second = items(stocked, user_id="u1", cursor=first["next_cursor"])
    assert ids(second) == [best[3], best[0], *best[4:6]]
    ok(stocked.patch("/items", json=[{"item_id": "g0-1", "available": False}]))
    assert ids(items(stocked, user_id="u1", exclude="g0-2")) == best[1:5]


@pytest.mark.parametrize("database_url", [None])
def test_any_page_is_full_obeys_its_rules_and_has_no_item_twice(stocked):
    pins = st.fixed_dictionaries(
        {"item_id": st.sampled_from(ITEM_IDS), "position": st.integers(1, 9)}
    )
    definitions = st.fixed_dictionaries(
        {
            "kind": st.sampled_from(["for-you", "similar", "basket", "trending", "newest"]),
            "k": st.integers(1, 8),
            "pins": st.lists(pins, max_size=3),
            "explore": st.sampled_from([0, 0.3, 1]),
            "rules": st.fixed_dictionaries(
                {"exclude_category": st.just(["c3"]), "seen": st.just("exclude")},
                optional={"cap": st.just(["category:3"])},
            ),
        }
    )
    had = {event["item_id"] for event in history(stocked, "u1")}

    @given(st.lists(definitions, min_size=1, max_size=4))
    def check(rows):
        names = [save(stocked, f"row{at}", **one)["name"] for at, one in enumerate(rows)]
        asked = {"placements": names, "user_id": "u1", "item_id": "g0-0"}
        lists = list(map(ids, ok(stocked.post("/pages", json=asked))["results"].values()))
        shown = [item for one in lists for item in one]
        assert list(map(len, lists)) == [one["k"] for one in rows]
        assert len(set(shown) - had - {"g0-0"}) == len(shown)
        assert 3 not in map(group_of, shown)
        if "cap" in rows[0]["rules"]:
            assert max(Counter(map(group_of, lists[0])).values()) <= 3

    check()


def test_an_item_pinned_in_a_lower_row_is_kept_for_it(stocked):
    best = ids(top(stocked, "u1", k=4))
    save(stocked, "upper", k=2)
    save(stocked, "lower", k=2, pins=[{"item_id": best[0], "position": 2}])
    page = ok(stocked.post("/pages", json={"placements": ["upper", "lower"], "user_id": "u1"}))
    assert [ids(one) for one in page["results"].values()] == [best[1:3], [best[3], best[0]]]
    refused(stocked.post("/pages", json={"placements": ["upper", "gone"]}), 404, "gone")


def test_exploration_has_its_share_suits_the_user_and_is_steady(described_shop, settings):
    api = described_shop
    twins = {}
    for department in ("office", "coffee"):
        twins[department] = [f"new-{department}-{at}" for at in range(6)]
        title = f"blue {DEPARTMENTS[department][0]}"
        ok(api.put("/items", json=[{"item_id": one, "title": title} for one in twins[department]]))
    explored = Counter()
    with api_server(settings) as replica:
        for at in range(40):
            save(api, f"row{at}", k=10, explore=0.15)
            listed = items(api, f"row{at}", user_id="c0")
            assert ids(items(replica, f"row{at}", user_id="c0")) == ids(listed)
            labelled = zip(ids(listed), reasons(listed), strict=True)
            explored.update(item for item, reason in labelled if reason == "explore")
            assert reasons(listed)[0] is None
    assert 45 <= explored.total() <= 75
    own, others = (sum(map(explored.__getitem__, new)) for new in twins.values())
    assert own > 3 * others


def test_a_change_holds_at_once_on_another_server_and_can_be_rolled_back(
    api, settings, monkeypatch
):
    monkeypatch.setattr(limits, "PLACEMENT_VERSIONS", 3)
    ok(api.put("/items", json=[{"item_id": at} for at in range(9)]))
    with api_server(settings) as replica:
        for k in (1, 2, 2, 3, 4):
            saved = save(api, k=k, rules={"min": ["published:2020-01-31"]} if k == 1 else {})
            assert len(ids(items(replica))) == (0 if k == 1 else k)
            assert ok(api.put("/placements/home", json=saved)) == saved
        assert ok(api.post("/placements/home/rollback"))["version"] == 5
        assert len(ids(items(replica))) == 3
        versions = ok(replica.get("/placements/home/versions"))["versions"]
        assert [(one["version"], one["k"]) for one in versions] == [(5, 3), (4, 4), (3, 3)]
        refused(api.post("/placements/home/rollback", json={"version": 1}), 404, "version 1")
        ok(api.delete("/placements/home"))
        refused(replica.get("/placements/home/items"), 404, "no placement")
    monkeypatch.setattr(limits, "PLACEMENTS", 1)
    save(api)
    refused(api.put("/placements/other", json={}), 422, "limit")


@pytest.mark.parametrize("database_url", [None])
def test_a_bad_definition_is_refused_with_its_field(api):
    for field, definition in {
        "kind": {"kind": "popular"},
        "k": {"k": 0},
        "rules.catgory": {"rules": {"catgory": ["a"]}},
        "rules.cap.0": {"rules": {"cap": ["category"]}},
        "rules": {"rules": {"window": "6h"}},
        "rules.window": {"kind": "trending", "rules": {"window": "soon"}},
        "pins.0.position": {"pins": [{"item_id": "a", "position": 0}]},
        "pins.0.until": {"pins": [{"item_id": "a", "position": 1, "until": "March"}]},
        "explore": {"kind": "buy-again", "explore": 0.1},
    }.items():
        answer = api.put("/placements/home", json=definition)
        assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, field)
    refused(api.put("/placements/a%2Fb", json={}), 422, "name")
    assert ok(api.get("/placements")) == {"placements": []}


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_the_commands_round_trip_write_a_mailing_and_survive_an_export(stocked, shell, tmp_path):
    shell.run("placements", "add", "email", "cart")
    text = shell.run("placements", "export").stdout
    file = tmp_path / "rows.toml"
    extra = """[sale]
rules = { category = ["Sael"], min = ["published:2020-01-31"] }
pins = [{ item_id = 7, position = 1, until = 2999-03-01 }]
"""
    file.write_text((text + extra).replace("k = 6", "k = 2"), "utf-8-sig", newline="\r\n")
    said = shell.run("placements", "apply", file).stdout
    assert all(
        part in said for part in ("cart is unchanged", "email is saved as version 2", "Sael")
    )
    assert 'published:2020-01-31"' in shell.run("placements", "export").stdout
    file.write_text("[good]\n[bad]\nk = 'many'")
    assert "bad.k" in shell.run("placements", "apply", file, status=1).stderr

    post(stocked, "u1", "g2-2", type="click", list_id="abc")
    shell.run("recommend", "--all", "--placement", "email", "--output", "mail.csv")
    with (tmp_path / "mail.csv").open() as mail:
        rows = [row for row in csv.DictReader(mail) if row["user_id"] == "u1"]
    listed = items(stocked, "email", user_id="u1")["items"]
    assert [(row["item_id"], row["price"], bool(row["list_id"])) for row in rows] == [
        (one["item_id"], str(one["attributes"]["price"]), True) for one in listed
    ]

    shell.run("export", "--output", "all.jsonl")
    elsewhere = Settings(home=tmp_path / "elsewhere")
    for _ in range(2):
        assert shell_for(elsewhere, tmp_path).json("import", "all.jsonl")["rejected"] == 0
    with api_server(elsewhere) as copy:
        for path in ("/placements", "/placements/email/versions"):
            assert ok(copy.get(path)) == ok(stocked.get(path))
        assert history(copy, "u1")[-1]["list_id"] == "abc"
