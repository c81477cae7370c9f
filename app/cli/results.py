"""Commands that show what the placements earn, and the experiments."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import typer
lazy from pydantic import TypeAdapter

from app.cli.context import open_app
from app.cli.output import Json, result, table
lazy from app.ingest.output import csv_text, open_output
lazy from app.results import crediting, reports
lazy from app.results.analysis import Lift
lazy from app.results.experiments import ExperimentResult, describe
lazy from app.results.experiments import stop as stop_experiment
lazy from app.schemas.validation import validate
lazy from app.store.engine.database import Transaction
lazy from app.store.results.experiments import all_experiments, get_experiment

commands = typer.Typer()
experiments = typer.Typer(help="Show and stop experiments.", no_args_is_help=True)
commands.add_typer(experiments, name="experiments")


@commands.command()
def report(
    by: Literal["placements", "days", "positions", "items", "models"] = "placements",
    start: Annotated[str | None, typer.Option("--from", help="The first day, in UTC.")] = None,
    to: Annotated[str | None, typer.Option(help="The last day, which is included.")] = None,
    placement: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    limit: Annotated[int, typer.Option(help="The most rows.")] = 1_000,
    csv: Annotated[bool, typer.Option("--csv", help="Print it as CSV.")] = False,
    json: Json = False,
) -> None:
    """Lists, clicks, purchases and credited revenue."""
    given = {"from": start, "to": to, "placement": placement, "limit": limit}
    query = validate(TypeAdapter(reports.ReportQuery), given)
    with _up_to_date() as transaction:
        rows = reports.report_rows(transaction, by, query)
    if csv:
        with open_output(None) as output:
            output.write(csv_text(reports.columns_of(by), rows))
        return
    lines = [
        [
            row["name"] or "(no model)",
            *(f"{count:,}" for count in (row["lists"], row["clicks"], row["purchases"])),
            f"{row['revenue']:,.2f}",
            *(_shown(rate, ".2%") for rate in (row["click_rate"], row["purchase_rate"])),
            _shown(row["revenue_per_list"], ",.3f"),
        ]
        for row in rows
    ]
    header = [by[:-1].title(), "Lists", "Clicks", "Purchases", "Revenue"]
    text = table([*header, "Click rate", "Purchase rate", "Revenue a list"], lines)
    result(reports.as_document(by, rows), f"{text}\n\n{reports.NOTE}", as_json=json)


@experiments.command("list")
def list_(json: Json = False) -> None:
    """Each experiment with its verdict."""
    with _up_to_date() as transaction:
        found = [describe(transaction, one) for one in all_experiments(transaction)]
    rows = [[one["name"], one["status"], one["verdict"]] for one in found]
    text = table(["Name", "Status", "Verdict"], rows) if rows else "There is no experiment yet."
    result({"experiments": found}, text, as_json=json)


@experiments.command()
def show(name: str, json: Json = False) -> None:
    """An experiment's verdict, and each arm's figures."""
    with _up_to_date() as transaction:
        found = describe(transaction, get_experiment(transaction, name))
    result(found, _described(found), as_json=json)


@experiments.command()
def stop(
    name: str,
    adopt: Annotated[str | None, typer.Option(help="The arm whose settings to keep.")] = None,
    json: Json = False,
) -> None:
    """Stop an experiment."""
    with open_app() as (settings, database):
        stop_experiment(database, settings, name, adopt)
    show(name, json)


@contextmanager
def _up_to_date() -> Iterator[Transaction]:
    with open_app() as (settings, database):
        crediting.catch_up(database, settings.roles)
        crediting.sum_experiments(database)
        with database.read() as transaction:
            yield transaction


def _described(found: ExperimentResult) -> str:
    measures = [*list(found["arms"].values())[-1]["lift"]]
    rows = [
        [
            name,
            f"{arm['users']:,}",
            f"{arm['conversion']:.2%}",
            f"{arm['revenue_per_user']:,.2f}",
            *(_lift(arm["lift"][one]) if arm["lift"] else "" for one in measures),
        ]
        for name, arm in found["arms"].items()
    ]
    lifts = [f"Lift in {one.replace('_', ' ')}" for one in measures]
    header = ["Arm", "People", "Conversion", "Revenue a person", *lifts]
    return f"{found['name']} is {found['status']}. {found['verdict']}\n\n{table(header, rows)}"


def _lift(lift: Lift) -> str:
    estimate, low, high = (
        _shown(one, "+.1%") for one in (lift["estimate"], lift["low"], lift["high"])
    )
    return f"{estimate} ({low} to {high})"


def _shown(number: float | None, spec: str) -> str:
    return "?" if number is None else format(number, spec)
