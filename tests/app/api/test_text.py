"""What the catalogue's text does for lists, before and after there is a model."""

from collections import Counter

import pytest

from tests.support.described import machines, supplies
from tests.support.lists import about, ask, ids, ok, post, put, scores, top, why_not

NEW_MOWER = {"item_id": "new", "title": "Purple lawn mower"}
FILMS = {
    "cellar": ("The Cellar Door", "Horror"),
    "attic": ("Screams in the Attic", "Horror"),
    "crypt": ("Crypt", "Horror"),
    "door": ("Sliding Door", "Romance"),
    "paris": ("Paris in the Spring", "Romance"),
    "race": ("The Great Race", "Comedy"),
    "clown": ("Send in the Clowns", "Comedy"),
}


@pytest.fixture
def database_url():
    return None


def test_with_no_events_and_no_model_lists_come_from_the_text(api):
    put(api, *({"item_id": k, "title": t, "categories": [c]} for k, (t, c) in FILMS.items()))
    similar = about(api, "cellar", "similar", k=3, explain=True)
    assert (similar["source"], similar["model_version"]) == ("similarity", None)
    assert (sorted(ids(similar)[:2]), ids(similar)[2]) == (["attic", "crypt"], "door")
    assert similar["items"][0]["reason"] == {"kind": "similar", "item_ids": ["cellar"]}
    visit = ask(api, history=["race"], k=1, explain=True)
    assert (ids(visit), visit["items"][0]["reason"]["item_ids"]) == (["clown"], ["race"])
    post(api, "u", "paris", type="view")
    assert ids(top(api, "u"))[0] == "door"
    assert ids(ok(api.post("/users/u/rerank", json={"items": ["crypt", "door"]})))[0] == "door"
    assert top(api, "nobody")["source"] == about(api, "absent", "similar")["source"] == "trending"


def test_a_new_item_is_scored_from_its_text_as_a_candidate_in_a_history_and_in_similar(
    described_shop,
):
    shop, mowers = described_shop, machines("garden")
    put(shop, NEW_MOWER)
    assert "new" in ids(ask(shop, history=mowers[:3]))
    assert "new" not in ids(ask(shop, history=machines("pets")[:3]))
    assert set(ids(ask(shop, history=["new"], k=5))) < {*mowers, *supplies("garden")}
    assert set(ids(about(shop, "new", "similar", k=3))) < set(mowers)
    assert "new" in ids(about(shop, mowers[0], "similar", k=8, diversity=0))
    listed = ask(shop, history=mowers[:3], explain=True)["items"]
    assert next(one for one in listed if one["item_id"] == "new")["reason"]["kind"] in (
        "history",
        "new",
    )


def test_an_edit_counts_from_the_next_call_and_can_be_taken_back(described_shop):
    def score(item, history):
        return why_not(described_shop, item, history=history)["score"]

    put(described_shop, NEW_MOWER)
    for item, title in {"new": NEW_MOWER["title"], "garden-red": "red lawn mower"}.items():
        before = score(item, machines("pets")[:2]), score("pets-flakes", [item])
        put(described_shop, {"item_id": item, "title": "Purple fish tank"})
        assert score(item, machines("pets")[:2]) > before[0] + 0.5
        assert score("pets-flakes", [item]) > before[1]
        put(described_shop, {"item_id": item, "title": title})
        after = score(item, machines("pets")[:2]), score("pets-flakes", [item])
        assert after == pytest.approx(before, abs=1e-4)


def test_thousands_of_new_items_are_all_scored_and_do_not_take_over(described_shop):
    kinds = ["lawn mower", "fish tank", "laser printer"]
    many = [{"item_id": f"n{n}", "title": f"{kinds[n % 3]} model {n}"} for n in range(24_000)]
    for start in range(0, len(many), 8_000):
        put(described_shop, *many[start : start + 8_000])
    reranked = ok(described_shop.post("/users/c2/rerank", json={"items": ["n23998", "n23997"]}))
    assert ids(reranked) == ["n23997", "n23998"]
    assert None not in scores(reranked).values()
    assert ids(top(described_shop, "c2"))[0].startswith("garden")
    assert all(
        int(name[1:]) % 3 == 1
        for name in ids(about(described_shop, "n1", "similar"))
        if name[0] == "n"
    )


def test_an_item_published_long_ago_is_no_launch(described_shop):
    put(described_shop, NEW_MOWER, NEW_MOWER | {"item_id": "old", "published": "2020-01-01"})
    found = scores(ok(described_shop.post("/users/c2/rerank", json={"items": ["old", "new"]})))
    assert found["new"] > found["old"]


def test_by_default_a_row_is_not_all_near_copies_and_its_scores_stay_the_same(api):
    designs = ["red spot", "owls", "apples", "paisley", "woodland", "toys", "pears", "doily"]
    bags = {f"bag{n}{size}": f"jumbo storage bag {designs[n]}" for n in range(8) for size in "sl"}
    others = {f"other{n}": f"thing{n}" for n in range(200)}
    put(api, *({"item_id": name, "title": title} for name, title in (bags | others).items()))
    for rank, name in enumerate([*bags, *others][:30]):
        ok(
            api.post(
                "/interactions", json=[{"user_id": n, "item_id": name} for n in range(45 - rank)]
            )
        )

    def row(**filters):
        return ok(api.get("/trending", params=filters))

    plain, usual, most = (
        Counter(name[:3] for name in ids(row(**filters)))["bag"]
        for filters in ({"diversity": 0}, {}, {"diversity": 1})
    )
    assert 10 == plain > usual > most == 1
    assert list(scores(row()).values()) == sorted(scores(row()).values(), reverse=True)
    assert scores(row()).items() <= scores(row(k=30, diversity=0)).items()
    left_out = next(name for name in ids(row(diversity=0)) if name not in ids(row()))
    assert why_not(api, left_out, user_id="nobody")["status"] == "near-copy"
    assert ids(row(window="1d")) == ids(row(diversity=0))
