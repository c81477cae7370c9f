"""Options for reading a file of events, shared by `import` and `evaluate`, and their summary."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Annotated, Any, Literal

import typer

from app.cli.output import log
from deepcf.errors import DeepCFError
from training.engine.progress import Progress, progress_bar
lazy from app.ingest.parsing.options import EventOptions
lazy from app.ingest.summary import ProgressCallback, Summary
lazy from app.schemas.fields import checked_id

MAX_NAMED = 30


def _reading(text: str, *names: str) -> Any:
    return typer.Option(
        *names, help=text, rich_help_panel="Reading files (found without these where clear)"
    )


Column = Annotated[str | None, _reading("The column's name, path or number; '' for none.")]
Type = Annotated[str | None, _reading("The type of every event, such as purchase.", "--type")]
TimeFormat = Annotated[
    str | None, _reading("day-first, month-first, unix, excel, or a strptime format.")
]
Decimal = Annotated[Literal[".", ","] | None, _reading("The decimal mark of numbers.")]
Encoding = Annotated[str | None, _reading("Needed unless the text is Unicode, as in cp1252.")]
Header = Annotated[
    bool | None, _reading("Whether the first row has the columns' names.", "--header/--no-header")
]
KeepStatus = Annotated[list[str] | None, _reading("A status that counts.")]
DropStatus = Annotated[list[str] | None, _reading("A status that does not count.")]
GuestId = Annotated[list[str] | None, _reading("A user id that stands for no user, such as 0.")]
CategorySeparator = Annotated[str | None, _reading("What stands between categories; '' for none.")]
Ordered = Annotated[
    bool, _reading("Rows without a time are in time order for each user.", "--ordered")
]


def read_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """What events and items have in common, from a command's arguments."""
    columns = {
        name.removesuffix("_column").replace("_", "-"): value
        for name, value in arguments.items()
        if name.endswith("_column") and value is not None
    }
    formats = {name: arguments[name] for name in ("time_format", "decimal", "encoding", "header")}
    statuses = {name: arguments[name] or () for name in ("keep_status", "drop_status")}
    return {"columns": columns, **formats, **statuses}


def event_options(arguments: dict[str, Any]) -> EventOptions:
    event_type = arguments["event_type"]
    try:
        event_type = None if event_type is None else checked_id(event_type)
    except ValueError as error:
        raise DeepCFError(f"--type {error}; give a name such as purchase.") from None
    return EventOptions(
        **read_options(arguments),
        type=event_type,
        ordered=arguments["ordered"],
        guest_ids=arguments["guest_id"] or (),
    )


@contextmanager
def reading_bar() -> Iterator[ProgressCallback]:
    with progress_bar() as report:
        yield lambda stage, share: report(Progress(stage, share))


def describe(summary: Summary) -> None:
    """Says what was chosen and what was rejected."""
    for _, alike in groupby(summary.files, lambda file: file.model_dump(exclude={"file"})):
        file, *others = alike
        name = file.file + f" and {len(others):,} more like it" * bool(others)
        columns = ", ".join(f"{role} = {name!r}" for role, name in file.columns.items())
        log(f"{name}{f', read as {file.format}' * bool(file.format)}: {columns}")
        if file.unused_columns:
            log(f"  unused columns: {_some(list(map(repr, file.unused_columns)))}")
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
        named = _some([f"{name} ({title})" for name, title in summary.fees.items()])
        log(f"  these look like fees, so they are never recommended: {named}")
        log(
            '  to overrule that, give an item "recommendable": true in PATCH /items or import-items'
        )
    for reason, count in summary.skip_reasons.items():
        log(f"  skipped {count:,}: {reason}")
    if summary.undone:
        log(f"  {summary.undone:,} stored purchases are of such orders, so each gets a refund")
    if summary.made_unavailable:
        log(f"  {summary.made_unavailable:,} items are not in the feed, so they become unavailable")
    for reason, count in summary.reasons.items():
        log(f"  rejected {count:,}: {reason}")
    if summary.rejects_file:
        log(f"  each reject is in {summary.rejects_file}, with its line and reason")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
    return ", ".join(names[:MAX_NAMED]) + more
