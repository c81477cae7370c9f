"""The commands, as real processes."""

import csv
import json
import re
from importlib import metadata

import numpy as np
import psycopg
import pytest

from app.schemas.records import Interaction
from app.store.interactions import add_interactions
from tests.support.browser import browser_page
from tests.support.lists import ids, ok, post, scores, top
from tests.support.planted import planted_interactions


@pytest.fixture
def database_url():
    return None


def write_planted(path):
    path.write_text(
        "user,item,time\n"
        + "".join(
            f"{row.user_id},{row.item_id},{row.time // 1000}\n" for row in planted_interactions()
        )
    )


def test_help_and_import_do_not_load_pytorch(shell):
    (shell.folder / "file.csv").write_text("user,item\nu,i\n")
    shell.variables["PYTHONPROFILEIMPORTTIME"] = "1"
    for arguments in (["--help"], ["import", "file.csv"]):
        loaded = re.findall(r"\| +(\S+)$", shell.run(*arguments).stderr, re.M)
        assert "typer" in loaded
        assert "torch" not in loaded


def test_import_says_what_it_chose_and_accounts_for_every_row(shell):
    (shell.folder / "file.csv").write_text("Customer,SKU,Event\nu,i,view\nu,j,\x1b[2J\n,j,view\n")
    refusal = shell.run("import", "file.csv", status=1).stderr
    assert ("deepcf types set" in refusal, "\x1b" in refusal) == (True, False)
    shell.run("types", "set", "\x1b[2J", "ignored")
    counts = {"read": 3, "stored": 2, "duplicates": 0, "rejected": 1}
    assert shell.json("import", "file.csv", "--dry-run").items() >= counts.items()
    done = shell.run("import", "file.csv")
    assert "2 stored" in done.stdout
    assert "user = 'Customer'" in done.stderr
    assert "'view' counts as browsed" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "naming"),
    [
        (["import", "absent.csv"], {}, "absent.csv"),
        (["import", "rejected.csv"], {}, "every row was rejected"),
        (["import", "rejected.csv", "--encoding", "klingon"], {}, "--encoding"),
        (["train"], {}, "at least 50 positive events"),
        (["train", "--layers", "wide"], {}, "layers"),
        (["train"], {"DEEPCF_MODEL": "magic"}, "DEEPCF_MODEL"),
        (["serve", "--host", "0.0.0.0"], {}, "DEEPCF_API_KEY"),
        (["models", "rollback"], {}, "models list"),
        (["serve"], {"DEEPCF_APIKEY": "secret"}, "rename it DEEPCF_API_KEY"),
        (["types", "set", "view", "browsed", "--scale", "5"], {}, "only to the role rated"),
        (["types", "set", "stars", "rated", "--scale", "0"], {}, "--scale"),
    ],
)
def test_a_failure_is_one_sentence(shell, arguments, variables, naming):
    (shell.folder / "rejected.csv").write_text("user,item\n,i\n")
    shell.variables |= variables
    assert naming in shell.run(*arguments, status=1).stderr.splitlines()[-1]


def test_the_version_is_shown(shell):
    assert shell.run("--version").stdout == f"deepcf {metadata.version('deepcf')}\n"


def test_a_variable_that_is_no_setting_is_named_unless_others_set_it(shell):
    shell.variables |= {"DEEPCF_COLOUR": "red", "DEEPCF_API_SERVICE_HOST": "x", "DEEPCF_PORT": "1"}
    assert re.findall(r"DEEPCF_\w+", shell.run("models", "list").stderr) == ["DEEPCF_COLOUR"]
    (shell.folder / ".env").write_text("DEEPCF_DATABSE_URL=postgresql://\n")
    assert "DEEPCF_DATABASE_URL" in shell.run("models", "list", status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "evaluate x.csv --report x.csv",
        "evaluate y.csv --test x.csv --report link.csv",
        "import x.csv --rejects link.csv",
        "export --output home/deepcf.sqlite",
        "snapshot home/deepcf.sqlite",
        "recommend u --output home/deepcf.sqlite",
    ],
)
def test_no_output_overwrites_an_input_or_the_database(shell, database, command):
    for name in ("x.csv", "y.csv"):
        (shell.folder / name).write_text("user,item\n,i\n")
    (shell.folder / "link.csv").hardlink_to(shell.folder / "x.csv")
    assert "would overwrite" in shell.run(*command.split(), status=1).stderr
    assert (shell.folder / "x.csv").read_text() == "user,item\n,i\n"
    assert database.backend.file.read_bytes().startswith(b"SQLite")


def test_types_are_listed_and_a_role_that_is_set_holds_for_evaluate_too(shell):
    write_planted(shell.folder / "file.csv")
    evaluate = ["evaluate", "file.csv", "--type", "lent", "--models", "itemknn,trending"]
    assert "'lent' (2,880)" in shell.run(*evaluate, status=1).stderr
    assert shell.json("types", "set", "Lent", "consumed")["role"] == "consumed"
    shell.run("import", "file.csv", "--type", "lent")
    assert re.search(r"lent +consumed +stored +2,880", shell.run("types", "list").stdout)
    *_, verdict = shell.run(*evaluate, "--negatives", 20).stdout.splitlines()
    whole = shell.json(*evaluate, "--split", "time")["models"]["itemknn"]["views"]["new"]["ndcg"][
        "value"
    ]
    assert f"NDCG@10 {whole:.4f} against" in verdict
    assert "over the whole catalogue" in verdict


