"""Small files that would take much memory, and odd ones."""

import gzip
import io
import json
import sys

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from app.ingest.sources.json_file import _Nesting

MEASURED = (
    "import resource, subprocess, sys; status = subprocess.run(sys.argv[1:]).returncode; "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10); sys.exit(status)"
)


@pytest.fixture
def database_url():
    return None


def inflating(start, part, end=b""):
    """512 MiB of text."""
    return b"".join(
        [gzip.compress(start), gzip.compress(part * (2**20 // len(part))) * 512, gzip.compress(end)]
    )


def with_stray_cell(address):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["user", "item"], ["u", "i"]):
        book.active.append(row)
    book.active[address] = " "
    book.save(file)
    return file.getvalue()


HOSTILE = {
    "brackets": (lambda: b"[" * 30_000, "limit of 64 levels"),
    "deep record": (lambda: b'[{"user":' + b'{"a":' * 30_000, "limit of 64 levels"),
    "csv line": (lambda: inflating(b"user,item\nu,", b"x"), "line 2 is longer than the limit"),
    "csv record": (lambda: inflating(b"user,item\n", b'"\n",'), "starts on line 2 is longer"),
    "json line": (lambda: inflating(b'{"user": 1, "item": 2}\n"', b"x"), "line 2 is longer"),
    "json text": (lambda: inflating(b'["', b"x"), "a record is longer"),
    "json record": (lambda: inflating(b'[{"user": [', b"0,"), "a record is longer"),
    "columns": (lambda: b"user,item" + b"," * 500_000, "limit of 5,000 columns"),
    "stray cell": (lambda: with_stray_cell("Z1048576"), "stray cell"),
    "last cell": (lambda: with_stray_cell("XFD1048576"), "limit"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads memory in Linux's unit")
@pytest.mark.parametrize("kind", HOSTILE)
def test_a_file_past_a_limit_is_refused_in_little_memory(shell, kind):
    content, naming = HOSTILE[kind]
    (shell.folder / "file").write_bytes(content())
    done = shell.run("-c", MEASURED, "deepcf", "import", "file", program=sys.executable, status=1)
    assert naming in done.stderr
    assert int(done.stdout) < 400


def test_a_stray_cell_near_the_table_is_passed_over(importer):
    assert importer.events(with_stray_cell("Z20000")) == (1, 1, 0, 0)


def test_a_deep_json_line_is_rejected_alone(importer):
    deep = '{"user": 1, "item": 1, "extra": ' + "[" * 500 + "]" * 500 + "}"
    assert importer.events(f'{{"user": "{"[" * 99}", "item": 2}}\n{deep}') == (2, 1, 0, 1)
    assert "64 levels" in importer.rejects()[2]


def test_a_long_time_is_rejected_unparsed(importer):
    assert importer.events(f"user,item,time\nu,i,1 May 2024 10:00{' ' * 1000}Z\n") == (1, 0, 0, 1)


def test_parquet_columns_that_python_cannot_hold_matter_only_if_they_are_used(importer):
    days = pyarrow.array([19_000, 2**31 - 1], pyarrow.date32())
    spans = pyarrow.array([1, 2], pyarrow.duration("ns"))
    columns = {"user": ["u", "v"], "item": ["i", "i"], "span": spans, "until": days}
    parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    assert importer.events(file.getvalue()) == (2, 2, 0, 0)
    assert importer.events(file.getvalue(), columns={"time": "until"}) == (2, 1, 0, 1)
    assert importer.items(file.getvalue(), attributes=["span"]) == (2, 0, 0, 2)


def depth_of(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


texts = st.text('[]{}"\\a', max_size=4)
documents = st.recursive(
    texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8
)


@given(documents, st.integers(1, 9))
def test_nesting_is_followed_through_strings_and_across_parts(document, size):
    text, nesting = json.dumps(document).encode(), _Nesting()
    parts = (nesting.depths(text[at : at + size])[0] for at in range(0, len(text), size))
    assert max(depths.max(initial=0) for depths in parts) == depth_of(document)
