"""What a release stored must open in every later one. Never write a fixture again: add one."""

import gzip
import json
import shutil
import subprocess

import pytest

from app.store.database import Database
from app.store.interactions import Fate, add_interactions
from tests.support.lists import ok, post, top
from tests.support.processes import wait_for
from tests.support.servers import api_server
from tests.support.stored import FIXTURES, ROWS, records, rerankings


@pytest.mark.parametrize("release", sorted(path.name for path in FIXTURES.iterdir()))
def test_a_releases_database_and_checkpoints_give_the_same_answers(release, settings, database_url):
    folder = FIXTURES / release
    expected = json.loads((folder / "expected.json").read_text())
    shutil.copytree(folder, settings.home)
    if database_url:
        script = gzip.decompress((folder / "postgresql.sql.gz").read_bytes())
        psql = ["psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", database_url]
        subprocess.run(psql, input=script, check=True, capture_output=True)

    with Database.open(settings) as database, database.write() as transaction:
        (fates,) = add_interactions(transaction, [ROWS], all_or_nothing=False)
    assert fates == [Fate.DUPLICATE] * (len(ROWS) - 1) + [Fate.ERASED]
    with api_server(settings) as client:
        assert records(client) == expected["records"]
        for version, lists in expected["scores"].items():
            ok(client.post(f"/models/{version}/activate"))
            wait_for(lambda version=version: top(client, "u1")["model_version"] == version)
            assert rerankings(client) == [pytest.approx(one, abs=1e-3) for one in lists]
        assert post(client, "u1", "new")["stored"] == 1
