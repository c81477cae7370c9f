from collections import Counter
from datetime import UTC, datetime

import pytest

from app.schemas.records import Interaction
from app.store import search, totals
from app.store.interactions import add_interactions
from tests.support.lists import ok, post, refused
from tests.support.planted import planted_interactions


def pages(api, path, **query):
    while True:
        yield (page := ok(api.get(path, params=query)))
        if page["next_cursor"] is None:
            return
        query["cursor"] = page["next_cursor"]


def found(api, kind, text):
    matches = [one for page in pages(api, f"/overview/{kind}", q=text) for one in page["matches"]]
    return [one["item_id"] for one in matches] if kind == "items" else matches


def test_totals_leave_out_duplicates_merged_ids_the_erased_and_the_deleted(api):
    assert ok(api.get("/overview/totals"))["events"] == {"count": 0, "exact": True}
    post(api, "ann", "mug", "mug", "tray", timestamp="2024-01-01")
    post(api, "guest", "mug", value=-1)
    post(api, "gone", "pot")
    ok(api.post("/users/ann/merge", json={"from": "guest"}))
    ok(api.delete("/users/gone"))
    ok(api.delete("/items/pot"))
    counts = {name: one["count"] for name, one in ok(api.get("/overview/totals")).items()}
    assert counts == {"users": 1, "items": 2, "events": 3}


def test_many_users_are_estimated_from_a_sample_but_events_never_are(planted, api, monkeypatch):
    for name, value in {"COUNTED_KEYS": 200, "SAMPLED_RUNS": 60, "RUN_LENGTH": 2}.items():
        monkeypatch.setattr(totals, name, value)
    for user in range(60):
        ok(api.delete(f"/users/u{user}"))
    counts = ok(api.get("/overview/totals"))
    assert counts["users"] == {"count": pytest.approx(180, rel=0.02), "exact": False}
    assert counts["events"] == {"count": 180 * 12, "exact": True}


def test_pages_of_days_hold_whole_days_and_end_with_the_untimed(
    database, planted, api, monkeypatch
):
    monkeypatch.setattr(totals, "ROWS_PER_PAGE", 15)
    with database.write() as transaction:
        add_interactions(transaction, [[Interaction("u0", "untimed")]], all_or_nothing=True)
    post(api, "old", "mug", timestamp="1969-12-31T23:00:00Z")
    post(api, "gone", "mug")
    ok(api.delete("/users/gone"))
    days = Counter(
        f"{datetime.fromtimestamp(row.time / 1e6, UTC):%Y-%m-%d}" for row in planted_interactions()
    )
    given = list(pages(api, "/overview/days"))
    assert len(given) > 5
    assert [(one["day"], one["events"]) for page in given for one in page["days"]] == [
        *sorted(days.items(), reverse=True),
        ("1969-12-31", 1),
        (None, 1),
    ]


def test_search_takes_words_literally_and_puts_the_exact_id_first(api):
    titles = {
        "mug": "Blue MUG",
        "mug-2": "Mug, 100% red",
        "a_b": None,
        "axb": "1000 Äpfel",
        "A/B\\": None,
        "gone": "Mug",
    }
    ok(api.put("/items", json=[{"item_id": one, "title": titles[one]} for one in titles]))
    ok(api.delete("/items/gone"))
    expected = {
        "mug": ["mug", "mug-2"],
        "mug blue": ["mug"],
        "100%": ["mug-2"],
        "_": ["a_b"],
        "/": ["A/B\\"],
        "\\": ["A/B\\"],
        "äPFEL": ["axb"],
        "apfel": ["axb"],
        "blue mug ": ["mug"],
        "gone": [],
    }
    assert {text: found(api, "items", text) for text in expected} == expected
    refused(api.get("/overview/items", params={"q": "\0"}), 422, "q")
    refused(api.get("/overview/users", params={"cursor": 2**63}), 422, "cursor")


def test_search_reads_a_window_at_a_time_and_misses_nothing(planted, api, monkeypatch):
    monkeypatch.setattr(search, "KEYS_PER_PAGE", 50)
    assert ok(api.get("/overview/users", params={"q": "x"})) == {"matches": [], "next_cursor": 190}
    assert ok(api.get("/overview/users", params={"q": "U1 "}))["matches"][0] == "u1"
    assert found(api, "users", "U0") == ["u0"]
    older = [f"u{user}" for user in range(239, 1, -1) if str(user).startswith("1")]
    assert found(api, "users", "u1") == ["u1", *older]


def test_a_history_gives_the_newest_with_titles_and_counts_the_rest(api, monkeypatch):
    monkeypatch.setattr("app.store.history.MAX_RECENT", 2)
    ok(api.put("/items", json=[{"item_id": "mug", "title": "Blue mug"}]))
    for user, item, day in (("..", "mug", 3), ("..", "pot", 1), ("guest", "tray", 2)):
        post(api, user, item, timestamp=f"2024-01-0{day}")
    ok(api.post("/users/guest/merge", json={"from": ".."}))
    history = ok(api.get("/overview/history", params={"user_id": ".."}))
    assert history["total"] == 3
    shown = [(one["item_id"], one["title"]) for one in history["interactions"]]
    assert shown == [("mug", "Blue mug"), ("tray", None)]
    assert ok(api.get("/overview/history?user_id=nobody")) == {"total": 0, "interactions": []}
