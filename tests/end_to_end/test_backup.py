"""The manual's own commands, run as they stand."""

import re
from contextlib import nullcontext

import pytest

from app.settings import Settings
from tests.support.installations import installed, shell_for
from tests.support.lists import history, ok, post, scores, top
from tests.support.processes import ROOT, wait_for
from tests.support.servers import api_server
from tests.support.traffic import BATCH, traffic


def follow_manual(heading, settings, folder):
    manual = (ROOT / "docs" / "operations.md").read_text()
    commands = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", manual, re.DOTALL)[1]
    shell_for(settings, folder).run("-ec", commands, program="sh")


def test_a_backup_taken_under_traffic_restores_the_installation(request, tmp_path, database_url):
    kind = "PostgreSQL" if database_url else "SQLite"
    with installed(tmp_path, database_url) as live, api_server(live.settings) as client:
        previous, active = live.activate(), live.activate()
        wait_for(lambda: top(client, "u1")["model_version"] == active)
        with traffic(client.base_url, pause=0) as clients:
            clients.goes_on(20)
            before = list(clients.acknowledged)
            follow_manual(f"Back up {kind}", live.settings, tmp_path)
            clients.goes_on(20)
        models, expected = ok(client.get("/models")), scores(top(client, "u1"))

    with request.getfixturevalue("postgres").database() if database_url else nullcontext() as url:
        settings = Settings(home=tmp_path / "restored", database_url=url)
        follow_manual(f"Restore {kind}", settings, tmp_path)
        with api_server(settings) as client:
            assert ok(client.get("/models")) == models
            # The events after the backup moved the trend, which breaks this model's ties.
            assert scores(top(client, "u1")) == pytest.approx(expected, abs=1e-3)
            for user in {batch[0]["user_id"] for batch in before}:
                assert len(history(client, user)) % BATCH == 0
            again = [event for batch in before for event in batch]
            assert ok(client.post("/interactions", json=again))["stored"] == 0
            assert post(client, "u1", "new")["stored"] == 1
            assert ok(client.post("/models/rollback"))["version"] == previous
