"""PostgreSQL as people run it: shared, pooled, restricted, failing over and starting late."""

import secrets

import httpx
import psycopg
import pytest

from app.errors import UnavailableError
from app.settings import Settings
from app.store.engine.database import Database
from tests.support.installations import installed
from tests.support.lists import ids, ok, post, refused, top
from tests.support.processes import Shell, answers, free_port, wait_for
from tests.support.servers import api_server, pgbouncer
from tests.support.traffic import traffic


def run(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def test_a_frozen_write_is_ended_and_the_others_go_on(postgres_url, monkeypatch):
    monkeypatch.setattr("app.store.engine.postgres.IDLE_SECONDS", 1)
    with Database.open(Settings(database_url=postgres_url)) as database:

        def freeze():
            with database.write() as frozen:
                frozen.set_state(removals=7)
                with database.write() as other:
                    other.set_state(next_user=5)

        with pytest.raises(UnavailableError):
            freeze()
        with database.read() as transaction:
            assert (transaction.state.removals, transaction.state.next_user) == (0, 5)


def test_a_write_that_waits_too_long_is_refused_on_either_database(database, api, monkeypatch):
    for backend in ("sqlite", "postgres"):
        monkeypatch.setattr(f"app.store.engine.{backend}.LOCK_SECONDS", 1)
    with database.write():
        refused(api.post("/interactions", json={"user_id": "u", "item_id": "i"}), 503, "held")
        ok(api.get("/trending"))
    assert post(api, "u", "i")["stored"] == 1


def test_it_works_behind_pgbouncer_in_transaction_mode(postgres, postgres_url, tmp_path):
    run(postgres_url, "CREATE TABLE users (name text)")  # so that the schema is not the default
    with pgbouncer(postgres) as port:
        url = postgres_url.replace(f":{postgres.port}/", f":{port}/")
        with installed(tmp_path, url) as installation:
            (tmp_path / "file.csv").write_text("user,item\nu,i\n")
            for options in (["--dry-run"], []):
                assert installation.shell.json("import", "file.csv", *options)["stored"] == 1
            assert installation.shell.json("export", "--output", "out")["records"] > 2880
            installation.activate()
            with api_server(installation.settings) as client:
                with traffic(client.base_url, clients=4, pause=0) as clients:
                    clients.goes_on(150)
                clients.audit(client)
    assert clients.setbacks == []


def test_it_lives_beside_another_applications_tables(postgres_url, tmp_path):
    theirs = ("users", "items", "state", "alembic_version")
    for name in theirs:
        run(postgres_url, f"CREATE TABLE {name} AS SELECT 'theirs' AS version_num")
    for stored in (1, 0):
        with api_server(Settings(database_url=postgres_url)) as api:
            assert post(api, "u", "i", event_id="e")["stored"] == stored
            assert ids(top(api, "v")) == ["i"]
    assert [run(postgres_url, f"TABLE public.{name}") for name in theirs] == [[("theirs",)]] * 4
    assert run(postgres_url, "SELECT id FROM deepcf.users") == [("u",)]


def test_installations_in_schemas_of_their_own_stay_apart(postgres_url):
    run(postgres_url, "CREATE TABLE users (name text); CREATE SCHEMA a; CREATE SCHEMA b")
    found = set()
    for query in ("", "?options=-csearch_path=a", "?options=-csearch_path=b") * 2:
        with Database.open(Settings(database_url=postgres_url + query)) as one, one.read() as read:
            found.add(read.state.database_id)
    assert len(found) == 3


@pytest.mark.parametrize("command", ["serve", "worker", "export"])
def test_a_database_that_cannot_be_used_is_one_sentence(postgres, postgres_url, tmp_path, command):
    name = f"test_{secrets.token_hex(4)}"
    run(postgres_url, f"CREATE ROLE {name} LOGIN")
    run(postgres_url, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    run(postgres_url, f"CREATE DATABASE {name} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    urls = {
        postgres_url.replace("postgres@", f"{name}@"): "grant it CREATE",
        f"{postgres_url}?pgbouncer=true": '"pgbouncer"); remove it',
        postgres.url(name): "encoding is SQL_ASCII",
    }
    for url, naming in urls.items():
        (line,) = (
            Shell(tmp_path, DEEPCF_DATABASE_URL=url).run(command, status=1).stderr.splitlines()
        )
        assert naming in line


def test_a_read_only_session_is_a_503_and_is_not_used_again(postgres, postgres_url):
    alter = f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET default_transaction_read_only"
    with Database.open(settings := Settings(database_url=postgres_url)):
        run(postgres.url("postgres"), f"{alter} = on")
    with api_server(settings) as api:
        refused(api.post("/interactions", json={"user_id": "u", "item_id": "i"}), 503, "read-only")
        ok(api.get("/trending"))
        run(postgres.url("postgres"), f"{alter} = off")
        # The connections opened meanwhile are read-only too, and one more refusal drops them all.
        api.post("/interactions", json={"user_id": "u", "item_id": "i"})
        for at in range(10):
            post(api, "u", at)


def test_server_and_worker_wait_for_a_database_that_is_not_up_yet(postgres, postgres_url, tmp_path):
    shell, port = Shell(tmp_path, DEEPCF_DATABASE_URL=postgres_url), free_port()
    postgres.stop()
    with (
        shell.start("worker") as worker,
        shell.start("serve", "--port", port) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}") as client,
    ):
        try:
            wait_for(lambda: server.poll() is not None or answers(client, "/health/live"))
            for path in ("/health/ready", "/trending"):
                refused(client.get(path), 503, "database")
        finally:
            postgres.start()
        wait_for(lambda: answers(client))
        job = ok(client.post("/jobs"))
        wait_for(lambda: ok(client.get(f"/jobs/{job['id']}"))["status"] != "queued")
        assert worker.poll() is None
