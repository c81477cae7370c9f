"""Commands that show and change placements."""

from pathlib import Path
from typing import Annotated
lazy import tomllib

import typer
lazy import tomli_w

from app.cli.context import open_app
from app.cli.output import Json, log, result, table
from deepcf.errors import DeepCFError
lazy from app.ingest.output import open_output, refuse_overwriting
lazy from app.schemas.placements import Definition, definitions_from, presets
lazy from app.serving.placements.rules import warnings_of
lazy from app.serving.state.catalogue import Catalogue
lazy from app.store.items import item_pages
lazy from app.store.placements import in_force, remove, roll_back, save

commands = typer.Typer(help="The named rows of your pages, and their rules.", no_args_is_help=True)
MAX_FILE_BYTES = 16 * 2**20


@commands.command("list")
def list_(json: Json = False) -> None:
    """Each placement with its kind, length and version."""
    with open_app() as (_, database), database.read() as transaction:
        stored = [one.to_response() for one in in_force(transaction)]
    rows = [
        [one["name"], one["kind"], one["k"], one["version"], one["saved"][:19]] for one in stored
    ]
    text = table(["Name", "Kind", "Length", "Version", "Saved, UTC"], rows)
    none = "There is no placement yet; `deepcf placements add home` makes one."
    result({"placements": stored}, text if rows else none, as_json=json)


@commands.command()
def add(
    names: Annotated[list[str], typer.Argument(help="home, product, cart, category, email, news")],
    json: Json = False,
) -> None:
    """Add presets for the usual pages. A placement that exists already is left as it is."""
    if unknown := [name for name in names if name not in presets()]:
        raise DeepCFError(f"There is no preset {unknown[0]!r}; choose from {', '.join(presets())}.")
    _save({name: presets()[name] for name in names}, replace=False, as_json=json)


@commands.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="By default, print it.")] = None,
) -> None:
    """Write every placement as TOML, for `apply`."""
    with open_app() as (settings, database), database.read() as transaction:
        refuse_overwriting(file, settings)
        document = {one.name: one.definition for one in in_force(transaction)}
    with open_output(file) as output:
        output.write(tomli_w.dumps(document))


@commands.command()
def apply(
    file: Annotated[Path, typer.Argument(help="TOML, with a table for each placement.")],
    json: Json = False,
) -> None:
    """Save all of a file's placements, or none. Others are left as they are."""
    with file.open("rb") as opened:
        content = opened.read(MAX_FILE_BYTES + 1)
    try:
        if len(content) > MAX_FILE_BYTES:
            raise DeepCFError("it is larger than the limit of 16 MiB")
        definitions = definitions_from(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise DeepCFError(f"{file}: it is not UTF-8, as TOML must be; save it as that.") from None
    except (tomllib.TOMLDecodeError, RecursionError, DeepCFError) as error:
        raise DeepCFError(f"{file}: {error}.") from None
    if not definitions:
        raise DeepCFError(f"{file}: it has no placement; each needs a table, such as [home].")
    _save(definitions, replace=True, as_json=json)


@commands.command()
def rollback(
    name: str,
    version: Annotated[int | None, typer.Option(help="By default, the one before.")] = None,
    json: Json = False,
) -> None:
    """Save an earlier version of a placement again."""
    with open_app() as (_, database), database.write() as transaction:
        stored = roll_back(transaction, name, version)
    result(stored.to_response(), f"{name} is now at version {stored.version}.", as_json=json)


@commands.command()
def delete(name: str) -> None:
    """Delete a placement with all of its versions."""
    with open_app() as (_, database), database.write() as transaction:
        remove(transaction, name)
    log(f"Deleted {name}.")


def _save(definitions: dict[str, Definition], *, replace: bool, as_json: bool) -> None:
    with open_app() as (_, database):
        with database.write() as transaction:
            before = {one.name: one for one in in_force(transaction)}
            stored = [
                save(transaction, name, one) if replace or name not in before else before[name]
                for name, one in definitions.items()
            ]
        with database.read() as transaction:
            catalogue, state = Catalogue(), transaction.state
            catalogue.update(item_pages(transaction, None), state.next_item, state.first_model)
    shown, lines = [], []
    for one in stored:
        warnings = warnings_of(catalogue, one.parsed())
        shown.append({**one.to_response(), "warnings": warnings})
        verb = "is unchanged at" if one == before.get(one.name) else "is saved as"
        lines += [f"{one.name} {verb} version {one.version}.", *(f"  {text}" for text in warnings)]
    result({"placements": shown}, "\n".join(lines), as_json=as_json)
