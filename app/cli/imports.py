"""Commands that import events and items, list the imports, and undo one."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from app.cli import import_options
from app.cli.context import open_app
from app.cli.import_options import Column
from app.cli.output import Json, log, result, table
from deepcf.errors import DeepCFError
lazy from app.ingest import items
lazy from app.ingest.events import import_events
lazy from app.ingest.output import refuse_overwriting
lazy from app.ingest.parsing.options import ItemOptions
lazy from app.ingest.rejects import expire
lazy from app.ingest.sources.inputs import Input, files_of
lazy from app.ingest.summary import ImportContext, ImportReport, Summary
lazy from app.ingest.undo import undo_import
lazy from app.store.engine.dry_run import scratch_copy
lazy from app.store.external import Query
lazy from app.store.imports import list_imports

commands = typer.Typer()
past = typer.Typer(help="List the imports, and undo one.", no_args_is_help=True)
commands.add_typer(past, name="imports")
Files = Annotated[
    list[Path] | None,
    typer.Argument(
        help="Files or folders, or - for standard input: CSV, TSV, JSON, JSON Lines, Parquet, "
        "xlsx, RSS or Atom; gzip too."
    ),
]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="URL", help="A PostgreSQL, MySQL or SQLite database to read."),
]
Sql = Annotated[str | None, typer.Option(metavar="SQL", help="The query to run on that database.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Count and check everything, and store nothing.")
]
Rejects = Annotated[
    Path | None, typer.Option(help="Where rejected rows go; by default under DEEPCF_HOME.")
]


@commands.command("import")
def import_(
    context: typer.Context,
    files: Files = None,
    url: From = None,
    query: Sql = None,
    user_column: Column = None,
    item_column: Column = None,
    time_column: Column = None,
    type_column: Column = None,
    value_column: Column = None,
    event_id_column: Column = None,
    order_column: Column = None,
    price_column: Column = None,
    list_id_column: Column = None,
    rating_column: Column = None,
    status_column: Column = None,
    cancelled_column: Column = None,
    keep_status: import_options.KeepStatus = None,
    drop_status: import_options.DropStatus = None,
    guest_id: import_options.GuestId = None,
    header: import_options.Header = None,
    event_type: import_options.Type = None,
    time_format: import_options.TimeFormat = None,
    decimal: import_options.Decimal = None,
    encoding: import_options.Encoding = None,
    ordered: import_options.Ordered = False,
    rejects: Rejects = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Store events from files or a database. Running it again stores nothing twice."""
    inputs, options = _inputs(files, url, query), import_options.event_options(context.params)
    with _importing(inputs, rejects, dry_run=dry_run, as_json=json) as target:
        import_events(inputs, options, target)


