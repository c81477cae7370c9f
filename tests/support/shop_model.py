"""A simple model of users, events and stock, which the server must agree with after every step."""

import itertools

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.support.lists import history, ids, ok

PEOPLE = st.sampled_from("abcd")
# The model knows the first four, and not the others.
ITEMS = ["g0-0", "g0-1", "g1-0", "g2-0", "novel-0", "novel-1"]
CATEGORY = "modelled"


class ShopModel(RuleBasedStateMachine):
    runs = itertools.count()

    def __init__(self, client):
        super().__init__()
        self.client, self.run = client, next(self.runs)
        self.owner, self.events, self.stock = {}, {}, dict.fromkeys(ITEMS, True)

    def name(self, person):
        return f"modelled-{self.run}-{person}"

    def root(self, person):
        return self.owner.get(person, person)

    def had(self, person):
        mine = (event for event in self.events.values() if self.root(event[0]) == self.root(person))
        return sorted(item for _, item in mine)

    @initialize()
    def stock_everything(self):
        entries = [{"item_id": item, "categories": [CATEGORY], "available": True} for item in ITEMS]
        ok(self.client.put("/items", json=entries))

    @rule(
        person=PEOPLE,
        items=st.dictionaries(st.integers(0, 11), st.sampled_from(ITEMS), min_size=1, max_size=3),
    )
    def write(self, person, items):
        """Few event ids, so that retries and conflicts are common."""
        events = [
            {"user_id": self.name(person), "item_id": item, "event_id": self.name(number)}
            for number, item in items.items()
        ]
        response = self.client.post("/interactions", json=events)
        old = {number: self.events[number] for number in items if number in self.events}
        if any(
            (self.root(who), item) != (self.root(person), items[number])
            for number, (who, item) in old.items()
        ):
            assert response.status_code == 409, response.text
            return
        assert ok(response) == {"stored": len(items) - len(old), "duplicates": len(old)}
        self.events = {number: (person, item) for number, item in items.items()} | self.events

    @rule(person=PEOPLE, other=PEOPLE)
    def merge(self, person, other):
        response = self.client.post(
            f"/users/{self.name(person)}/merge", json={"from": self.name(other)}
        )
        root, theirs = self.root(person), self.root(other)
        if other in (person, root) or theirs not in (other, root):
            assert response.status_code == 409, response.text
            return
        assert ok(response) == {"merged": theirs != root}
        self.owner |= {one: root for one in "abcd" if self.root(one) == theirs}

    @rule(person=PEOPLE)
    def erase(self, person):
        erased = ok(self.client.delete(f"/users/{self.name(person)}"))
        assert erased["interactions"] == len(self.had(person))
        gone = {one for one in "abcd" if self.root(one) == self.root(person)}
        self.events = {key: event for key, event in self.events.items() if event[0] not in gone}
        self.owner = {one: root for one, root in self.owner.items() if one not in gone}

    @rule(item=st.sampled_from(ITEMS), available=st.booleans())
    def change_stock(self, item, available):
        ok(self.client.patch("/items", json=[{"item_id": item, "available": available}]))
        self.stock[item] = available

    @rule(person=PEOPLE)
    def read(self, person):
        name, had = self.name(person), self.had(person)
        assert sorted(event["item_id"] for event in history(self.client, name)) == had
        query = {"category": CATEGORY, "seen": "only"}
        again = ok(self.client.get(f"/users/{name}/recommendations", params=query))
        assert sorted(ids(again)) == sorted({item for item in had if self.stock[item]})
        reranked = ok(self.client.post(f"/users/{name}/rerank", json={"items": ITEMS}))
        assert set(reranked.get("dropped", [])) == {item for item in ITEMS if not self.stock[item]}

    @invariant()
    def no_list_is_stale(self):
        asked = {"user_ids": [self.name(person) for person in "abcd"], "category": [CATEGORY]}
        lists = ok(self.client.post("/recommendations/batch", json=asked))["results"]
        for person, answer in zip("abcd", lists, strict=True):
            eligible = [item for item in ITEMS if self.stock[item] and item not in self.had(person)]
            assert sorted(ids(answer)) == eligible
