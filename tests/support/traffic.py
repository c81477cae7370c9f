"""Clients that read and write without a break, retry as real ones would, and keep the books."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests.support.lists import ids, ok
from tests.support.planted import ITEM_IDS, START, USERS
from tests.support.processes import wait_for

BATCH = 4
# A server stores a large body by another way, so some batches are padded to that size.
LARGE_BYTES, LARGE_EVERY = 2**17, 7
PATIENCE_SECONDS, ENDING_SECONDS = 120, 10


class Traffic:
    """Each client posts a batch, reads that user's list and another's, and begins again.

    With several servers, each call goes to the next one. Anything but a right answer, a 503 or a
    lost connection stops the client, and is raised when the traffic ends.
    """

    def __init__(self, urls, pause, users):
        self.urls, self.pause, self.users = urls, pause, users
        self.acknowledged, self.lists, self.setbacks = [], [], []
        self.stored_unheard = 0  # batches that a retry found to be there
        self.stopping, self.clients = threading.Event(), []
        self._name, self._numbers = f"client-{time.time_ns()}", itertools.count(1)

    def goes_on(self, batches=LARGE_EVERY):
        """Waits until that many more have been acknowledged."""
        wanted = len(self.acknowledged) + batches
        wait_for(lambda: self.check() or len(self.acknowledged) >= wanted)

    def check(self):
        for client in self.clients:
            if client.done():
                client.result()

    def audit(self, client):
        """What is stored for these users is exactly what was acknowledged, each event once."""
        sent = Counter(_mark(event) for batch in self.acknowledged for event in batch)
        assert sent
        stored = Counter(
            _mark(event) for user in {mark[0] for mark in sent} for event in _history(client, user)
        )
        assert not sent - stored, "an acknowledged event was lost"
        assert not stored - sent, "an event was doubled"

    def run(self):
        urls = itertools.cycle(self.urls)
        with httpx.Client(timeout=30, verify=False) as client:
            due = time.monotonic()
            while not self.stopping.wait(max(due - time.monotonic(), 0)):
                due = max(due + self.pause, time.monotonic())
                batch = self._batch(number := next(self._numbers))
                body = json.dumps(batch).ljust(0 if number % LARGE_EVERY else LARGE_BYTES)
                receipt, retried = self._call(client, "POST", f"{next(urls)}/interactions", body)
                whole = [{"stored": BATCH, "duplicates": 0}, {"stored": 0, "duplicates": BATCH}]
                assert receipt in whole[: 1 + retried], f"half a batch: {receipt}"
                self.stored_unheard += receipt == whole[1]
                self.acknowledged.append(batch)
                own = self._list(client, next(urls), batch[0]["user_id"])
                assert not set(ids(own)) & {event["item_id"] for event in batch}, "a stale list"
                other = self._list(client, next(urls), f"u{random.randrange(USERS)}")
                assert len(other["items"]) == 10
                self.lists.append(other["model_version"])

    def _batch(self, number):
        """Both kinds of event that may be retried: with an id, and with a time."""
        user = f"{self._name}-{number % self.users}"
        return [
            {"user_id": user, "item_id": item, "value": number}
            | (
                {"event_id": f"{user}-{number}-{item}"}
                if number % 2
                else {"timestamp": START // 1000}
            )
            for item in random.sample(ITEM_IDS, BATCH)
        ]

    def _list(self, client, url, user):
        return self._call(client, "GET", f"{url}/users/{user}/recommendations")[0]

    def _call(self, client, method, url, body=None):
        started = time.monotonic()
        for attempt in itertools.count():
            try:
                response = client.request(method, url, content=body)
                if response.status_code != 503:
                    return ok(response), attempt > 0
                assert response.headers["Retry-After"]
                self.setbacks.append(503)
            except httpx.NetworkError, httpx.RemoteProtocolError:
                self.setbacks.append("no connection")
            patience = ENDING_SECONDS if self.stopping.is_set() else PATIENCE_SECONDS
            assert time.monotonic() < started + patience, "the server never came back"
            time.sleep(0.1)
        return None


@contextmanager
def traffic(*servers, clients=2, pause=0.05, users=20):
    """`pause` is the time from the start of one of a client's rounds to the next."""
    running = Traffic([str(server).rstrip("/") for server in servers], pause, users)
    with ThreadPoolExecutor(clients) as pool:
        running.clients = [pool.submit(running.run) for _ in range(clients)]
        try:
            running.goes_on(1)
            yield running
        finally:
            running.stopping.set()
    running.check()


def _mark(event):
    return event["user_id"], event["item_id"], event["value"]


def _history(client, user):
    paging = {"limit": 1000}
    while True:
        page = ok(client.get(f"/users/{user}/interactions", params=paging))
        yield from page["interactions"]
        if "next_cursor" not in page:
            return
        paging["cursor"] = page["next_cursor"]
