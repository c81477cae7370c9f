"""Which columns of a catalogue are read, and as what."""

from app.ingest.parsing.column_names import ATTRIBUTES, EVENT_COLUMNS, ITEM_COLUMNS
from app.ingest.parsing.columns import ColumnDetector, Layout, listed, no_column
from app.ingest.parsing.fields import Field, matching, named, plain
from app.ingest.parsing.options import ItemOptions
from app.ingest.parsing.profiles import profiles_of
from app.ingest.sources.table import Table

ATTRIBUTE = "attribute "  # before its name, as a role
# In an order export, these are about the order.
ORDERS_OWN = ("status", "available", "hidden", "stock")


def item_detector(options: ItemOptions) -> ColumnDetector:
    return ColumnDetector(ITEM_COLUMNS, options.columns, profiles_of("items"))


def item_layout(table: Table, options: ItemOptions) -> Layout:
    detector = item_detector(options)
    layout = detector.find(table)
    detector.require(layout, "item")
    columns = layout.columns
    if any(matching(EVENT_COLUMNS[role], _on_top(layout)) for role in ("order", "user")):
        layout.settled.update(ORDERS_OWN)
        for key in layout.each("status") if "status" not in options.columns else ():
            del columns[key]
    if "categories" not in columns and (levels := layout.each("subcategories")):
        if "categories" not in options.columns:
            columns["categories"] = columns[levels[0]]
        del columns[levels[0]]
    for name, fields in [_attribute(text, layout) for text in options.attributes]:
        columns["price" if name == "price" else ATTRIBUTE + name] = fields
        layout.settled.add(ATTRIBUTE + name)
    for name, text in layout.profile.attributes.items():
        if fields := listed(text, layout.fields):
            columns.setdefault(ATTRIBUTE + name, fields)
    taken = {one for fields in columns.values() for one in fields}
    free = [one for one in _on_top(layout) if one not in taken]
    for name, spec in ATTRIBUTES.items():
        if fields := matching(spec, free):
            columns.setdefault(ATTRIBUTE + name, fields[-1:])
    return layout


def _on_top(layout: Layout) -> list[Field]:
    return [one for one in layout.fields if not one.path]


def _attribute(text: str, layout: Layout) -> tuple[str, list[Field]]:
    """From a column's name, or from NAME=COLUMN."""
    name, _, column = text.partition("=")
    exact = [one for one in layout.fields if one.name == text]
    if column and name and not exact:
        text = column
    else:
        name = text
    if not (found := named(text, layout.fields)):
        raise no_column(repr(text), "--attribute", [plain(text)], layout)
    return name, found[:1]
