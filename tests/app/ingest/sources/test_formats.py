"""The same events, as different tools save them."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from app.ingest.parsing.column_names import EVENT_COLUMNS
from app.ingest.parsing.columns import ColumnDetector
from app.ingest.sources.file import FileSource
from app.schemas.records import Interaction
from deepcf.errors import DeepCFError

HEADER = ["user_id", "item_id", "timestamp"]
EVENTS = [
    ("0042", "1.10", datetime(2023, 11, 28, 8, 5, tzinfo=UTC)),
    ("Zoë", 'tray, "oak"; 2|3', datetime(2023, 12, 1, 17, 40, tzinfo=UTC)),
    ("18014398509481985", "2e3", datetime(2024, 2, 3, 0, 0, tzinfo=UTC)),
]
EXPECTED = [
    Interaction(user, item, time=int(when.timestamp()) * 10**6) for user, item, when in EVENTS
]
RECORDS = [
    dict(zip(HEADER, (user, item, when.isoformat()), strict=True)) for user, item, when in EVENTS
]


@pytest.fixture
def database_url():
    return None


def delimited(header=HEADER, time=lambda when: f"{when:%Y-%m-%d %H:%M:%S}", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(
        [header, *([user, item, time(when)] for user, item, when in EVENTS)]
    )
    return text.getvalue()


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def as_parquet(**columns):
    file = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


SHEET = [
    ["Orders"],
    [],
    HEADER,
    *([user, item, when.replace(tzinfo=None)] for user, item, when in EVENTS),
]
TIMES = [
    "%d/%m/%Y %H:%M",
    "%m/%d/%y %I:%M %p",
    "%d.%m.%Y %H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%b %d, %Y %H:%M",
    "%d-%b-%Y %H:%M",
    "%Y-%m-%d %H:%M:%S.%f UTC",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%c",
    "%Y%m%d%H%M%S",
]
SAME = {
    "csv": delimited(),
    "tsv": delimited(delimiter="\t", lineterminator="\n"),
    "semicolons with a mark": "\ufeff" + delimited(delimiter=";"),
    "pipes, all quoted, old Mac line ends": delimited(
        delimiter="|", quoting=csv.QUOTE_ALL, lineterminator="\r"
    ),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(delimited().encode()),
    "title and blank rows": "sep=,\nOrders by customer\n,,\n" + delimited() + ",,\n\n",
    "a repeated header": delimited() + ",".join(HEADER),
    "shop headers": delimited(["Customer ID", "SKU", "Order Date"]),
    "warehouse headers": delimited(["ORDERS.USER_ID", "ORDERS.PRODUCT_ID", "ORDERS.CREATED_AT"]),
    "offsets": delimited(
        time=lambda when: when.astimezone(timezone(timedelta(hours=-7))).isoformat()
    ),
    "spelled offsets": delimited(
        time=lambda when: f"{when + timedelta(hours=2):%d %B %Y %H:%M} GMT+2"
    ),
    "seconds": delimited(time=lambda when: when.timestamp()),
    "milliseconds": delimited(time=lambda when: int(when.timestamp()) * 1000),
    "json lines": "\n".join(map(json.dumps, RECORDS)) + "\n\n",
    "json": json.dumps(RECORDS),
    "indented json under a key": json.dumps({"count": 3, "events": RECORDS}, indent=1).encode(
        "utf-16"
    ),
    "compact json under a key": json.dumps({"events": RECORDS}),
    "xlsx": workbook([["Notes"]], SHEET),
    "parquet": as_parquet(**dict(zip(HEADER, zip(*EVENTS, strict=True), strict=True))),
} | {form: delimited(time=lambda when, form=form: when.strftime(form)) for form in TIMES}


@pytest.mark.parametrize("kind", SAME)
def test_each_kind_of_file_gives_the_same_events_with_no_flags(importer, kind):
    assert importer.events(SAME[kind]) == (3, 3, 0, 0)
    assert importer.stored() == EXPECTED


@pytest.mark.parametrize("separator", ["\t", "::"])
def test_movielens_files_need_no_header(importer, separator):
    importer.events(separator.join(["5", "77", "4", "900000000"]) + "\n")
    assert importer.stored() == [Interaction("5", "77", "rating", 900_000_000 * 10**6, 4.0)]


def test_a_date_and_a_time_column_are_read_together(importer):
    importer.events("user,item,Date,Time\nu,i,28/11/2023,08:05\n")
    assert importer.stored()[0].time == EXPECTED[0].time


@pytest.mark.parametrize(
    ("content", "naming", "remedy"),
    [
        (delimited().encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        ("user,item,time\nu,i,05/06/2023\n", "--time-format", {"time_format": "%d/%m/%Y"}),
        ("user,item,time\nu,i,13/06/2023\nu,i,06/14/2023\n", "mixes", {"time_format": "day-first"}),
        ("user,item,time\nu,i,45258.5\n", "--time-format excel", {"time_format": "excel"}),
        (
            "visitor_id,customer_id,sku\na,b,c\n",
            "'visitor_id' and 'customer_id'.*--user-column",
            {"columns": {"user": "customer_id"}},
        ),
        ("user,item,shipped_on\nu,i,2023-01-01\n", "--time-column", {"columns": {"time": ""}}),
        ('user,item,qty\nu,i,"1,500"\n', "--decimal", {"decimal": "."}),
        ("a;1\nc;2\n", "--user-column", {"columns": {"user": "1", "item": "2"}}),
    ],
)
def test_doubt_is_a_message_that_names_the_remedy_and_nothing_is_stored(
    importer, content, naming, remedy
):
    with pytest.raises(DeepCFError, match=naming):
        importer.events("user,item\nfine,file\n", content)
    assert importer.stored() == []
    assert importer.events(content, **remedy)[1] > 0


@pytest.mark.parametrize(
    "content",
    [
        "",
        "\n\n",
        SAME["gzip"][:-9],
        SAME["xlsx"][:200],
        SAME["parquet"][:200],
        SAME["json"][:-9],
        workbook(SHEET, SHEET),
        b"\0\1\2\3\xff",
    ],
    ids=range(8),
)
def test_a_damaged_file_is_refused_whole(importer, content):
    with pytest.raises(DeepCFError, match="Cannot import"):
        importer.events(content)
    assert importer.stored() == []


@given(
    st.lists(
        st.lists(
            st.text('ab,;\t|"\n é', min_size=1, max_size=5).map("x{}".format),
            min_size=2,
            max_size=2,
        ),
        max_size=5,
    ),
    st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path, rows, delimiter):
    with (tmp_path / "file").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["user", "item"], *rows])
    with FileSource(tmp_path / "file").open(ColumnDetector(EVENT_COLUMNS, {}).score) as table:
        assert [row.cells for batch in table.batches(None) for row in batch] == rows


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4,5", "1.234,5", "1.500", "-2"], [4.5, 1234.5, 1500, -2]),
        (
            ["4.5", "1,500", "(3)", "$2.50", "\u22121", "", "1e3"],
            [4.5, 1500, -3, 2.5, -1, None, 1000],
        ),
    ],
)
def test_numbers_follow_their_columns_decimal_mark(importer, cells, values):
    importer.events(
        "user;item;value\n" + "".join(f"u;{at};{cell}\n" for at, cell in enumerate(cells))
    )
    assert [row.value for row in importer.stored()] == values


def test_only_a_spreadsheet_changes_an_id(importer):
    importer.events(
        'user,item\n17.0,1.0\n18.0,2\n19.0,"=""007"""\n',
        '{"user": "NULL", "item": "1.0"}',
        as_parquet(user=[20.0, None], item=["NA", "x"]),
        workbook([["user", "item"], [21, 1.5]]),
    )
    pairs = [
        ("17", "1.0"),
        ("18", "2"),
        ("19", "007"),
        ("NULL", "1.0"),
        ("20", "NA"),
        ("21", "1.5"),
    ]
    assert [row[:2] for row in importer.stored()] == pairs
