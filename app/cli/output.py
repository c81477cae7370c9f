"""What commands print. Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from pydantic_core import to_json

from training.cli import escape_control

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]


def log(text: str) -> None:
    print(escape_control(text), file=sys.stderr)


def result(document: object, text: str | None, *, as_json: bool) -> None:
    if as_json:
        print(to_json(document, indent=2).decode())
    elif text:
        print(escape_control(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)
