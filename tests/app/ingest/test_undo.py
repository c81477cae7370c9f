import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import ConflictError, NotFoundError
from app.store.daily_counts import counts_by_type
from tests.support.installations import throwaway
from tests.support.lists import history, ids, ok, post, put, top
from tests.support.servers import api_server

EVENTS = "user,item,date\nann,mug,2025-01-01\nbob,pan,2025-01-02\n"


def test_a_wrong_import_leaves_no_trace_on_a_running_server(shell, settings):
    (shell.folder / "events.csv").write_text(EVENTS)
    with api_server(settings) as client:
        swapped = ("--user-column", "item", "--item-column", "user")
        wrong = shell.json("import", "events.csv", *swapped)["import_id"]
        shell.run("import", "events.csv")
        assert len(ids(top(client, "stranger"))) == 4
        assert shell.json("imports", "undo", wrong)["removed"] == 2
        assert sorted(ids(top(client, "stranger"))) == ["mug", "pan"]
        assert ok(client.get("/overview/totals"))["users"]["count"] == 2
        assert history(client, "mug") == []
        post(client, "cy", "ann")
        assert "ann" in ids(top(client, "stranger"))
    listed = shell.json("imports", "list")["imports"]
    assert [(one["id"], one["status"]) for one in listed] == [(2, "done"), (1, "undone")]


def test_an_event_that_also_came_another_way_stays(importer, api):
    post(api, "ann", "mug", timestamp="2025-01-01T00:00:00Z")
    importer.events(EVENTS + "cy,lid,2025-01-03\n")
    importer.events(EVENTS)
    undone = importer.undo(1)
    assert (undone.removed, undone.kept, undone.kept_for) == (1, 2, [2])
    importer.undo(2)
    assert importer.fields("item_id") == ["mug"]
    with pytest.raises(ConflictError, match="undone already"):
        importer.undo(2)
    with pytest.raises(NotFoundError):
        importer.undo(3)


def test_a_file_that_was_sent_twice_is_undone_once(importer):
    importer.events(EVENTS)
    importer.events(EVENTS)
    assert (importer.undo(1).repeats, importer.stored()) == ([2], [])


def test_undoing_a_refund_restores_the_purchase(importer):
    order = "order_id,user,item,status\n1,ann,mug,{}\n"
    importer.events(order.format("paid"))
    importer.events(order.format("cancelled"))
    assert importer.fields("type") == [None, "refund"]
    importer.undo(2)
    assert importer.fields("type") == [None]


@settings(max_examples=15)
@given(
    st.lists(st.frozensets(st.integers(0, 5), min_size=1), min_size=2, unique=True, max_size=4),
    st.data(),
)
def test_what_is_left_is_what_the_other_imports_hold(importer, files, data):
    with throwaway("sqlite", events=False) as fresh:
        importer = type(importer)(fresh.database, importer.folder)
        for file in files:
            importer.events("user,item\n" + "".join(f"u{one % 2},{one}\n" for one in file))
        standing = dict(enumerate(files, 1))
        for number in data.draw(st.permutations(list(standing))):
            importer.undo(number)
            del standing[number]
            left = sorted(map(int, importer.fields("item_id")))
            assert left == sorted(frozenset().union(*standing.values()))
            with fresh.database.read() as transaction:
                assert sum(counts_by_type(transaction).values()) == len(left)


def test_a_catalogue_is_restored_except_for_what_has_been_edited_since(importer, api):
    importer.items("sku,title,price\nmug,Mug,4\npan,Pan,9\n")
    importer.items("sku,title,price\nmug,4,1\nwrong,9,1\n", sync=True)
    put(api, {"item_id": "mug", "title": "Blue mug"})
    with pytest.raises(ConflictError, match="starting with 2"):
        importer.undo(1)
    importer.undo(2)
    assert sorted(ids(top(api, "stranger"))) == ["mug", "pan"]
    assert importer.catalogue()["mug"][2:5:2] == ("Blue mug", {"price": 4})
