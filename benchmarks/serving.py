"""One worker on ml-1m beside three other servers, taking turns, so that each result is a ratio."""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from deepcf_client import Client

from app.registry.checkpoints import Checkpoints
from app.registry.register import register
from benchmarks.datasets import WITHOUT_RATINGS, path_of
from benchmarks.installation import Installation, running
from benchmarks.load import Call, Measured, saturate
from deepcf.checkpoint import Checkpoint

PEERS = Path(__file__).parent.resolve() / "peers"
USERS, EVENTS, CALLS, BATCH = 6040, 1_000_209, 30_000, 2_000
RULES = {
    "with a filter": "category=Comedy&category=Drama&exclude=1",
    "with a boost": "boost=category:Drama:2",
    "with a cap": "cap=category:4",
}
PLACEMENT = {"k": 10, "rules": {"exclude_category": ["Horror"], "boost": ["category:Drama:1.2"]}}


class Case(NamedTuple):
    name: str
    port: int
    calls: list[Call]
    connections: int = 16


def fill(installation: Installation) -> float:
    """Gives the seconds that importing the events took."""
    seconds = installation.run("import", path_of("ml-1m/events.csv.gz"), *WITHOUT_RATINGS)
    installation.run("import-items", path_of("ml-1m/movies.dat"), "--encoding", "latin-1")
    return seconds


def trained(folder: Path) -> Checkpoint:
    installation = Installation(folder)
    if not (folder / "checkpoints").exists():
        fill(installation)
        installation.run("train")
    with installation.database() as database, database.read() as transaction:
        return Checkpoints(installation.settings).load(transaction.state.active_model)


def install(installation: Installation, checkpoint: Checkpoint, name: str) -> None:
    print(f"{name}: deepcf import, {EVENTS / fill(installation):,.0f} events/s")
    with installation.database() as database:
        with database.read() as transaction:
            origin = checkpoint.origin.model_copy(
                update={"database": transaction.state.database_id}
            )
        register(database, installation.settings, replace(checkpoint, origin=origin), force=True)
    installation.run("recommend", "1")  # compiles, if nothing has yet
    one = installation.run("recommend", "1")
    everyone = installation.run("recommend", "--all", "--output", "lists.jsonl")
    print(
        f"{name}: deepcf recommend --all, {everyone:.1f} s, of which {one:.1f} s to start; "
        f"then {USERS / (everyone - one):,.0f} users/s",
        flush=True,
    )


def lists(pattern: str) -> list[Call]:
    return [Call("GET", pattern.format(random.randint(1, USERS))) for _ in range(CALLS)]


def our_cases(name: str, port: int, items: list[str]) -> tuple[list[Case], list[Case]]:
    """Those that read, and those that write."""

    def event() -> dict[str, str]:
        return {"user_id": str(random.randint(1, USERS)), "item_id": random.choice(items)}

    path = "/users/{}/recommendations?k=10"
    reranks = [
        Call("POST", call.path, {"items": random.sample(items, 100)})
        for call in lists("/users/{}/rerank")
    ]
    writes = [Call("POST", "/interactions", event()) for _ in range(CALLS)]
    mixed = [
        write if random.random() < 0.1 else read
        for read, write in zip(lists(path), writes, strict=True)
    ]
    # For users of their own, or the others' histories would grow severalfold during the run.
    batches = [
        Call(
            "POST",
            "/interactions",
            [event() | {"user_id": f"b{at % 500}-{part}"} for at in range(BATCH)],
        )
        for part in range(40)
    ]
    reading = [
        Case(f"{name}: placement", port, placed := lists("/placements/home/items?user_id={}")),
        Case(f"{name}: placement, one connection", port, placed, 1),
        Case(f"{name}: list", port, lists(path)),
        Case(f"{name}: list, one connection", port, lists(path), 1),
        *(Case(f"{name}: list {what}", port, lists(f"{path}&{RULES[what]}")) for what in RULES),
        Case(f"{name}: rerank 100", port, reranks),
        Case(f"{name}: nine lists to one event", port, mixed),
    ]
    return reading, [
        Case(f"{name}: one event", port, writes),
        Case(f"{name}: {BATCH:,} events", port, batches, 4),
    ]


