"""Which columns of a table of events are read, and as what."""

from dataclasses import replace

from app.ingest import export
from app.ingest.parsing.column_names import EVENT_COLUMNS
from app.ingest.parsing.columns import ColumnDetector, Layout, holds_ratings
from app.ingest.parsing.fields import columns_of, named
from app.ingest.parsing.options import EventOptions
from app.ingest.parsing.overlooked import check_for_time
from app.ingest.parsing.profiles import Profile, profiles_of
from app.ingest.parsing.repeated_columns import with_lines_gathered
from app.ingest.sources.table import Table

# An export's records have columns of these names, which say nothing about its events.
NOT_IN_EXPORTS = dict.fromkeys(["title", "status", "cancelled", "anonymous"], "")


def event_detector(options: EventOptions) -> ColumnDetector:
    return ColumnDetector(EVENT_COLUMNS, options.columns, profiles_of("events"))


def event_layout(table: Table, options: EventOptions) -> tuple[Table, Layout]:
    """The table is another if the lines of its orders stand side by side."""
    if export.is_export(table):
        return table, _of_export(table, options)
    detector, item = event_detector(options), options.columns.get("item")
    if item and not item.isdecimal() and not named(item, columns_of(table.header)):
        table = with_lines_gathered(table)
    if "item" not in (layout := detector.find(table)).columns:
        gathered = with_lines_gathered(table)
        if "item" in (other := detector.find(gathered)).columns:
            table, layout = gathered, other
    columns = layout.columns
    anonymous = columns.pop("anonymous", [])
    if anonymous and ("user" not in options.columns or "anonymous" in options.columns):
        columns["user"] = [*columns.get("user", []), *anonymous]
    # A file may be said to have no users if it has orders, which are then all guests'.
    if options.columns.get("user") != "" or "order" not in columns:
        detector.require(layout, "user")
    if not (layout.profile.has_other_events and "order" in columns):  # such as whole refunds
        detector.require(layout, "item")
    _choose_ratings(layout, options)
    if options.type:
        layout.settled.add("type")
    if not ("time" in columns or "time" in options.columns or options.ordered):
        check_for_time(layout.unused)
    _add_ordering(table, layout)
    return table, layout


def _choose_ratings(layout: Layout, options: EventOptions) -> None:
    """Ratings are values. They are under `rating` too, which says what they are."""
    columns = layout.columns
    if "value" in options.columns:
        layout.settled.add("rating")
        if "rating" not in options.columns:
            columns.pop("rating", None)
    if "rating" in columns:
        columns["value"] = columns["rating"]
    elif "value" in columns and holds_ratings(columns["value"][0].name):
        if options.columns.get("rating") == "":
            del columns["value"]
        elif len(columns["value"]) == 1:
            columns["rating"] = columns["value"]


def _add_ordering(table: Table, layout: Layout) -> None:
    if "ordered" in table.header and not table.spreadsheet:
        layout.add("ordered", [layout.fields[table.header.index("ordered")]])


def _of_export(table: Table, options: EventOptions) -> Layout:
    layout = ColumnDetector(EVENT_COLUMNS, NOT_IN_EXPORTS | options.columns).find(
        replace(table, nested=())
    )
    layout.profile, layout.settled = Profile("a DeepCF export"), set(EVENT_COLUMNS)
    _add_ordering(table, layout)
    layout.add("record", layout.fields, several=True)
    return layout
