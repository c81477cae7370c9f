"""Standard input, folders and queries, as a nightly job uses them."""

import gzip
import json
import subprocess
from contextlib import ExitStack

import pytest
from sqlalchemy import NullPool, create_engine

from app.store.external import Query
from deepcf.errors import DeepCFError
from tests.support.lists import ids, top
from tests.support.servers import api_server

QUERY = "SELECT * FROM lines WHERE sku LIKE '%' ORDER BY order_id, sku"


@pytest.fixture(params=["from sqlite", "from postgresql"])
def own_database(request, tmp_path):
    """The URL of a shop's database, and a way to run statements on it."""
    with ExitStack() as stack:
        url = f"sqlite:///{tmp_path}/shop.db"
        if "postgresql" in request.param:
            url = stack.enter_context(request.getfixturevalue("postgres").database())
        address = url.replace("postgres:", "postgresql+psycopg:")
        engine = create_engine(address, isolation_level="AUTOCOMMIT", poolclass=NullPool)
        run = stack.enter_context(engine.connect()).exec_driver_sql
        run(
            "CREATE TABLE lines (order_id bigint, user_id integer, sku text, quantity integer, "
            "price numeric(8, 2), created_at timestamp, status text)"
        )
        yield url, run


def test_standard_input_is_read_like_a_file(shell):
    done = subprocess.run(
        ["deepcf", "import", "-", "--json"],
        input=gzip.compress(b'{"user": "ann", "item": "mug"}\n'),
        env=shell.variables,
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout)["stored"] == 1
    assert shell.json("imports", "list")["imports"][0]["source"] == "standard input"


def test_a_folder_of_daily_files_can_be_sent_again(importer, tmp_path):
    (folder := tmp_path / "daily" / "2025").mkdir(parents=True)
    for name, content in {
        "01.csv": "user,item,date\nann,mug,2025-01-01\n",
        "02.csv": "user,item,date\n",
        "03.csv": "",
        "_SUCCESS": "done",
        ".DS_Store": "\0\0",
    }.items():
        (folder / name).write_text(content)
    assert importer.inputs(folder.parent) == (1, 1, 0, 0)
    (folder / "04.jsonl").write_text('{"user": "ann", "item": "pan", "date": "2025-01-04"}')
    assert importer.inputs(folder.parent) == (2, 1, 1, 0)


def test_a_nightly_query_stores_what_is_new_and_undoes_what_was_refunded(
    importer, settings, own_database
):
    url, run = own_database
    run("INSERT INTO lines VALUES (1, 7, 'mug', 2, 4.50, '2025-01-01 10:00', 'paid')")
    run("INSERT INTO lines VALUES (2, 7, 'pan', 1, 20.00, '2025-01-02 10:00', 'paid')")
    assert importer.inputs(Query(url, QUERY)) == (2, 2, 0, 0)
    assert importer.fields("user_id", "value", "price") == [("7", 2, 4.5), ("7", 1, 20)]
    assert importer.inputs(Query(url, QUERY)) == (2, 0, 2, 0)
    run("UPDATE lines SET status = 'refunded' WHERE order_id = 1")
    for undone in (1, 0):
        assert importer.inputs(Query(url, QUERY)) == (2, 0, 1, 0)
        assert (importer.summary.skipped, importer.summary.undone) == (1, undone)
    with api_server(settings) as client:
        assert ids(top(client, "7", seen="only")) == ["pan"]
    assert importer.inputs(Query(url, "SELECT * FROM lines WHERE 1 = 0")) == (0, 0, 0, 0)


def test_a_query_cannot_write(importer, own_database):
    url, run = own_database
    run("INSERT INTO lines (user_id, sku) VALUES (7, 'mug')")
    with pytest.raises(DeepCFError, match="it failed"):
        importer.inputs(Query(url, "DELETE FROM lines RETURNING user_id, sku"))
    assert importer.inputs(Query(url, "SELECT user_id, sku FROM lines")) == (1, 1, 0, 0)


def test_no_message_shows_the_password(importer, postgres):
    for password in ("secret", "p@secret"):
        url = postgres.url("nowhere").replace("postgres@", f"postgres:{password}@")
        with pytest.raises(DeepCFError, match="--from") as refused:
            importer.inputs(Query(url, QUERY))
        assert "secret" not in str(refused.value)
