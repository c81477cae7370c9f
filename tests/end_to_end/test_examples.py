"""The examples in the READMEs and the manual, as written but for the server's address.

Each page gets an installation of its own, with a server on the demo's shop. Commands run in this
process, on the CPU and on small files. To be quick, `itemknn` is the default model, and a network
that is named trains for one epoch.
"""

import gzip
import json
import logging
import re
import runpy
import shlex
import signal
import sys
from pathlib import Path

import openpyxl
import pytest
import torch

from app.cli import main
from app.demo.shop import seed_demo, synthetic_shop
from app.settings import Settings
from app.store.engine.database import Database
from tests.support.processes import ROOT, Shell, wait_for
from tests.support.servers import api_server

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for path in [ROOT / "README.md", ROOT / "client/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# These install software, need Docker, a cluster or several GPUs, or take hours.
NOT_RUN = re.compile(
    r"(make|\S*pip|python3.11 -m venv|docker|kubectl|helm|torchrun) |python -m benchmarks\."
)
# By test_real_data.py and test_backup.py. The last names each shop's files, which
# test_known_exports.py reads.
RUN_ELSEWHERE = {"docs/walkthrough.md", "docs/operations.md", "docs/your-shop.md"}
NEVER_END = {"serve", "worker"}
ONE_EPOCH = {"train": ["--epochs", "1", "--force"], "evaluate": ["--config", "brief.toml"]}
ADDRESS = "localhost:8000"


def examples(page):
    """Each as its language and its text. A shell block gives one for each command."""
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", PAGES[page], re.S | re.M):
        for text in re.split(r"\n(?=[\w.])", block) if language == "sh" else [block]:
            if not NOT_RUN.match(text):
                yield language, text


def write_files():
    """The files that the examples name."""
    items, events = synthetic_shop()
    rows = [(row.user_id, row.item_id, row.time // 10**6) for row in events[:600]]
    table = [("user_id", "item_id", "timestamp"), *rows]
    last = {row[0]: row for row in rows}
    files = {
        "orders.csv": table,
        "events.csv": [row[:2] for row in table],
        "products.csv": [("sku", "title", "Made in"), ("pro-tent", "Tent", "Norway")],
    }
    for name, lines in files.items():
        Path(name).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    Path("orders-2025.csv.gz").write_bytes(gzip.compress(Path("orders.csv").read_bytes()))
    Path("brief.toml").write_text("epochs = 1")
    workbook = openpyxl.Workbook()
    for row in table:
        workbook.active.append(row)
    workbook.save("orders-2026.xlsx")

    number = {item.item_id: at for at, item in enumerate(items)}
    for part, some in {"train": set(rows) - set(last.values()), "test": last.values()}.items():
        lines = (f"{user}\t{number[item]}\t5\t{time}\n" for user, item, time in sorted(some))
        Path(f"ml-1m.{part}.rating").write_text("".join(lines))
    lines = (f"({user},{number[item]})\t1\t2\t3\n" for user, item, _ in last.values())
    Path("ml-1m.test.negative").write_text("".join(lines))


@pytest.fixture
def command(monkeypatch):
    """Runs `deepcf ...` or `python -m ...`, and keeps it from setting up the whole process."""
    monkeypatch.setenv("DEEPCF_MODEL", "itemknn")
    monkeypatch.setattr("deepcf.config.DEFAULT_MODEL", "itemknn")
    torch.set_num_threads(1)  # as a server in this process does
    for name in ("tune_for_rows", "tune_for_serving", "tune_for_training"):
        monkeypatch.setattr(f"deepcf.runtime.{name}", lambda: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)

    def run(text):
        program, *arguments = shlex.split(text.replace("\\\n", "").replace("cuda", "cpu"), True)
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments[1:])
            return runpy.run_module(arguments[1], run_name="__main__")
        assert program == "deepcf", "an example that is neither run nor listed as not run"
        if arguments[0] in NEVER_END:
            arguments.append("--help")  # which still refuses an unknown option
        if "deepcf-a" in text or "neumf" in text:
            arguments += ONE_EPOCH[arguments[0]]
        monkeypatch.setattr(sys, "argv", [program, *arguments])
        return main()

    def succeed(text):
        with pytest.raises(SystemExit) as ending:
            run(text)
        assert not ending.value.code, text

    return succeed


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(examples(page)) and page not in RUN_ELSEWHERE],
)
def test_a_pages_examples_work(page, command, tmp_path):
    write_files()
    settings, answers = Settings.load(), []
    if ADDRESS in PAGES[page]:
        with Database.open(settings) as database:
            seed_demo(database)
        command("deepcf train")
    else:
        command("deepcf import orders.csv")
    with api_server(settings) as api:
        wait_for(lambda: api.get("/health/ready").is_success)
        for language, text in examples(page):
            here = text.replace(ADDRESS, api.base_url.netloc.decode())
            if language == "python":
                assert here != text
                exec(here, {"__name__": "__main__"})
            elif text.startswith("curl"):
                assert here != text
                strict = here.replace("curl", "curl --silent --show-error --fail", 1)
                answers.append(Shell(tmp_path).run("-c", strict, program="sh").stdout)
            else:
                command(text)
    if page == "README.md":
        shown = json.loads(re.search(r"```json\n(.*?)```", PAGES[page], re.S)[1])
        assert outline(json.loads(answers[1])) == outline(shown)


def outline(answer):
    return list(answer), answer["source"], [list(entry) for entry in answer["items"]]


def test_links_lead_to_pages_and_headings_and_the_readme_lists_every_page():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    broken = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {file}#{anchor}")
    assert broken == []
    unlisted = [page for page in PAGES if f"]({page}) |" not in PAGES["README.md"]]
    assert unlisted == ["README.md", "client/README.md"]
