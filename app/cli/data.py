"""Commands that write data out, and delete old events."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter

from app.cli import event_types
from app.cli.context import open_app
from app.cli.output import Json, log, result
from deepcf.errors import DeepCFError
lazy from app.ingest.export import write_export
lazy from app.ingest.output import open_output, refuse_overwriting
lazy from app.results import retention
lazy from app.schemas.fields import Id, iso_time, moment_of, now
lazy from app.schemas.validation import validate
lazy from app.store.snapshot import read_snapshot

commands = typer.Typer()


@commands.command()
def export(
    output: Annotated[Path | None, typer.Option(help="By default, standard output.")] = None,
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="Only what is held on this person.")
    ] = None,
    json: Json = False,
) -> None:
    """Write everything stored as JSON Lines, which `import` reads back."""
    if json and output is None:
        raise DeepCFError("--json prints a summary in place of the export; give --output too.")
    user_id = None if user is None else validate(TypeAdapter(Id), user, "--user")
    with open_app() as (settings, database), database.read() as transaction:
        refuse_overwriting(output, settings)
        with open_output(output) as file:
            lines = write_export(transaction, file, user_id)
    log(f"Exported {lines:,} records.")
    result({"records": lines}, None, as_json=json)


@commands.command()
def prune(
    before: Annotated[
        str, typer.Option(metavar="DATE", help="A date such as 2025-01-31, or a time in ISO 8601.")
    ],
    json: Json = False,
) -> None:
    """Delete the events and recorded lists from before a date, for good. Their totals stay."""
    try:
        moment = moment_of(datetime.fromisoformat(before))
    except ValueError:
        raise DeepCFError("--before must be a date such as 2025-01-31.") from None
    if moment > now():
        raise DeepCFError("--before is in the future, so every event would go; give a past date.")
    with open_app() as (settings, database):
        removed = sum(retention.prune(database, settings, moment))
    text = f"Deleted {removed:,} events from before {iso_time(moment)}."
    result({"deleted": removed}, text, as_json=json)


@commands.command()
def snapshot(output: Path, json: Json = False) -> None:
    """Write what `python -m training` needs on another machine. It holds no user ids."""
    with open_app() as (settings, database), database.read() as transaction:
        refuse_overwriting(output, settings)
        taken = read_snapshot(transaction, settings.roles)
    taken.save(output)
    result(
        {"events": len(taken.events)},
        f"Wrote {len(taken.events):,} events to {output}.",
        as_json=json,
    )


commands.add_typer(event_types.commands, name="types")
