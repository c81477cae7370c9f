"""`deepcf recommend`."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter

from app.cli.context import open_app
from app.cli.import_options import reading_bar
from app.cli.output import Json, log, result, table
from deepcf import runtime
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
    require_category: Rules = None,
    exclude_category: Rules = None,
    exclude: Rules = None,
    attribute: Rules = None,
    exclude_attribute: Rules = None,
    min: Rules = None,
    max: Rules = None,
    boost: Rules = None,
    cap: Rules = None,
    fields: Annotated[
        list[str] | None, typer.Option(help="An attribute to write with each item; repeatable.")
    ] = None,
    diversity: Annotated[
        float | None, typer.Option(help="From 0 to 1: how strongly near-copies are kept apart.")
    ] = None,
    variants: Annotated[
        bool, typer.Option("--variants", help="Allow several items of one group.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Give each item's reason.")] = False,
    json: Json = False,
) -> None:
    """The lists that the API would give, for some users or for all."""
    import asyncio

    from app.ingest.output import refuse_overwriting
    from app.schemas.fields import Id
    from app.schemas.recommendations import Filters, ItemList
    from app.schemas.validation import validate, validate_options
    from app.serving.export import lists_for, lists_for_all, write_lists
    from app.serving.service import Service

    if bool(users) == everyone or (everyone and output is None and json):
        raise DeepCFError("Give either user ids or --all --output FILE.")
    filters = validate_options(Filters, context.params)
    names = [validate(TypeAdapter(Id), name, "user id") for name in users or ()]
    runtime.tune_for_serving()

    async def run() -> list[tuple[str, ItemList]] | int:
        with open_app() as (settings, database), reading_bar() as progress:
            refuse_overwriting(output, settings)
            async with Service.running(database, settings, online=False) as service:
                lists = (
                    lists_for_all(service, filters, progress)
                    if everyone
                    else lists_for(service, names, filters)
                )
                if output or everyone:
                    return await write_lists(lists, output)
                return [one async for one in lists]

    if isinstance(results := asyncio.run(run()), int):
        log(f"Wrote the lists of {results:,} users.")
        result({"users": results}, None, as_json=json)
        return
    rows = (
        [name, one["source"], entry["item_id"], _rounded(entry["score"]), entry.get("title", "")]
        for name, one in results
        for entry in one["items"]
    )
    text = table(["User", "Source", "Item", "Score", "Title"], rows)
    result({"results": [{"user_id": name, **one} for name, one in results]}, text, as_json=json)


def _rounded(score: float | None) -> str:
    return "" if score is None else f"{score:.4f}"
