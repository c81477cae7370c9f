"""What routes take from a request besides its body."""

from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator

from app.schemas.fields import checked_id
from app.schemas.records import StrictModel
from app.serving.service import Service


def decoded_id(segment: str) -> str:
    try:
        return checked_id(unquote_to_bytes(segment.encode("latin-1")).decode())
    except UnicodeDecodeError:
        raise ValueError("is not percent-encoded UTF-8") from None


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


class _NoParameters(StrictModel):
    pass


async def _refuse_parameters(_: Annotated[_NoParameters, Query()]) -> None:
    """A mistyped or misplaced filter must not pass in silence."""


PathId = Annotated[
    str, Path(description="Percent-encoded: a slash is %2F."), AfterValidator(decoded_id)
]
ServiceDep = Annotated[Service, Depends(_service)]
NO_QUERY = [Depends(_refuse_parameters)]
