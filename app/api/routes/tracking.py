"""Routes that take Segment's HTTP tracking protocol, as RudderStack sends it too."""

import base64
import zlib
from contextlib import suppress
from typing import Annotated

from fastapi import Body, Request
from pydantic import BaseModel, ValidationError

from app import limits
from app.api.access import Access, is_key
from app.api.bodies import too_large
from app.api.dependencies import ServiceDep, unparsed
from app.api.routing import RouteTable
from app.errors import CredentialError, InvalidInputError
from app.ingest.tracking import Batch, Call, Calls, Tracked
from app.settings import Settings

routes = RouteTable("tracking")
GZIP = 16 + zlib.MAX_WBITS
NO_KEY = "Set DEEPCF_WRITE_KEY, and send it as the user of basic authentication or as `writeKey`."
EXAMPLE = {"userId": "42", "event": "Product Viewed", "properties": {"product_id": "mug"}}


class _Keyed(BaseModel):
    writeKey: str  # noqa: N815


@routes.add("POST", "/v1/batch", Access.TRACKING)
async def batch(
    body: Annotated[bytes, unparsed(Batch), Body()], request: Request, service: ServiceDep
) -> Tracked:
    """Any number of calls. A bad one is counted as rejected, and the others are stored."""
    return await service.track(Calls(_admitted(request, body, service.settings), None))


def _add_route_for(kind: str) -> None:
    @routes.add(
        "POST", f"/v1/{kind}", Access.TRACKING, name=kind, description=f"One `{kind}` call."
    )
    async def one_call(
        body: Annotated[bytes, unparsed(Call), Body(examples=[EXAMPLE])],
        request: Request,
        service: ServiceDep,
    ) -> Tracked:
        return await service.track(Calls(_admitted(request, body, service.settings), kind))


for _kind in ("track", "identify", "alias", "page", "screen", "group"):
    _add_route_for(_kind)


def _admitted(request: Request, body: bytes, settings: Settings) -> bytes:
    """The body, unpacked. Segment's own libraries put the key there, and not in a header."""
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    key = given.strip().encode("latin-1") if scheme.lower() == "bearer" else None
    with suppress(ValueError):
        key = base64.b64decode(given).partition(b":")[0] if scheme.lower() == "basic" else key
    if settings.write_key is None or (key is not None and not is_key(key, settings.write_key)):
        raise CredentialError(NO_KEY)
    if request.headers.get("Content-Encoding", "").lower() == "gzip":
        body = _unpacked(body)
    with suppress(ValidationError):
        key = key or _Keyed.model_validate_json(body).writeKey.encode()
    if not is_key(key or b"", settings.write_key):
        raise CredentialError(NO_KEY)
    return body


def _unpacked(body: bytes) -> bytes:
    try:
        unpacked = zlib.decompressobj(GZIP).decompress(body, limits.TRACKING_BODY_BYTES + 1)
    except zlib.error:
        raise InvalidInputError([("body", "is not gzip")]) from None
    if len(unpacked) > limits.TRACKING_BODY_BYTES:
        raise too_large(limits.TRACKING_BODY_BYTES)
    return unpacked
