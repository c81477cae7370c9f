"""The JSON Web Tokens that let a browser act as one user."""

import secrets
import time
from functools import cache

import jwt
from pydantic import SecretStr

from app.errors import CredentialError, NotFoundError
from app.schemas.fields import checked_id
from app.schemas.placements import Visitor

ALGORITHM, MIN_SECRET_BYTES = "HS256", 32
VISITOR_SECONDS, READ_ONLY_SECONDS = 180 * 86_400, 86_400
OFF = "Tokens are off; set DEEPCF_TOKEN_SECRET."


def new_visitor(secret: SecretStr | None, *, read_only: bool) -> tuple[str, str]:
    """An anonymous visitor's id and token. Nothing is stored."""
    if secret is None:
        raise NotFoundError(OFF)
    user_id = f"visitor-{secrets.token_hex(12)}"
    expires = int(time.time()) + (READ_ONLY_SECONDS if read_only else VISITOR_SECONDS)
    claims = {"sub": user_id, "exp": expires, "anonymous": True, "read_only": read_only}
    return user_id, jwt.encode(claims, _key(secret), ALGORITHM)


def read_token(secret: SecretStr | None, token: str | bytes) -> Visitor:
    if secret is None:
        raise CredentialError(OFF)
    try:
        # `sub` may be a number, as an id may. A backend's clock may run ahead of ours.
        claims = jwt.decode(
            token,
            _key(secret),
            [ALGORITHM],
            {"require": ["sub", "exp"], "verify_sub": False, "verify_iat": False},
        )
        user_id = checked_id(claims["sub"])
    except jwt.ExpiredSignatureError:
        raise CredentialError("The token has expired.") from None
    except jwt.InvalidTokenError, ValueError, OverflowError, TypeError:
        raise CredentialError(
            "The token must be signed with DEEPCF_TOKEN_SECRET by HS256, and have `sub` and `exp`."
        ) from None
    return Visitor(user_id, claims.get("anonymous") is True, claims.get("read_only") is True)


@cache
def _key(secret: SecretStr) -> jwt.Key:
    return jwt.Key.from_secret(secret.get_secret_value(), ALGORITHM)