@commands.command("import-items")
def import_items(
    context: typer.Context,
    files: Files = None,
    url: From = None,
    query: Sql = None,
    sync: Annotated[
        bool, typer.Option("--sync", help="Make unavailable whatever the files lack.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Sync even if that takes away most of the catalogue.")
    ] = False,
    item_column: Column = None,
    title_column: Column = None,
    description_column: Column = None,
    group_column: Column = None,
    parent_column: Column = None,
    categories_column: Column = None,
    subcategories_column: Column = None,
    price_column: Column = None,
    sale_price_column: Column = None,
    available_column: Column = None,
    hidden_column: Column = None,
    stock_column: Column = None,
    status_column: Column = None,
    published_column: Column = None,
    expires_column: Column = None,
    attribute: Annotated[
        list[str] | None, typer.Option(help="A column to keep as an attribute, or NAME=COLUMN.")
    ] = None,
    category_separator: import_options.CategorySeparator = None,
    keep_status: import_options.KeepStatus = None,
    drop_status: import_options.DropStatus = None,
    header: import_options.Header = None,
    time_format: import_options.TimeFormat = None,
    decimal: import_options.Decimal = None,
    encoding: import_options.Encoding = None,
    rejects: Rejects = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Store the catalogue, changing only the fields that the files have."""
    inputs = _inputs(files, url, query)
    options = ItemOptions(
        **import_options.read_options(context.params),
        attributes=attribute or (),
        category_separator=category_separator,
        sync=sync,
        force=force,
    )
    with _importing(inputs, rejects, dry_run=dry_run, as_json=json) as target:
        items.import_items(inputs, options, target)


@past.command("list")
def list_(json: Json = False) -> None:
    """The imports that can be undone, newest first."""
    with open_app() as (_, database), database.read() as transaction:
        found = list_imports(transaction)
    rows = [
        [
            one.id,
            one.started[:19].replace("T", " "),
            one.kind,
            f"{one.stored:,}",
            one.status,
            one.source,
        ]
        for one in found
    ]
    text = table(["Id", "Started (UTC)", "Of", "Stored", "Status", "From"], rows)
    result({"imports": found}, text if rows else "There is no import yet.", as_json=json)


@past.command()
def undo(import_id: Annotated[int, typer.Argument(metavar="ID")], json: Json = False) -> None:
    """Delete an import's events, or take back its changes to the catalogue."""
    with open_app() as (_, database), import_options.reading_bar() as report:
        undone = undo_import(database, import_id, report)
    if undone.repeats:
        log(f"These imports had the same events, and are undone too: {undone.repeats}.")
    if undone.kept:
        where = f"in the imports {undone.kept_for}" if undone.kept_for else "another way"
        log(f"{undone.kept:,} of its events stay, as they also came {where}.")
    text = f"Restored {undone.removed:,} items."
    if undone.kind == "events":
        text = f"Deleted {undone.removed:,} events."
        text += " If a model has learned from them, run `deepcf train`." * bool(undone.removed)
    result(undone, text, as_json=json)


def _inputs(files: list[Path] | None, url: str | None, sql: str | None) -> list[Input]:
    if files and url is None and sql is None:
        return [*files]
    if url and sql and not files:
        return [Query(url, sql)]
    raise typer.BadParameter("give files, or else both --from and --query.")


@contextmanager
def _importing(
    inputs: list[Input], rejects: Path | None, *, dry_run: bool, as_json: bool
) -> Iterator[ImportContext]:
    summary = Summary(dry_run=dry_run)
    with open_app() as (settings, database), import_options.reading_bar() as report:
        refuse_overwriting(rejects, settings, *files_of(inputs))
        expire(settings.rejects)
        own = settings.rejects / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.csv"
        with (
            scratch_copy(database) if dry_run else nullcontext(database) as target,
            ImportReport(summary, rejects or own, shared=rejects is None) as import_report,
        ):
            yield ImportContext(
                target, settings.roles, import_report, report, settings.oldest_kept()
            )
        if dry_run:
            summary.import_id = None
        elif summary.stored:
            database.analyse()
    import_options.describe(summary)
    _conclude(summary, as_json=as_json)


def _conclude(summary: Summary, *, as_json: bool) -> None:
    skipped = f"{summary.skipped:,} skipped, " * bool(summary.skipped)
    counts = (
        f"Read {summary.read:,} rows: {summary.stored:,} {'would be ' * summary.dry_run}stored, "
        f"{summary.duplicates:,} duplicates, {skipped}{summary.rejected:,} rejected."
    )
    if summary.import_id and (summary.stored or summary.undone or summary.made_unavailable):
        log(f"  to take this back, run `deepcf imports undo {summary.import_id}`")
    result(summary, counts, as_json=as_json)
    if summary.rejected and not (summary.stored or summary.duplicates or summary.undone):
        cause = f"every row was rejected{' or skipped' * bool(summary.skipped)}"
        cause += f", most because {next(iter(summary.reasons))}"
        raise DeepCFError(f"Nothing was imported: {cause}; check the file and its columns.")
