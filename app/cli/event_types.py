"""Commands that show the event types, and say what each means."""

from typing import Annotated

import typer
from pydantic import TypeAdapter

from app.cli.context import open_app
from app.cli.output import Json, log, result, table
from app.schemas.usual_types import RoleName
lazy from app.schemas.records import RoleChange, TypeName
lazy from app.schemas.validation import validate, validate_options
lazy from app.store.event_types import list_types, set_role

commands = typer.Typer(help="List the event types, and set their roles.", no_args_is_help=True)


@commands.command("list")
def list_(json: Json = False) -> None:
    """Each type with its role and its number of events."""
    with open_app() as (settings, database), database.read() as transaction:
        types = list_types(transaction, settings.roles)
    rows = [
        [
            one.name or "(no type)",
            _described(one.role, one.scale),
            one.source or "",
            f"{one.events:,}",
        ]
        for one in types
    ]
    text = table(["Type", "Role", "From", "Events"], rows)
    result({"types": types}, text if rows else "There is no event yet.", as_json=json)


@commands.command("set")
def set_(
    name: Annotated[str, typer.Argument(help="The type; '' for the events that have none.")],
    role: RoleName,
    scale: Annotated[float | None, typer.Option(help="The top rating, for rated.")] = None,
    json: Json = False,
) -> None:
    """Store a type's role. It holds for past events too."""
    name = validate(TypeAdapter(TypeName), name, "type")
    change = validate_options(RoleChange, {"role": role, "scale": scale})
    with open_app() as (settings, database), database.write() as transaction:
        done = set_role(transaction, settings.roles, name, change.role, change.scale)
    if done.role != role:
        log(f"The role {role} is stored, but DEEPCF_ROLES overrides it here.")
    text = f"The type {name!r} counts as {_described(done.role, done.scale)}."
    if done.events:
        text += f" That holds for its {done.events:,} events; the next training learns from it."
    result(done, text, as_json=json)


def _described(role: str | None, scale: float | None) -> str:
    return f"{role} out of {scale:g}" if scale else role or "none (no effect)"
