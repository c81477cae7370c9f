"""Writes this release's fixture: a small synthetic installation, and what it answers."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from importlib.metadata import version

from sqlalchemy import delete, insert, select

from app.jobs.train import TrainRequest, train_and_register
from app.schemas.records import Interaction
from app.store import jobs, schema
from tests.support.installations import throwaway
from tests.support.lists import about, history, ok, post, scores
from tests.support.planted import ITEM_IDS, START, group_of
from tests.support.processes import ROOT, wait_for
from tests.support.servers import api_server
from training.engine.progress import silent
from training.hyperparams.options import Options

FIXTURES = ROOT / "tests" / "fixtures"
# One of each kind, since their fingerprints are part of the format.
ROWS = [
    Interaction("顧客 1", "g0-1", "purchase", START, 2.5, "order-1"),
    Interaction("顧客 1", "g0-2", "view", START + 1),
    Interaction("顧客 1", "g0-3", "dislike", START + 2),
    Interaction("visitor", "g0-4", ordered=True),
    Interaction("visitor", "g0-4", occurrence=1),
    Interaction("erased", "g1-1", time=START),
]
# From 0.4.0 on. The last two are a guest's.
ORDER_LINES = [
    ROWS[0]._replace(event_id=None, type="like", order_id="1", price=2.5),
    *(Interaction(None, item, time=START, order_id="2") for item in ("g0-1", "g1-1")),
]
TITLES = ["Teapot 急須", "Écharpe en laine", "Garden hose", "Детская книга"]
ITEM = {
    "item_id": "g0-1",
    "title": "Synthetic",
    "description": "<p>Generated</p>",
    "group_id": "one",
    "recommendable": True,
    "categories": ["a"],
    "attributes": {"price": 2},
    "published": "2020-01-02T03:04:05Z",
    "expires": "2999-01-01T00:00:00Z",
}


def records(client):
    return {
        "history": history(client, "visitor"),
        "item": ok(client.get("/items/g0-1")),
        "models": [[one["version"], one["model"]] for one in ok(client.get("/models"))["models"]],
        "jobs": [[one["id"], one["status"]] for one in ok(client.get("/jobs"))["jobs"]],
    }


def rerankings(client):
    items = {"items": [f"g{group}-{item}" for group in range(2) for item in range(6)]}
    return [
        scores(ok(client.post(f"/users/{user}/rerank", json=items))) for user in ("u1", "visitor")
    ]


def results(client):
    """From 0.4.0 on."""
    paths = ("/placements/home/versions", "/reports/items", "/reports/models")
    arms = ok(client.get("/experiments/test"))["arms"]
    return [arms, *(ok(client.get(path)) for path in paths)]


def add_results(client):
    """Gives a list's id, and its user's arm."""
    for k in (2, 3):
        pins = [{"item_id": "g0-1", "position": 1, "until": "2999-01-01"}]
        ok(
            client.put(
                "/placements/home", json={"k": k, "pins": pins, "rules": {"seen": "include"}}
            )
        )
    arms = {"a": {"kind": "trending"}, "b": {}}
    ok(client.put("/experiments/test", json={"placements": ["home"], "arms": arms}))
    listed = ok(client.get("/placements/home/items?user_id=u2"))
    post(client, "u2", "g0-1", list_id=listed["list_id"])
    wait_for(lambda: ok(client.get("/experiments/test"))["arms"][listed["arm"]]["conversion"])
    return {name: listed[name] for name in ("list_id", "arm")}


def related(client):
    return [scores(about(client, "g0-1", kind, k=3)) for kind in ("similar", "together")]


def main():
    folder = FIXTURES / version("deepcf")
    folder.mkdir(parents=True)
    with throwaway("sqlite") as small, throwaway("postgresql") as twin:
        small.store(ROWS + ORDER_LINES)
        with api_server(small.settings) as client:
            described = [{"item_id": name, "title": TITLES[group_of(name)]} for name in ITEM_IDS]
            ok(client.put("/items", json=described))
            ok(client.put("/items", json=[ITEM, {"item_id": "g0-5", "available": False}]))
            ok(client.post("/users/顧客 1/merge", json={"from": "visitor"}))
            ok(client.delete("/users/erased"))
            expected = {"scores": {}, "list": add_results(client), "results": results(client)}
        with small.database.write() as transaction:
            jobs.cancel(transaction, jobs.enqueue(transaction, jobs.JobSpec("eals")).id)
        for model, options in (
            ("deepcf-a", Options(factors=4)),
            ("deepcf-a-live", Options(neighbours=8)),
        ):
            request = TrainRequest(model, "cpu", options, force=True)
            trained = train_and_register(small.database, small.settings, request, silent)
            with api_server(small.settings) as client:
                expected["scores"][trained.version] = rerankings(client)
                expected["related"] = related(client)
                expected["records"] = records(client)
        (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
        shutil.copytree(small.settings.checkpoints, folder / "checkpoints")
        with closing(sqlite3.connect(small.settings.home / "deepcf.sqlite")) as connection:
            connection.execute("VACUUM INTO ?", [str(folder / "deepcf.sqlite")])

        with small.database.read() as reading, twin.database.write() as writing:
            for table in schema.metadata.sorted_tables:
                writing.connection.execute(delete(table))
                if rows := reading.connection.execute(select(table)).mappings().all():
                    writing.connection.execute(insert(table), rows)
        url = twin.settings.database_url.get_secret_value()
        dump = folder / "postgresql.sql.gz"
        subprocess.run(["pg_dump", "--no-owner", "--compress=9", "--file", dump, url], check=True)
        small.shell.run("export", "--output", folder / "export.jsonl.gz")


if __name__ == "__main__":
    main()
