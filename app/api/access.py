"""Who may call a route. It is checked before any of the body is read."""

import hmac
import ipaddress
import re
from enum import Enum, auto
from functools import lru_cache

from pydantic import SecretStr
from starlette.types import Scope

from app.api.tokens import read_token
from app.errors import CredentialError, ForbiddenError
from app.schemas.placements import Visitor
from app.settings import Settings

FROM_THE_WEB = "With no DEEPCF_API_KEY set, a request may not name a domain or another origin."


class Access(Enum):
    PUBLIC = auto()
    VISITOR = auto()  # a token, or either key
    CLIENT = auto()  # either key
    ADMIN = auto()  # the API key
    TRACKING = auto()  # the write key


class AccessPolicy:
    def __init__(self, settings: Settings) -> None:
        self._origins, self._token_secret = settings.cors_origins, settings.token_secret
        self._key, self._client_key = _bytes(settings.api_key), _bytes(settings.client_key)

    def check(self, scope: Scope, access: Access) -> Visitor | None:
        """Gives the user of a token. The tracking routes check their key themselves."""
        if access is Access.PUBLIC or access is Access.TRACKING:
            return None
        headers = dict(scope["headers"])
        if self._key is None:
            self._check_local(headers.get(b"host", b""), headers.get(b"origin"))
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if self._key and hmac.compare_digest(given, self._key):
            return None
        if self._client_key and hmac.compare_digest(given, self._client_key):
            if access is Access.ADMIN:
                raise ForbiddenError("The client key can only post events and read lists.")
            return None
        if self._token_secret and given.count(b".") == 2:
            visitor = read_token(self._token_secret, given)
            if access is not Access.VISITOR:
                raise ForbiddenError("A token can only read placements and post its user's events.")
            return visitor
        if self._key:
            raise CredentialError("Send the API key as `Authorization: Bearer KEY`.")
        return None

    def _check_local(self, host: bytes, origin: bytes | None) -> None:
        if _is_domain(host[:300]) or (
            origin is not None
            and origin.partition(b"://")[2] != host
            and origin.decode("latin-1") not in self._origins
        ):
            raise ForbiddenError(FROM_THE_WEB)


def is_key(given: bytes, key: SecretStr) -> bool:
    return hmac.compare_digest(given, key.get_secret_value().encode())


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
