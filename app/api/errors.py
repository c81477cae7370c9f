"""Every error as an RFC 9457 problem document. None quotes the input, which may be anything."""

import json
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app.errors import ConflictError, LimitError, NotFoundError, UnavailableError

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[Exception], int] = {
    NotFoundError: 404,
    ConflictError: 409,
    LimitError: 422,
    UnavailableError: 503,
    BrokenExecutor: 503,  # a process beside the worker was killed
}
MAX_ERRORS = 20


class FieldError(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] | None = None


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "A problem document that names the cause.", "model": Problem}
}


def problem(
    status: int,
    detail: str,
    errors: list[FieldError] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors)
    return Response(json.dumps(document.model_dump(exclude_none=True)), status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    for kind in (*STATUSES, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _respond)


async def _respond(_: Request, error: Exception) -> Response:
    return response_to(error)


def response_to(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, RequestValidationError):
        errors = [_field_error(found) for found in error.errors()[:MAX_ERRORS]]
        return problem(422, f"{errors[0].field}: {errors[0].message}", errors)
    status = next(STATUSES[kind] for kind in STATUSES if isinstance(error, kind))
    return problem(status, str(error), headers={"Retry-After": "1"} if status == 503 else None)


def _field_error(error: Mapping[str, Any]) -> FieldError:
    place, *path = error["loc"]
    if error["type"] == "json_invalid":
        return FieldError(field="body", message=f"is not JSON ({error['ctx']['error']})")
    field = ".".join(str(part)[:64] for part in path) or place
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "too_long":
        message = f"has more than the limit of {error['ctx']['max_length']:,} entries"
    if error["type"] == "extra_forbidden":
        message = "is not a known query parameter" if place == "query" else "is not a known field"
    return FieldError(field=field.encode(errors="replace").decode(), message=message)
