"""A format that has no profile is read rightly, or refused with an option that works."""

import io
import json
import re
import shlex

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.ingest.parsing.values import PriceParser


@pytest.fixture
def database_url():
    return None


def offered(message):
    """The column options that a refusal offers, in its order."""
    found = re.findall(r"--([\w-]+)-column ('[^']*'|[\w,]+\w)", message)
    return [{role: shlex.split(name)[0]} for role, name in found]


@pytest.mark.parametrize(
    ("column", "cells", "used"),
    [
        ("review_score", "5 1", [("a", "rating", 5), ("b", "rating", 1)]),
        ("what_action", "view purchase", [("a", "view", None), ("b", "purchase", None)]),
        ("fulfilment_state", "shipped cancelled", [("a", None, None)]),
        ("was_returned", "no yes", [("a", None, None)]),
        ("clicked", "1 0", [("a", None, None)]),
    ],
)
def test_a_column_that_may_change_an_events_meaning_stops_the_import(importer, column, cells, used):
    content = "user,item,{}\nann,a,{}\nann,b,{}\n".format(column, *cells.split())
    use, leave_out = offered(importer.refusal("events", content))
    importer.events(content, columns=use)
    assert importer.fields("item_id", "type", "value") == used
    importer.undo(1)
    assert importer.events(content, columns=leave_out) == (2, 2, 0, 0)
    assert importer.summary.unused_columns == [column]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("qty_on_hand", "3 0"),
        ("hide_in_shop", "0 1"),
        ("show_online", "Y N"),
        ("web_state", "live draft"),
    ],
)
def test_a_column_that_may_take_an_item_off_sale_stops_the_import(importer, column, cells):
    content = "sku,{}\na,{}\nb,{}\n".format(column, *cells.split())
    use, leave_out = offered(importer.refusal("items", content))
    importer.items(content, columns=leave_out)
    assert importer.on_sale() == ["a", "b"]
    importer.items(content, columns=use)
    assert importer.on_sale() == ["a"]


def test_a_refusal_shows_the_real_columns_and_the_likeliest_one(importer):
    message = importer.refusal("events", "Kundennr;sku;Menge\nK1;a;1\nK2;b;2\n")
    assert "['Kundennr', 'sku', 'Menge']" in message
    assert offered(message) == [{"user": "Kundennr"}]


def test_a_header_that_is_not_recognised_is_never_data(importer):
    by_number = {"user": "1", "item": "2"}
    assert importer.events("wer,was\n17,402\n18,403\n", columns=by_number) == (2, 2, 0, 0)
    assert importer.events("19,404\n20,405\n", columns=by_number) == (2, 2, 0, 0)
    words = "wer,was\nann,mug\n"
    assert "--header or --no-header" in importer.refusal("events", words, columns=by_number)
    assert importer.events(words, columns=by_number, header=True) == (1, 1, 0, 0)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("<!DOCTYPE html><html><table>", "a web page"),
        ("<orders><order>1</order></orders>", "starts with <orders>"),
        ("<rss><channel><item><id>1</id></item><item>", "not valid XML"),
        ("%PDF-1.7\n1 0 obj", "a PDF document"),
        ("-- MySQL dump 10.13\nCREATE TABLE a", "a SQL dump"),
        (b"SQLite format 3\0" + bytes(50), "--from sqlite:///"),
        (bytes(range(1, 32)) * 9, "a binary format"),
    ],
)
def test_a_format_that_is_not_read_is_refused_as_that(importer, content, name):
    assert name in importer.refusal("items", content, columns={"item": "1"})


def test_nested_lines_are_read_alike_from_json_parquet_and_a_cell_of_json(importer):
    bought = [{"ref": "a", "qty": 2}, {"ref": "b", "qty": 1}]
    order = {"customer": {"id": 7}, "lines": bought, "ts": 1741694400}
    pq.write_table(pa.Table.from_pylist([order]), parquet := io.BytesIO())
    cell = json.dumps(bought).replace('"', '""')
    columns = {"item": "lines.ref", "value": "lines.qty"}
    assert importer.events(json.dumps(order), columns=columns) == (2, 2, 0, 0)
    assert importer.fields("user_id", "item_id", "value") == [("7", "a", 2), ("7", "b", 1)]
    for content in (parquet.getvalue(), f'user,ts,lines\n7,1741694400,"{cell}"\n'):
        assert importer.events(content, columns=columns) == (2, 0, 2, 0)


def test_an_unknown_status_and_an_id_that_may_be_all_guests_must_be_explained(importer):
    content = "order_id,user,item,status\n1,ann,a,bezahlt\n2,ann,b,storniert\n3,ann,c,refunded\n"
    assert "--keep-status bezahlt" in importer.refusal("events", content)
    importer.events(content, keep_status=["bezahlt"])
    content = "order_id,user,item\n4,0,d\n5,0,d\n6,0,d\n"
    assert "--guest-id 0" in importer.refusal("events", content)
    importer.events(content, guest_ids=["0"])
    assert importer.fields("user_id", "item_id") == [("ann", "a"), *[(None, "d")] * 3]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Tea;Gifts", "Gifts"], ["Tea", "Gifts"]),
        (["Pots, pans", "Gifts"], ["Pots, pans"]),
        (["['Tea', 'Gifts']"], ["Tea", "Gifts"]),
        (["[['Kitchen', 'Tea']]"], ["Kitchen > Tea"]),
    ],
)
def test_categories_may_be_a_list_or_a_path(importer, cells, expected):
    importer.items("sku\tcategory\n" + "".join(f"{at}\t{one}\n" for at, one in enumerate(cells)))
    assert importer.catalogue()["0"].categories == expected


def test_a_column_becomes_an_attribute_unless_it_varies_within_an_item(importer):
    content = "sku,category,sub_category,Preis,Region\na,Home,Tea,2,East\na,Home,Tea,2,West\n"
    importer.items(content, attributes=["price=Preis"])
    assert importer.catalogue()["a"][3:5] == (["Home > Tea"], {"price": 2})
    assert importer.summary.unused_columns == ["Region"]


WIDE = str.maketrans("0123456789", "".join(map(chr, range(0xFF10, 0xFF1A))))


@given(
    cents=st.integers(0, 10**9),
    form=st.sampled_from(["{}", "{} USD", "USD {}", "${}", "{}\xa0€", "R$ {}", "{} zł"]),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    wide=st.booleans(),
)
def test_a_price_is_the_same_however_it_is_written(cents, form, marks, wide):
    amount = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    cell, parser = form.format(amount.translate(WIDE) if wide else amount), PriceParser(None)
    parser.observe(cell)
    parser.infer_format()
    assert parser.read(cell) == cents / 100


def test_prices_in_two_currencies_are_refused(importer):
    assert "EUR and USD" in importer.refusal("items", "sku,price\na,1.00 EUR\nb,1.00 USD\n")
