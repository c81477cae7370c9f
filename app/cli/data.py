"""Commands that move data in and out."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli import event_types, import_options
from app.cli.context import open_app
from app.cli.import_options import Column
from app.cli.output import Json, log, result
from deepcf.errors import DeepCFError

if TYPE_CHECKING:
    from app.ingest.summary import ImportContext

commands = typer.Typer()
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Count and check everything, and store nothing.")
]
Rejects = Annotated[
    Path | None, typer.Option(help="Where rejected rows go; by default under DEEPCF_HOME.")
]


@commands.command("import")
def import_(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx; gzip too.")
    ],
    user_column: Column = None,
    item_column: Column = None,
    time_column: Column = None,
    type_column: Column = None,
    value_column: Column = None,
    event_id_column: Column = None,
    order_column: Column = None,
    price_column: Column = None,
    event_type: import_options.Type = None,
    time_format: import_options.TimeFormat = None,
    decimal: import_options.Decimal = None,
    encoding: import_options.Encoding = None,
    ordered: import_options.Ordered = False,
    rejects: Rejects = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Store events from files. Running it again stores nothing twice."""
    from app.ingest.events import import_events

    options = import_options.event_options(context.params)
    with _importing(files, rejects, dry_run=dry_run, as_json=json) as target:
        import_events(files, options, target)


@commands.command("import-items")
def import_items(
    context: typer.Context,
    file: Path,
    item_column: Column = None,
    title_column: Column = None,
    description_column: Column = None,
    group_column: Column = None,
    categories_column: Column = None,
    available_column: Column = None,
    published_column: Column = None,
    expires_column: Column = None,
    attribute: Annotated[
        list[str] | None, typer.Option(help="A column to keep as an attribute.")
    ] = None,
    time_format: import_options.TimeFormat = None,
    decimal: import_options.Decimal = None,
    encoding: import_options.Encoding = None,
    rejects: Rejects = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Store the catalogue, changing only the fields that the file has."""
    from app.ingest import items
    from app.ingest.parsing.item_rows import ItemOptions

    options = ItemOptions(
        import_options.named_columns(context.params),
        attribute or (),
        decimal,
        encoding,
        time_format,
    )
    with _importing([file], rejects, dry_run=dry_run, as_json=json) as target:
        items.import_items(file, options, target)


@commands.command()
def export(
    output: Annotated[Path | None, typer.Option(help="By default, standard output.")] = None,
    json: Json = False,
) -> None:
    """Write everything stored as JSON Lines, which `import` reads back."""
    from app.ingest.export import write_export
    from app.ingest.output import open_output, refuse_overwriting

    if json and output is None:
        raise DeepCFError("--json prints a summary in place of the export; give --output too.")
    with open_app() as (settings, database), database.read() as transaction:
        refuse_overwriting(output, settings)
        with open_output(output) as file:
            lines = write_export(transaction, file)
    log(f"Exported {lines:,} records.")
    result({"records": lines}, None, as_json=json)


@commands.command()
def snapshot(output: Path, json: Json = False) -> None:
    """Write what `python -m training` needs on another machine. It holds no user ids."""
    from app.ingest.output import refuse_overwriting
    from app.store.snapshot import read_snapshot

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


@contextmanager
def _importing(
    files: list[Path], rejects: Path | None, *, dry_run: bool, as_json: bool
) -> Iterator["ImportContext"]:
    from app.ingest.output import refuse_overwriting
    from app.ingest.rejects import expire
    from app.ingest.summary import ImportContext, ImportReport, Summary
    from app.store.engine.dry_run import scratch_copy

    summary = Summary(dry_run=dry_run)
    with open_app() as (settings, database), import_options.reading_bar() as report:
        refuse_overwriting(rejects, settings, *files)
        expire(settings.rejects)
        own = settings.rejects / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.csv"
        with (
            scratch_copy(database) if dry_run else nullcontext(database) as target,
            ImportReport(summary, rejects or own, shared=rejects is None) as import_report,
        ):
            yield ImportContext(target, settings.roles, import_report, report)
        if summary.stored and not dry_run:
            database.analyse()
    import_options.describe(summary)
    counts = (
        f"Read {summary.read:,} rows: {summary.stored:,} {'would be ' * dry_run}stored, "
        f"{summary.duplicates:,} duplicates, {summary.rejected:,} rejected."
    )
    result(summary, counts, as_json=as_json)
    if summary.rejected == summary.read:
        cause = (
            f"every row was rejected, most because {next(iter(summary.reasons))}"
            if summary.read
            else "there are no rows"
        )
        raise DeepCFError(f"Nothing was imported: {cause}; check the file and its columns.")
