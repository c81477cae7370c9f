"""The annotations that routes share."""

from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Path, Request
from pydantic import AfterValidator, GetPydanticSchema

from app.api.caller import Caller
from app.schemas.fields import checked_id
from app.serving.service import Service


def decoded_id(segment: str) -> str:
    try:
        return checked_id(unquote_to_bytes(segment.encode("latin-1")).decode())
    except UnicodeDecodeError:
        raise ValueError("is not percent-encoded UTF-8") from None


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _caller(request: Request) -> Caller:
    return Caller(request.scope)


def unparsed(schema: object) -> GetPydanticSchema:
    """For a `bytes` body that the service validates as this, in another process if it is large."""
    return GetPydanticSchema(lambda _, handler: handler(schema))


PathId = Annotated[
    str, Path(description="Percent-encoded: a slash is %2F."), AfterValidator(decoded_id)
]
ServiceDep = Annotated[Service, Depends(_service)]
CallerDep = Annotated[Caller, Depends(_caller)]
