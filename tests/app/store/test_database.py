from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.settings import Settings
from app.store.engine.database import Database
from app.store.id_map import ensure_items, find_items
from app.store.schema import REVISION, metadata
from deepcf.errors import DeepCFError
from tests.support.processes import free_port


def test_the_migrations_build_the_schema_that_the_code_expects(database):
    with database.read() as transaction:
        assert compare_metadata(MigrationContext.configure(transaction.connection), metadata) == []


def test_processes_that_start_together_migrate_once(shell):
    with ThreadPoolExecutor() as pool:
        assert (
            list(pool.map(lambda _: shell.json("models", "list"), range(4))) == [{"models": []}] * 4
        )


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as transaction:
        transaction.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(DeepCFError, match="upgrade DeepCF"):
        database.migrate()


def test_a_commit_waits_for_the_disk(database, database_url):
    setting, durable = (
        ("PRAGMA synchronous", 2) if database_url is None else ("SHOW synchronous_commit", "on")
    )
    with database.write() as transaction:
        assert transaction.connection.exec_driver_sql(setting).scalar() == durable


@pytest.mark.parametrize(
    "url", ["postgresql://me:s3cr%25t@127.0.0.1:{}/db", "mysql://me:s3cr@host/db", "s3cr"]
)
def test_a_bad_url_is_named_without_its_password(url):
    with (
        pytest.raises(DeepCFError, match="DEEPCF_DATABASE_URL") as raised,
        Database.open(Settings(database_url=url.format(free_port()))),
    ):
        pass
    assert "s3cr" not in str(raised.value)


def test_the_expected_revision_is_the_last_migration(database):
    with database.read() as transaction:
        assert MigrationContext.configure(transaction.connection).get_current_revision() == REVISION


def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(DeepCFError, match=r"needs 3\.35"), Database.open(Settings()):
        pass


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
@pytest.mark.parametrize("kind", ["read", "write"])
def test_many_ids_are_looked_up_by_index_in_a_table_with_no_statistics(database, kind):
    with database.write() as transaction:
        ensure_items(transaction, ids := list(map(str, range(3000))))
    scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relid = 'items'::regclass"
    with getattr(database, kind)() as transaction:
        before = transaction.connection.exec_driver_sql(scans).scalar_one()
        assert len(find_items(transaction, ids)) == len(ids)
        assert transaction.connection.exec_driver_sql(scans).scalar_one() == before
