"""Validates input from any interface. An error names its field, and never quotes the input."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from app.errors import InvalidInputError
from deepcf.errors import DeepCFError

MAX_ERRORS = 20


def validate[Value](adapter: TypeAdapter[Value], given: object, place: str = "body") -> Value:
    """`place` names the input as a whole: `body`, `query` or a path's parameter."""
    try:
        return adapter.validate_python(given)
    except ValidationError as error:
        found = error.errors(include_url=False, include_input=False)[:MAX_ERRORS]
        raise InvalidInputError([_describe(one, place) for one in found]) from None


def validate_json[Value](adapter: TypeAdapter[Value], body: bytes) -> Value:
    """An empty body is null."""
    try:
        given = json.loads(body or b"null")
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "it cannot be decoded"
        raise InvalidInputError([("body", f"is not JSON ({cause})")]) from None
    return validate(adapter, given)


def validate_options[Model: BaseModel](model: type[Model], arguments: Mapping[str, Any]) -> Model:
    """From those of a command's arguments that are the model's fields and were given."""
    given = {
        name: arguments[name] for name in model.model_fields if arguments.get(name) is not None
    }
    try:
        return validate(TypeAdapter(model), given)
    except InvalidInputError as error:
        field, message = error.errors[0]
        raise DeepCFError(f"--{field.partition('.')[0].replace('_', '-')}: {message}.") from None


def _describe(error: Mapping[str, Any], place: str) -> tuple[str, str]:
    field = ".".join(str(part)[:64] for part in error["loc"]) or place
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "too_long":
        message = f"has more than the limit of {error['ctx']['max_length']:,} entries"
    if error["type"] == "extra_forbidden":
        message = "is not a known query parameter" if place == "query" else "is not a known field"
    return field.encode(errors="replace").decode(), message