def peer_cases(stack: ExitStack, python: Path, folder: Path) -> list[Case]:
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    if not (folder / "cornac").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        command = [python, PEERS / "train_servers.py", path_of("ml-1m/events.csv.gz")]
        subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
    variables |= {"MODEL_PATH": str(folder / "cornac/BPR"), "MODEL_CLASS": "cornac.models.BPR"}
    uvicorn = ["uvicorn", "--app-dir", PEERS, "--port", "{port}", "--no-access-log"]
    gunicorn = ["gunicorn", "--bind", "127.0.0.1:{port}", "cornac.serving.app:app"]
    path = "/users/{}/recommendations?k=10"
    peers = {
        "FastAPI's ceiling": ([*uvicorn, "ceiling:app"], path),
        "implicit": ([*uvicorn, "implicit_server:app"], path),
        "Cornac": (gunicorn, "/recommend?uid={}&k=10&remove_seen=true"),
    }
    cases = []
    for name, (command, pattern) in peers.items():
        server = running([python, "-m", *command], pattern.format(1), folder, variables)
        cases.append(Case(name, stack.enter_context(server).port, lists(pattern)))
    return [*cases, cases[-1]._replace(name="Cornac, one connection", connections=1)]


def measure(cases: list[Case], seconds: int) -> dict[str, Measured]:
    for case in cases:
        saturate(case.port, case.calls, case.connections, 1)
    return {case.name: saturate(case.port, case.calls, case.connections, seconds) for case in cases}


def one_start(
    installations: dict[str, Installation], items: list[str], seconds: int, *, writes: bool
) -> dict[str, Measured]:
    """Writing goes last, since it changes the data that the lists are made from."""
    results = {}
    for name, installation in installations.items():
        with installation.serve() as server, Client(f"http://127.0.0.1:{server.port}") as client:
            client.save_placement("home", PLACEMENT)
            client.recommend_many(map(str, range(1, USERS + 1)))  # each history is read once
            reading, writing = our_cases(name, server.port, items)
            results |= measure(reading, seconds) | measure(writing if writes else [], seconds)
    return results


def show(runs: list[dict[str, Measured]]) -> None:
    print("| | Requests/s | Lowest | Highest | Median, ms | p99, ms |\n|---|---|---|---|---|---|")
    for name in runs[-1]:
        rates, *times = zip(*(run[name] for run in runs if name in run), strict=True)
        median, p99 = map(statistics.median, times)
        figures = f"{statistics.median(rates):,.0f} | {min(rates):,.0f} | {max(rates):,.0f}"
        print(f"| {name} | {figures} | {median:.2f} | {p99:.1f} |")
    for name in ("SQLite: placement", "SQLite: list"):
        ratios = ", ".join(f"{run[name].rate / run['Cornac'].rate:.2f}" for run in runs)
        print(f"{name}, as a multiple of Cornac's rate in each round: {ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the trained models between runs")
    parser.add_argument("--python", type=Path, required=True, help="of the peers' environment")
    parser.add_argument("--postgres", help="the URL of an empty database, to measure it too")
    parser.add_argument("--rounds", type=int, default=5, help="each starts DeepCF afresh")
    parser.add_argument("--seconds", type=int, default=3)
    arguments = parser.parse_args()
    random.seed(0)
    folder, databases = arguments.folder.resolve(), {"SQLite": ""}
    if arguments.postgres:
        databases["PostgreSQL"] = arguments.postgres
    checkpoint, seconds, runs = trained(folder), arguments.seconds, []
    with ExitStack() as stack:
        peers, ours = peer_cases(stack, arguments.python.absolute(), folder / "peers"), {}
        for name, url in databases.items():
            home = stack.enter_context(tempfile.TemporaryDirectory(dir=folder))
            ours[name] = Installation(Path(home), url)
            install(ours[name], checkpoint, name)
        for left in reversed(range(arguments.rounds)):
            theirs = measure(peers, seconds)
            runs.append(theirs | one_start(ours, checkpoint.item_ids, seconds, writes=not left))
    show(runs)


if __name__ == "__main__":
    main()