def test_a_model_worse_than_best_sellers_is_refused_unless_forced(shell, database):
    """Everyone has moved on to new items, which all-time popularity has not noticed."""
    rng, gap = np.random.default_rng(0), 86_400_000_000 // 300
    rows = [
        Interaction(
            str(rng.integers(4000)), str(rng.integers(20) + 20 * (at > 21_000)), time=at * gap
        )
        for at in range(30_000)
    ]
    with database.write() as transaction:
        add_interactions(transaction, [rows], all_or_nothing=True)
    refused = shell.json("train", "--model", "itempop", status=3)
    assert (refused["activated"], "worse than" in refused["message"]) == (False, True)
    forced = shell.json("train", "--model", "itempop", "--force")
    listed = {one["version"]: one["active"] for one in shell.json("models", "list")["models"]}
    assert listed == {forced["version"]: True, refused["version"]: False}


def test_a_snapshot_trains_elsewhere_and_comes_back_as_the_active_model(shell, planted):
    shell.run("snapshot", "events.safetensors")
    (shell.folder / "options.toml").write_text("factors = 4\nweight-decay = 0.5\n")
    shell.run(
        "-m",
        "training",
        "events.safetensors",
        "trained",
        "--model",
        "eals",
        "--config",
        "options.toml",
        program="python",
    )
    assert (
        json.loads((shell.folder / "trained/checkpoint.json").read_text())["settings"]["factors"]
        == 4
    )
    assert shell.json("models", "add", "trained")["activated"]


def test_the_mailing_equals_the_api_and_is_safe_in_a_spreadsheet(shell, shop):
    post(shop, "=cmd()", "g0-1")
    ok(shop.patch("/items", json=[{"item_id": "g0-0", "available": False}]))
    shell.run("recommend", "--all", "--output", "all.jsonl", "-k", 5, "--exclude", "g1-0")
    lists = [json.loads(line) for line in (shell.folder / "all.jsonl").read_text().splitlines()]
    assert len(lists) == 241
    for one in lists[::10]:
        served = top(shop, one["user_id"], k=5, exclude="g1-0")
        assert ids(one) == ids(served)
        assert scores(one) == pytest.approx(scores(served), abs=1e-5)
    shell.run("recommend", "=cmd()", "--output", "one.csv")
    assert {
        row["user_id"]
        for row in csv.DictReader((shell.folder / "one.csv").read_text().splitlines())
    } == {"'=cmd()"}


def test_evaluate_compares_with_the_yardsticks_and_writes_a_report(shell):
    write_planted(shell.folder / "events.csv")
    shown = shell.run("evaluate", "events.csv", "--report", "report.html").stdout
    assert "tested on a replay of the newest 288" in shown
    assert "deepcf-a-live is better than showing best-sellers" in shown
    assert all(
        name in shown for name in ("trending", "buy-again", "itemknn", "Coverage", "5-19 events")
    )
    assert not (shell.folder / "home").exists()
    with browser_page() as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto((shell.folder / "report.html").as_uri())
        assert page.inner_text(".verdict") in shown
        widths = page.eval_on_selector_all(
            "img", "images => images.map(image => image.naturalWidth)"
        )
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(12, 14, 20)"
    assert len(widths) == 2
    assert min(widths) > 0
    assert [url for url in requested if not url.startswith(("file:", "data:"))] == []


def test_evaluate_reads_the_sampled_protocol_in_either_layout(shell):
    rows = [
        (int(row.user_id[1:]), int(row.item_id[1]) * 30 + int(row.item_id[3:]))
        for row in planted_interactions()
    ]
    test, train = rows[11::12], [row for at, row in enumerate(rows) if at % 12 != 11]
    # The test item may stand among its own negatives, as it does in He et al.'s files.
    negatives = {
        user: [str((item + 30 + step) % 120) for step in range(15)] + [str(item)]
        for user, item in test
    }
    files = {
        "train.rating": [f"{user}\t{item}\t5\t978300000" for user, item in train],
        "test.rating": [f"{user}\t{item}\t5\t978300001" for user, item in test],
        "test.negative": ["\t".join([f"({user},{item})", *negatives[user]]) for user, item in test],
        "test.csv": [
            "user_id,item_id,negatives",
            *(f"{user},{item},{' '.join(negatives[user])}" for user, item in test),
        ],
    }
    for name, lines in files.items():
        (shell.folder / name).write_text("\n".join(lines) + "\n")
    layouts = (["--test", "test.rating", "--negatives", "test.negative"], ["--test", "test.csv"])
    theirs, ours = (
        shell.json("evaluate", "train.rating", "--models", "itemknn", *layout)["models"]["itemknn"][
            "views"
        ]
        for layout in layouts
    )
    assert theirs == ours
    assert ours["sampled"]["users"] == 240
    assert ours["sampled"]["hit_rate"]["value"] == 1 > ours["new"]["hit_rate"]["value"]


def test_an_import_leaves_postgresql_with_statistics(shell, postgres_url):
    shell.variables["DEEPCF_DATABASE_URL"] = postgres_url
    write_planted(shell.folder / "events.csv")
    stored = shell.json("import", "events.csv")["stored"]
    with psycopg.connect(postgres_url) as connection:
        query = "SELECT reltuples FROM pg_class WHERE relname = 'interactions'"
        assert connection.execute(query).fetchone() == (stored,)
