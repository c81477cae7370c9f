"""Who may call a route. It is checked before any of the body is read."""

import hmac
import ipaddress
import re
from enum import Enum, auto
from functools import lru_cache

from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.types import Scope

from app.settings import Settings

FROM_THE_WEB = "With no DEEPCF_API_KEY set, a request may not name a domain or another origin."


class Access(Enum):
    PUBLIC = auto()
    CLIENT = auto()  # either key
    ADMIN = auto()  # the API key


class AccessPolicy:
    def __init__(self, settings: Settings) -> None:
        self._origins = settings.cors_origins
        self._key, self._client_key = _bytes(settings.api_key), _bytes(settings.client_key)

    def check(self, scope: Scope, access: Access) -> None:
        if access is Access.PUBLIC:
            return
        headers = dict(scope["headers"])
        if self._key is None:
            host, origin = headers.get(b"host", b""), headers.get(b"origin")
            if _is_domain(host[:300]) or (
                origin is not None
                and origin.partition(b"://")[2] != host
                and origin.decode("latin-1") not in self._origins
            ):
                raise HTTPException(403, FROM_THE_WEB)
            return
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if hmac.compare_digest(given, self._key):
            return
        if self._client_key is None or not hmac.compare_digest(given, self._client_key):
            detail = "Send the API key as `Authorization: Bearer KEY`."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if access is Access.ADMIN:
            raise HTTPException(403, "The client key can only post events and read lists.")


def _bytes(key: SecretStr | None) -> bytes | None:
    return key.get_secret_value().encode() if key else None


@lru_cache(64)
def _is_domain(host: bytes) -> bool:
    """A web page can reach localhost from its own origin, or by pointing its domain there."""
    name = re.sub(r":\d+$", "", host.decode("latin-1")).strip("[]").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        # A name with no dot, such as a Compose service's, is nobody's domain.
        return "." in name and not name.endswith((".localhost", ".internal"))
    return False
