"""Options for reading a file of events, shared by `import` and `evaluate`, and their summary."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.cli.output import log
from deepcf.errors import DeepCFError
from training.engine.progress import Progress, progress_bar

if TYPE_CHECKING:
    from app.ingest.parsing.event_rows import EventOptions
    from app.ingest.summary import ProgressCallback, Summary

MAX_FEES = 30


def _reading(text: str, *names: str) -> Any:
    return typer.Option(
        *names, help=text, rich_help_panel="Reading files (found without these where clear)"
    )


Column = Annotated[str | None, _reading("The column's name or number; '' for none.")]
Type = Annotated[str | None, _reading("The type of every event, such as purchase.", "--type")]
TimeFormat = Annotated[
    str | None, _reading("day-first, month-first, unix, excel, or a strptime format.")
]
Decimal = Annotated[Literal[".", ","] | None, _reading("The decimal mark of numbers.")]
Encoding = Annotated[str | None, _reading("Needed unless the text is Unicode, as in cp1252.")]
Ordered = Annotated[
    bool, _reading("Rows without a time are in time order for each user.", "--ordered")
]


def named_columns(arguments: dict[str, Any]) -> dict[str, str]:
    return {
        name.removesuffix("_column").replace("_", "-"): value
        for name, value in arguments.items()
        if name.endswith("_column") and value is not None
    }


def event_options(arguments: dict[str, Any]) -> "EventOptions":
    from app.ingest.parsing.event_rows import EventOptions
    from app.schemas.fields import checked_id

    event_type = arguments["event_type"]
    try:
        event_type = None if event_type is None else checked_id(event_type)
    except ValueError as error:
        raise DeepCFError(f"--type {error}; give a name such as purchase.") from None
    others = (arguments[name] for name in ("time_format", "decimal", "encoding", "ordered"))
    return EventOptions(named_columns(arguments), event_type, *others)


@contextmanager
def reading_bar() -> Iterator["ProgressCallback"]:
    with progress_bar() as report:
        yield lambda stage, share: report(Progress(stage, share))


def describe(summary: "Summary") -> None:
    """Says what was chosen and what was rejected."""
    for file in summary.files:
        log(
            f"{file.file}: "
            + ", ".join(f"{role} = {name!r}" for role, name in file.columns.items())
        )
        for note in file.notes:
            log(f"  {note}")
    for name, role in summary.roles.items():
        line = f"  type {name!r} counts" if name else "  events with no type count"
        line += f" as {role}" if role else " as nothing, until it has a role"
        if top := summary.scales.get(name):
            line += f", out of {top:g}: up to {0.4 * top:g} is a dislike"
            line += f", and up to {0.6 * top:g} a weak positive"
        log(line)
    if summary.guest_rows:
        log(f"  {summary.guest_rows:,} rows have an order and no user, so they count as guests'")
    if summary.fees:
        named = ", ".join(
            f"{name} ({title})" for name, title in islice(summary.fees.items(), MAX_FEES)
        )
        more = f" and {len(summary.fees) - MAX_FEES:,} more" * (len(summary.fees) > MAX_FEES)
        log(f"  these look like fees, so they are never recommended: {named}{more}")
        log(
            '  to overrule that, give an item "recommendable": true in PATCH /items or import-items'
        )
    for reason, count in summary.reasons.items():
        log(f"  rejected {count:,}: {reason}")
    if summary.rejects_file:
        log(f"  each reject is in {summary.rejects_file}, with its line and reason")
