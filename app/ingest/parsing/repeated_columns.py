"""Reads an order whose lines stand side by side, as in `Item 1 SKU` and `Item 2 SKU`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from app.ingest.parsing.values import is_missing
from app.ingest.sources.table import Row, Table

NUMBERED = re.compile(r"(\D*(?:item|product|sku)[a-z]*)[\W_]*(\d{1,3})[\W_]*(\D*)", re.IGNORECASE)
# By the line's number and the field's name, the column. A line that is one cell has the name "".
type Lines = dict[int, dict[str, int]]


def with_lines_gathered(table: Table) -> Table:
    """Such columns become one, `Item`, whose cell is a list of lines with the field `SKU`."""
    groups, kept = defaultdict[str, Lines](lambda: defaultdict(dict)), []
    for at, name in enumerate(table.header):
        if match := NUMBERED.fullmatch(name):
            groups[match[1]][int(match[2])][match[3]] = at
        else:
            kept.append(at)
    if not groups:
        return table
    parts: list[int | Lines] = [*kept, *groups.values()]

    def batches(columns: Sequence[int] | None) -> Iterator[list[Row]]:
        chosen = parts if columns is None else [parts[at] for at in columns]
        for rows in table.batches(None):
            yield [
                row if row.fault else Row(row.line, [_cell(row.cells, part) for part in chosen])
                for row in rows
            ]

    nested = dict.fromkeys(
        (name, key)
        for name, lines in groups.items()
        for line in lines.values()
        for key in line
        if key
    )
    header = [*(table.header[at] for at in kept), *groups]
    within_kept = [path for path in table.nested if path[0] in header]
    return replace(table, header=header, batches=batches, nested=[*within_kept, *nested])


def _cell(cells: Sequence[Any], part: int | Lines) -> Any:
    if isinstance(part, int):
        return cells[part] if part < len(cells) else None
    lines = ({key: _cell(cells, at) for key, at in line.items()} for line in part.values())
    return [line.get("", line) for line in lines if not all(map(is_missing, line.values()))]
