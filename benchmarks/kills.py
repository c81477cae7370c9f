"""`kill -9` of the server, the importer and the trainer at random moments, under traffic.

Nothing acknowledged may be lost or doubled, and no batch or checkpoint may be left in half.
"""

import argparse
import itertools
import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack

from sqlalchemy import func, select

from app.ingest.events import ROWS_PER_COMMIT
from app.registry.checkpoints import Checkpoints
from app.store.models import list_versions
from app.store.schema import daily_counts, interactions
from deepcf.files import PARTIAL
from tests.support.installations import DATABASES, Installation, throwaway
from tests.support.lists import ok, top
from tests.support.planted import ITEM_IDS
from tests.support.processes import free_port, wait_for
from tests.support.traffic import traffic

TRAIN = ("train", "--model", "eals", "--epochs", 3, "--force")
IMPORTED_ROWS, IMPORTED_USERS = 2 * ROWS_PER_COMMIT + 100, 5


class Killer:
    """Each method kills one process, and says what it hit; or None, if that had already ended."""

    def __init__(self, installation: Installation, stack: ExitStack, seed: int) -> None:
        self.installation, self.shell = installation, installation.shell
        self.random, self.port, self.files = random.Random(seed), free_port(), itertools.count()
        self.serving = stack.enter_context(ExitStack())
        self.client, self.process = self._serve()
        self.import_window = 0.5

    def server(self) -> str | None:
        time.sleep(self.random.uniform(0, 0.5))
        assert _kill(self.process)
        self.serving.close()
        self.client, self.process = self._serve()
        return "server"

    def importer(self) -> str | None:
        name = f"import-{next(self.files)}"
        rows = (
            f"{name}-{at % IMPORTED_USERS},{ITEM_IDS[at % len(ITEM_IDS)]},{name},{10**9 + at}\n"
            for at in range(IMPORTED_ROWS)
        )
        (self.shell.folder / "events.csv").write_text("user,item,type,timestamp\n" + "".join(rows))
        self.shell.run("types", "set", name, "consumed")
        with self.shell.start("import", "events.csv") as process:
            self._await(process, lambda: self._count(name), self.random.uniform(0, 12), every=0.02)
            time.sleep(self.random.uniform(0, self.import_window))
            killed = _kill(process)
        # A commit that had reached PostgreSQL may outlive its sender, but not the next write.
        with self.installation.database.write():
            left = self._count(name)
        assert left % ROWS_PER_COMMIT == 0 or left == IMPORTED_ROWS, "half a batch"
        again = self.shell.json("import", "events.csv")
        assert (again["duplicates"], again["stored"]) == (left, IMPORTED_ROWS - left)
        assert self._count(name) == IMPORTED_ROWS
        for user in range(IMPORTED_USERS):  # keeps the trainings short
            ok(self.client.delete(f"/users/{name}-{user}"))
        if not killed:
            self.import_window /= 2
            return None
        share = {0: "none", IMPORTED_ROWS: "all"}.get(left, "some")
        return f"importer, with {share} stored"

    def trainer(self) -> str | None:
        """Saving takes milliseconds, so half of the kills wait for it to begin."""
        home = self.installation.settings.home
        folder, within = self.random.choice([("checkpoints", 0.01), ("unfinished-training", 0.3)])
        before, saved = _names(home / folder), _names(home / "checkpoints")
        with self.shell.start(*TRAIN) as process:
            self._await(process, lambda: _names(home / folder) - before, 60, every=0.001)
            time.sleep(self.random.uniform(0, within))
            killed = _kill(process)
        self._check_checkpoints()
        new = _names(home / "checkpoints") - saved
        moment = "while" if any(PARTIAL in name for name in new) else "after" if new else "before"
        return f"trainer, {moment} saving" if killed else None

    def check_all(self) -> None:
        version = self.shell.json(*TRAIN)["version"]
        wait_for(lambda: top(self.client, "u1")["model_version"] == version)
        self._check_checkpoints()
        with self.installation.database.read() as transaction:
            counted = transaction.connection.scalar(select(func.sum(daily_counts.c.events)))
            stored = transaction.connection.scalar(select(func.count()).select_from(interactions))
        assert counted == stored, "the trend and the events disagree"

    def _check_checkpoints(self) -> None:
        settings = self.installation.settings
        with self.installation.database.read() as transaction:
            registered = {one.version for one in list_versions(transaction)}
        visible = {name for name in _names(settings.checkpoints) if PARTIAL not in name}
        for version in registered | visible:
            Checkpoints(settings).check(version)

    def _serve(self):
        return self.serving.enter_context(self.shell.serve(port=self.port))

    def _count(self, kind: str) -> int:
        with self.installation.database.read() as transaction:
            return transaction.connection.scalar(
                select(func.count()).where(interactions.c.type == kind)
            )

    @staticmethod
    def _await(process, sign, seconds: float, every: float) -> None:
        deadline = time.monotonic() + seconds
        while process.poll() is None and time.monotonic() < deadline and not sign():
            time.sleep(every)


def _kill(process) -> bool:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() in (0, -signal.SIGKILL), "it failed by itself"
    return process.returncode != 0


def _names(folder) -> set[str]:
    try:
        return {path.name for path in folder.iterdir()}
    except FileNotFoundError:
        return set()


def survive(installation: Installation, kills: int, seed: int) -> Counter[str]:
    """Raises on any loss. Otherwise, tells what was killed."""
    installation.activate()
    tally = Counter[str]()
    with ExitStack() as stack:
        killer = Killer(installation, stack, seed)
        victims = itertools.cycle([killer.server, killer.importer, killer.trainer])
        with traffic(killer.client.base_url, clients=3, pause=0.15) as clients:
            for victim in itertools.islice(victims, kills):
                # Flat out, so that the server dies with writes in flight.
                clients.pause = 0.0 if victim == killer.server else 0.15
                clients.goes_on()
                tally[wait_for(victim, seconds=600)] += 1
            killer.check_all()
        clients.audit(killer.client)
    tally["batches acknowledged"] = len(clients.acknowledged)
    tally["batches that a retry found stored"] = clients.stored_unheard
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with throwaway(given.database) as installation:
        tally = survive(installation, given.kills, given.seed)
    print(f"{given.database}: {given.kills} kills; nothing lost, doubled or left in half")
    for what, count in sorted(tally.items()):
        print(f"{count:8,}  {what}")


if __name__ == "__main__":
    main()
