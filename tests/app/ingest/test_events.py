import io

import pytest

from app.ingest import events
from app.ingest.export import write_export
from app.schemas.records import Interaction, ItemChange
from app.settings import Settings
from app.store import items, users
from app.store.engine.database import Database
from app.store.engine.dry_run import scratch_copy


def exported(database):
    with database.read() as transaction:
        write_export(transaction, text := io.StringIO())
    return text.getvalue()


def test_each_bad_row_is_written_out_with_its_line_and_the_rest_load(importer):
    lines = [
        "user,item,time,value",
        'u,"two\nlines",2024-01-01,1',
        "N/A,i,2024-01-01,1",
        "u,i,2024-02-30,1",
        "u,i,2024-01-01,many",
        'u,"unclosed,2024-01-01,1',
        "u,i,2999-01-01,1",
        "u,mug, blue,2024-01-01,1",
        "u,i",
        "1.23457E+15,i,2024-01-01,1",
        "u,i,2024-01-01 10:00 EST,1",
        "u,i,March 2024,1",
        "u,i,2024-01-01,1",
        "u,i,2024-01-01,1",
    ]
    assert importer.events("\n".join(lines)) == (13, 2, 1, 10)
    causes = [
        "user is missing",
        "time",
        "value",
        "CSV",
        "future",
        "5 cells",
        "too few",
        "rounded",
        "zone",
        "time",
    ]
    rejects = importer.rejects()
    assert list(rejects) == list(range(4, 14))
    assert all(cause in reason for cause, reason in zip(causes, rejects.values(), strict=True))


def test_a_bad_json_line_is_rejected_alone(importer):
    lines = [
        '{"user": 1, "item"',
        '{"user": 1, "item": 2}',
        "[1]",
        '{"user": {}, "item": 2}',
        '{"user": 1, "item": 3, "type": "view"}',
    ]
    assert importer.events("\n".join(lines)) == (5, 2, 0, 3)
    assert importer.stored() == [Interaction("1", "2"), Interaction("1", "3", "view")]


def test_equal_untimed_rows_stay_two_and_a_second_import_adds_only_their_order(importer):
    content = "user,item\nu,a\nu,b\nu,a\n"
    assert importer.events(content) == (3, 3, 0, 0)
    assert importer.events(content, ordered=True) == (3, 0, 3, 0)
    assert importer.stored() == [Interaction("u", item, ordered=True) for item in "aba"]


def test_an_order_number_is_no_event_id_and_a_reused_event_id_is_rejected(importer):
    assert importer.events("id,order_id,user,item\n1,1,u,a\n1,1,u,b\n") == (2, 2, 0, 0)
    assert importer.events("event_id,user,item\n1,v,a\n1,v,b\n1,v,a\n") == (3, 1, 1, 1)


def test_an_interrupted_import_can_be_run_again(importer, monkeypatch):
    content = "user,item\n" + "".join(f"u,{at % 4}\n" for at in range(25))
    store = events._store

    def store_then_stop(*arguments):
        store(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(events, "ROWS_PER_COMMIT", 10)
        patch.setattr(events, "_store", store_then_stop)
        with pytest.raises(KeyboardInterrupt):
            importer.events(content, ordered=True)
    assert importer.events(content, ordered=True) == (25, 15, 10, 0)
    assert [row.item_id for row in importer.stored()] == [str(at % 4) for at in range(25)]


def test_a_rehearsal_counts_like_the_real_thing_and_changes_nothing(importer, database):
    importer.events("user,item\nu,a\n")
    before = exported(database)
    with scratch_copy(database) as importer.database:
        assert importer.events("user,item\nu,a\nu,b\n", "user,item\nu,b\n") == (3, 1, 2, 0)
    assert exported(database) == before


def test_an_erasure_holds_when_an_old_file_is_imported_again(importer, database):
    content = "user,item,time\nsecret,a,2024-01-01\nsecret,b,\nkept,a,2024-01-01\n"
    importer.events(content)
    users.erase(database, "secret")
    assert importer.events(content) == (3, 0, 1, 2)
    assert "secret" not in (importer.folder / "rejects.csv").read_text()


def test_an_export_round_trips_everything(importer, database, tmp_path):
    timed = (
        "user,item,type,time,value,event_id\nNA x,1.0,view,2024-01-01T00:00:00.000001,0.1,e\n"
        "guest,a,,1950-01-01,-1,\ngone,a,,,,\n"
    )
    importer.events(timed, "user,item\nu,a\nu,a\n")
    importer.events("user,item\nv,b\nv,a\n", ordered=True)
    with database.write() as transaction:
        change = ItemChange(
            item_id="b",
            title="B",
            categories=["x|y"],
            available=False,
            attributes={"p": [1.5, "z"]},
        )
        items.change_items(transaction, [change, ItemChange(item_id="bare")], replace=True)
        items.delete_item(transaction, "a")
        users.merge(transaction, "member", "guest")
    users.erase(database, "gone")
    first = exported(database)
    count = first.count("\n")
    assert importer.events(first) == (count, 0, count, 0)
    with Database.open(Settings(home=tmp_path / "other")) as importer.database:
        assert importer.events(first) == (count, count, 0, 0)
        assert sorted(exported(importer.database).splitlines()) == sorted(first.splitlines())
        assert importer.events(timed) == (3, 0, 2, 1)


def test_an_old_export_does_not_bring_back_an_erased_link(importer, database):
    with database.write() as transaction:
        users.merge(transaction, "member", "guest")
    old = exported(database)
    users.erase(database, "member")
    assert importer.events(old) == (1, 0, 0, 1)
    assert "guest" not in exported(database)


def test_a_file_stored_in_partitions_gives_the_same_events_and_rejects(importer, monkeypatch):
    rows = [f"u{at * 7 % 50},i{at % 31},{1_700_000_000 + at % 400}" for at in range(900)]
    rows[5], rows[700], rows[800] = "u1,,1700000000", "u2,i2,soon", "u3,i3,1700000000,too,long"
    content = "\n".join(["user,item,time", *rows, *rows[:20]])
    counts, rejects, in_order = importer.events(content), importer.rejects(), importer.stored()
    importer.undo(1)
    monkeypatch.setattr("app.ingest.partitions.MIN_ROWS", 0)
    monkeypatch.setattr("app.ingest.partitions.ROWS_PER_PARTITION", 30)
    monkeypatch.setattr("app.ingest.events.ROWS_PER_COMMIT", 100)
    assert (importer.events(content), importer.rejects()) == (counts, rejects)
    assert counts == (920, 897, 19, 4)
    assert importer.stored() != in_order
    assert sorted(importer.stored()) == sorted(in_order)

    importer.undo(2)
    importer.events("\n".join(["user,item", *(f"u{at % 50},i{at}" for at in range(900))]))
    assert importer.fields("item_id") == [f"i{at}" for at in range(900)]
