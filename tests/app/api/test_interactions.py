from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.support.lists import history, ids, ok, post, refused, top

ODD_IDS = [
    "007",
    "A/B",
    "顧客 1",
    "a%2Fb",
    "50%",
    "?x=1#y",
    " ",
    "a/interactions",
    "';--",
    "x" * 256,
    "a\nb",
]


def test_ids_are_kept_exactly_in_bodies_and_paths(api):
    for odd in ODD_IDS:
        post(api, odd, odd)
    for odd in ODD_IDS:
        (event,) = history(api, quote(odd, safe=""))
        assert (event["user_id"], event["item_id"]) == (odd, odd)
        assert set(ids(top(api, quote(odd, safe=""), k=100))) == set(ODD_IDS) - {odd}


def test_one_event_needs_no_array_and_an_integer_id_is_its_digits(api):
    response = api.post("/interactions", json={"user_id": 9007199254740993, "item_id": 7})
    assert (response.status_code, response.json()) == (201, {"stored": 1, "duplicates": 0})
    assert history(api, "9007199254740993")[0]["item_id"] == "7"


def test_every_spelling_of_one_time_is_the_same_event(api):
    spellings = [
        "2024-03-25T09:30:00Z",
        "2024-03-25 11:30+02:00",
        "2024-03-25T09:30",
        1711359000,
        1711359000000,
        "1711359000",
    ]
    assert [post(api, "u", "i", timestamp=one)["stored"] for one in spellings] == [1, 0, 0, 0, 0, 0]
    assert history(api, "u")[0]["timestamp"] == "2024-03-25T09:30:00Z"


def test_repeats_without_a_time_all_count(api):
    assert post(api, "u", "i", "i") == {"stored": 2, "duplicates": 0}
    assert post(api, "u", "i") == {"stored": 1, "duplicates": 0}


def test_an_event_id_makes_a_retry_safe_and_other_content_a_conflict(api):
    assert post(api, "u", "i", event_id="e")["stored"] == 1
    assert post(api, "u", "i", event_id="e") == {"stored": 0, "duplicates": 1}
    batch = [
        {"user_id": "u", "item_id": "fine"},
        {"user_id": "u", "item_id": "other", "event_id": "e"},
    ]
    refused(api.post("/interactions", json=batch), 409, "1.event_id")
    assert len(history(api, "u")) == 1


def test_one_bad_event_stores_none_of_its_batch(api):
    refused(
        api.post("/interactions", json=[{"user_id": "u", "item_id": "i"}, {"user_id": "u"}]),
        422,
        "1.item_id",
    )
    assert history(api, "u") == []


def test_concurrent_writes_each_get_their_own_answer(api):
    def send(at):
        return api.post(
            "/interactions", json={"user_id": "u", "item_id": f"i{at}", "event_id": f"e{at % 30}"}
        ).status_code

    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(send, range(60)))
    assert (statuses.count(201), statuses.count(409), len(history(api, "u"))) == (30, 30, 30)


@pytest.mark.parametrize("limit", [1, 3])
def test_a_history_is_paged_oldest_first(api, limit):
    for item, second in zip("cabde", (30, 10, 10, 40, 50), strict=True):
        post(api, "u", item, timestamp=second)
    found, cursor = [], {}
    while cursor is not None:
        page = ok(api.get("/users/u/interactions", params={"limit": limit} | cursor))
        found += [event["item_id"] for event in page["interactions"]]
        cursor = {"cursor": page["next_cursor"]} if "next_cursor" in page else None
    assert found == list("abcde")


def test_one_event_can_be_withdrawn_by_its_own_user_only(api):
    post(api, "u", "a", "b")
    post(api, "other", "b")
    assert ids(top(api, "u")) == []
    first = history(api, "u")[0]["id"]
    refused(api.delete(f"/users/other/interactions/{first}"), 404, "no interaction")
    ok(api.delete(f"/users/u/interactions/{first}"))
    assert top(api, "u")["items"] == [{"item_id": "a", "score": 0.0}]
