"""A server with every kind of credential set."""

import time

import jwt

SECRET = "a secret of the right length for HS256"
KEYS = {"api_key": "admin", "client_key": "client", "write_key": "write", "token_secret": SECRET}


def token_for(user_id, secret=SECRET, seconds=600):
    expiry = {"exp": time.time() + seconds} if seconds else {}
    return jwt.encode({"sub": user_id, **expiry}, jwt.Key.from_secret(secret))


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}
