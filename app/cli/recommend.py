"""`deepcf recommend`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.import_options import reading_bar
from app.cli.output import Json, log, open_app, result, table
from deepcf.config import Seen
from deepcf.errors import DeepCFError

commands = typer.Typer()
Rules = Annotated[
    list[str] | None,
    typer.Option(help="As in the HTTP API; repeatable.", rich_help_panel="Filters"),
]


@commands.command()
def recommend(
    context: typer.Context,
    users: Annotated[list[str] | None, typer.Argument(help="User ids.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every user.")] = False,
    output: Annotated[
        Path | None, typer.Option(help="JSON Lines, or CSV if it ends in .csv.")
    ] = None,
    k: Annotated[int, typer.Option("--k", "-k", help="Items for each user.")] = 10,
    seen: Annotated[Seen, typer.Option(rich_help_panel="Filters")] = "exclude",
    category: Rules = None,
    exclude: Rules = None,
    attribute: Rules = None,
    min: Rules = None,
    max: Rules = None,
    boost: Rules = None,
    cap: Rules = None,
    explain: Annotated[bool, typer.Option("--explain", help="Give each item's reason.")] = False,
    json: Json = False,
) -> None:
    """The lists that the API would give, for some users or for all."""
    from app.ingest.output import refuse_overwriting
    from app.serving.export import checked_request, lists_for, write_lists
    from app.serving.process import tune_for_serving

    if bool(users) == everyone or (everyone and output is None and json):
        raise DeepCFError("Give either user ids or --all --output FILE.")
    filters = checked_request(context.params, users or [])
    tune_for_serving()
    with open_app() as (settings, database), reading_bar() as report:
        refuse_overwriting(output, settings)
        lists = lists_for(database, settings, users or None, filters, report)
        if output or everyone:
            count = write_lists(lists, output)
            log(f"Wrote the lists of {count:,} users.")
            result({"users": count}, None, as_json=json)
            return
        results = list(lists)
    rows = (
        [name, one["source"], entry["item_id"], _rounded(entry["score"]), entry.get("title", "")]
        for name, one in results
        for entry in one["items"]
    )
    text = table(["User", "Source", "Item", "Score", "Title"], rows)
    result({"results": [{"user_id": name, **one} for name, one in results]}, text, as_json=json)


def _rounded(score: float | None) -> str:
    return "" if score is None else f"{score:.4f}"
