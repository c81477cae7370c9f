"""Every error as an RFC 9457 problem document. None quotes the input, which may be anything."""

import json
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app.errors import (
    ConflictError,
    CredentialError,
    ForbiddenError,
    InvalidInputError,
    LimitError,
    NotFoundError,
    RateLimitError,
    UnavailableError,
)

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[Exception], int] = {
    CredentialError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    LimitError: 422,
    RateLimitError: 429,
    UnavailableError: 503,
    BrokenExecutor: 503,  # a process beside the worker was killed
}
HANDLED: tuple[type[Exception], ...] = (*STATUSES, HTTPException, InvalidInputError)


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
    async def respond(_: Request, error: Exception) -> Response:
        return problem_for(error)

    for kind in HANDLED:
        app.add_exception_handler(kind, respond)


def problem_for(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, InvalidInputError):
        errors = [FieldError(field=field, message=message) for field, message in error.errors]
        return problem(422, str(error), errors)
    status = next(STATUSES[kind] for kind in STATUSES if isinstance(error, kind))
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status in (429, 503):
        headers["Retry-After"] = str(error.seconds if isinstance(error, RateLimitError) else 1)
    return problem(status, str(error), headers=headers)
