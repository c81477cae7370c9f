"""What a release stored must open in every later one. Never write a fixture again: add one."""

import gzip
import json
import shutil
import subprocess

import pytest
from sqlalchemy import create_engine, select

from app.store.daily_counts import counts_by_type
from app.store.engine.backends import url_of
from app.store.engine.database import Database
from app.store.event_types import list_types
from app.store.interactions import WriteStatus, add_interactions
from app.store.schema import attribute_names
from tests.support.installations import shell_for
from tests.support.lists import ok, post, top
from tests.support.processes import wait_for
from tests.support.servers import api_server
from tests.support.stored import FIXTURES, ORDER_LINES, ROWS, records, related, rerankings, results

EACH_RELEASE = pytest.mark.parametrize("release", sorted(path.name for path in FIXTURES.iterdir()))


def restore(release, settings, database_url):
    shutil.copytree(FIXTURES / release, settings.home)
    if database_url:
        script = gzip.decompress((FIXTURES / release / "postgresql.sql.gz").read_bytes())
        psql = ["psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", database_url]
        subprocess.run(psql, input=script, check=True, capture_output=True)


def test_the_first_releases_types_keep_their_roles_and_its_ratings_give_their_scale(
    settings, database_url
):
    restore("0.1.0", settings, database_url)
    engine = create_engine(url_of(settings))
    with engine.begin() as connection:
        for seq, change in enumerate(["'lent'", "'impression'", "'Rating', value = 8"], 1):
            connection.exec_driver_sql(f"UPDATE interactions SET type = {change} WHERE seq = {seq}")
    engine.dispose()
    with Database.open(settings) as database, database.read() as transaction:
        types = {one.name: (one.role, one.scale) for one in list_types(transaction, {})}
        assert sum(counts_by_type(transaction).values()) == 2885
        assert transaction.connection.execute(select(attribute_names)).all() == [("price", 1)]
    assert [types[name] for name in ("lent", "impression", "Rating")] == [
        ("consumed", None),
        ("ignored", None),
        ("rated", 10),
    ]


@EACH_RELEASE
def test_a_releases_database_and_checkpoints_give_the_same_answers(release, settings, database_url):
    restore(release, settings, database_url)
    expected = json.loads((FIXTURES / release / "expected.json").read_text())
    with Database.open(settings) as database, database.write() as transaction:
        (statuses,) = add_interactions(transaction, [ROWS], all_or_nothing=False)
    assert statuses == [WriteStatus.DUPLICATE] * (len(ROWS) - 1) + [WriteStatus.ERASED]
    with api_server(settings) as client:
        assert records(client) == expected["records"]
        for version, lists in expected["scores"].items():
            ok(client.post(f"/models/{version}/activate"))
            wait_for(lambda version=version: top(client, "u1")["model_version"] == version)
            assert rerankings(client) == [pytest.approx(one, abs=1e-3) for one in lists]
        if "related" in expected:
            assert related(client) == [pytest.approx(one, abs=1e-3) for one in expected["related"]]
        if "results" in expected:
            assert results(client) == expected["results"]
            assert (
                ok(client.get("/placements/home/items?user_id=u2"))["arm"]
                == expected["list"]["arm"]
            )
            post(client, "u2", "g0-1", type="click", list_id=expected["list"]["list_id"])
            wait_for(lambda: ok(client.get("/reports/placements"))["placements"][0]["clicks"], 20)
        assert post(client, "u1", "new")["stored"] == 1


@EACH_RELEASE
def test_a_releases_export_imports_whole(release, settings, tmp_path):
    summary = shell_for(settings, tmp_path).json("import", FIXTURES / release / "export.jsonl.gz")
    assert summary["rejected"] == 0
    with Database.open(settings) as database, database.write() as transaction:
        assert sum(counts_by_type(transaction).values()) == 2885 + (release >= "0.4.0") * (
            len(ORDER_LINES) + 1
        )
        (statuses,) = add_interactions(transaction, [ROWS], all_or_nothing=False)
    assert statuses == [WriteStatus.DUPLICATE] * (len(ROWS) - 1) + [WriteStatus.ERASED]
    stored = json.loads((FIXTURES / release / "expected.json").read_text())
    with api_server(settings) as client:
        found, expected = records(client), stored["records"]
        assert "results" not in stored or results(client) == stored["results"]
    assert found["item"] == expected["item"]
    assert [one | {"id": 0} for one in found["history"]] == [
        one | {"id": 0} for one in expected["history"]
    ]
