"""What each setting in `deepcf.runtime` gains: the same work with that one switched off."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.datasets import WITHOUT_RATINGS, path_of
from benchmarks.installation import Installation, copy_of
from benchmarks.load import Call, saturate
from benchmarks.serving import USERS, measure, our_cases, trained

NOTHING = "nothing"
FOR_ROWS = ["_collect_every", "_switch_threads_every"]
FOR_SERVING = [*FOR_ROWS, "_limit_threads", "_keep_freed_blocks", "loading_for_good"]
FOR_TRAINING = ["_keep_freed_blocks", "_flush_denormals"]
SWITCH_OFF = """
import contextlib, deepcf.runtime
deepcf.runtime.{0}
deepcf.runtime.{0} = lambda *_: contextlib.nullcontext()
"""


@contextmanager
def without(function: str) -> Iterator[None]:
    """In every Python process that is started within it."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, PYTHONPATH=folder):
        if function != NOTHING:
            Path(folder, "sitecustomize.py").write_text(SWITCH_OFF.format(function))
        yield


def importing(_: Path) -> None:
    for function in [NOTHING, *FOR_ROWS]:
        with without(function), tempfile.TemporaryDirectory() as home:
            events = path_of("ml-1m/events.csv.gz")
            seconds = Installation(Path(home)).run("import", events, *WITHOUT_RATINGS)
        print(f"import, without {function}: {seconds:.1f} s", flush=True)


def serving(folder: Path) -> None:
    items, cases = trained(folder).item_ids, []
    everyone = [Call("GET", f"/users/{user + 1}/recommendations") for user in range(USERS)]
    with ExitStack() as stack:
        for function in [NOTHING, *FOR_SERVING]:
            stack.enter_context(without(function))
            server = stack.enter_context(stack.enter_context(copy_of(folder)).serve())
            saturate(server.port, everyone, 16, 5)
            reads, _ = our_cases(f"without {function}", server.port, items)
            cases += [reads[0], reads[-1]]
        for name, (rate, _, p99) in measure(cases, 5, 2).items():
            print(f"serve, {name}: {rate:,.0f} a second, p99 {p99:.1f} ms", flush=True)


def training(_: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        installation = Installation(Path(home))
        installation.run("import", path_of("ml-latest-small/ratings.csv"), *WITHOUT_RATINGS)

        def train(function: str, beside: str = "") -> None:
            with without(function):
                seconds = installation.run("train", "--force")
            print(f"train{beside}, without {function}: {seconds:.1f} s", flush=True)

        for function in [NOTHING, *FOR_TRAINING]:
            train(function)
        busy = "import signal; signal.alarm(900)\nwhile True: pass"
        with subprocess.Popen([sys.executable, "-c", busy]) as neighbour:
            try:
                for function in [NOTHING, "_shorten_spinning"]:
                    train(function, " beside a busy process")
            finally:
                neighbour.kill()


def main() -> None:
    parts = {part.__name__: part for part in (importing, serving, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as for benchmarks.serving")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    random.seed(0)
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.folder.resolve())


if __name__ == "__main__":
    main()
