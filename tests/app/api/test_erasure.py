"""Erasure reaches every file, and no further than the events that it removed."""

import csv
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.lists import history, ok, post
from tests.support.processes import wait_for

ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@ON_SQLITE
def test_an_id_leaves_sqlites_files_once_a_backup_has_finished(api, settings, caplog):
    def on_disk():
        # By another process: closing a file here would drop this one's locks on it.
        search = ["grep", "-rqa", "secret-person", settings.home]
        return subprocess.run(search, check=False).returncode == 0

    post(api, "secret-person", "mug")
    with closing(sqlite3.connect(settings.home / "deepcf.sqlite")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM users").fetchall()
        ok(api.delete("/users/secret-person"))
        assert (on_disk(), "until a reader has finished" in caplog.text) == (True, True)
        backup.rollback()
        wait_for(lambda: not on_disk(), 10)


def test_an_event_dated_ahead_stays_erased_and_the_next_one_is_stored(api):
    ahead = round(time.time()) + 9 * 3600
    post(api, "guest", "mug", timestamp=ahead)
    ok(api.post("/users/u/merge", json={"from": "guest"}))
    ok(api.delete("/users/u"))
    assert post(api, "u", "pot")["stored"] == 1
    assert post(api, "guest", "tray", timestamp=ahead - 60)["stored"] == 1
    assert post(api, "guest", "mug", timestamp=ahead)["stored"] == 0
    assert [event["item_id"] for event in history(api, "guest")] == ["tray"]


@ON_SQLITE
def test_rejects_hold_only_the_columns_in_use_and_erasure_and_age_clear_them(api, shell, settings):
    (shell.folder / "file.csv").write_text(
        'user,street,item,time\nfine,Elm Road,a,2024-01-01\n"o""da",Elm Road,a,never\n'
        "kept,Elm Road,a,never\nshifted,Elm Road, 7,a,2024-01-01\n"
    )
    path = Path(shell.json("import", "file.csv")["rejects_file"])
    whole_rows = settings.rejects / "20270101-000000-000000.csv"
    whole_rows.write_text('file,line,reason,row\r\nf,2,why,"[""o\\""da"", ""Elm Road""]"\r\n')
    assert "Elm" not in path.read_text()
    ok(api.delete("/users/o%22da"))
    with path.open(newline="") as file:
        rows = [(row["line"], row["row"]) for row in csv.DictReader(file)]
    assert rows == [("3", ""), ("4", '{"user": "kept", "item": "a", "time": "never"}'), ("5", "")]
    assert "Elm" not in whole_rows.read_text()
    os.utime(path, (0, time.time() - 31 * 86_400))
    wait_for(lambda: not path.exists(), 10)
    assert whole_rows.exists()
