"""`deepcf recommend`."""

from pathlib import Path
from typing import Annotated
lazy import asyncio

import typer
from pydantic import TypeAdapter

from app.cli.context import open_app
from app.cli.import_options import reading_bar
from app.cli.output import Json, log, result, table
from deepcf import runtime
from deepcf.config import Seen
from deepcf.errors import DeepCFError
lazy from app.ingest.output import refuse_overwriting
lazy from app.schemas.fields import Id
lazy from app.schemas.placements import Context
lazy from app.schemas.recommendations import ItemList
lazy from app.schemas.validation import validate, validate_options
lazy from app.serving.export import Lists, lister, lists_for, lists_for_all, write_lists
lazy from app.serving.service import Service
lazy from app.store.placements import versions_of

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
    placement: Annotated[
        str | None, typer.Option(help="Give this placement's lists, as for a mailing.")
    ] = None,
    item_id: Annotated[
        str | None, typer.Option("--item", help="The item that the placement is about.")
    ] = None,
    k: Annotated[int | None, typer.Option("--k", "-k", help="Items for each user: 10.")] = None,
    seen: Annotated[Seen | None, typer.Option(rich_help_panel="Filters")] = None,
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
    if bool(users) == everyone or (everyone and output is None and json):
        raise DeepCFError("Give either user ids or --all --output FILE.")
    if item_id and not placement:
        raise DeepCFError("--item needs --placement.")
    given = {name: one for name, one in context.params.items() if one is not False and one != ()}
    asked = validate_options(Context, given)
    names = [validate(TypeAdapter(Id), name, "user id") for name in users or ()]
    runtime.tune_for_serving()

    async def run() -> list[tuple[str, ItemList]] | int:
        with open_app() as (settings, database), reading_bar() as progress:
            refuse_overwriting(output, settings)
            columns = asked.fields
            if placement is not None:
                with database.read() as transaction:
                    own = versions_of(transaction, placement)[0].parsed().filters.fields
                columns = [*dict.fromkeys(own + asked.fields), "list_id"]
            async with Service.running(
                database, settings, online=False, preloads=everyone
            ) as service:
                listed = lister(service, placement, asked)
                lists = _warning_once(
                    lists_for_all(service, listed, progress)
                    if everyone
                    else lists_for(listed, names)
                )
                if output or everyone:
                    return await write_lists(lists, output, columns)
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


async def _warning_once(lists: Lists) -> Lists:
    """Every list has the same warnings."""
    told = False
    async for name, item_list in lists:
        for warning in () if told else item_list.get("warnings", ()):
            log(warning)
        told = True
        yield name, item_list


def _rounded(score: float | None) -> str:
    return "" if score is None else f"{score:.4f}"
