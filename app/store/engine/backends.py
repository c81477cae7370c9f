"""What SQLite and PostgreSQL share: the address, the wait for the write lock, and errors."""

from pathlib import Path

from sqlalchemy import URL, exc, make_url

from app.errors import UnavailableError
from app.settings import Settings
from deepcf.errors import DeepCFError

# A write gives up after waiting this long for its turn, which is less than the client waits.
LOCK_SECONDS = 20
BLOCKED = (
    f"Another write has held the database for over {LOCK_SECONDS} seconds; retry, and look for a "
    "DeepCF process that is stopped."
)


def cause_of(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def not_available(error: Exception) -> UnavailableError:
    return UnavailableError(
        f"The database is not available ({cause_of(error)}); check that it is running, that its "
        "disk has room, and DEEPCF_DATABASE_URL."
    )


def url_of(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str((settings.home / "deepcf.sqlite").absolute()))
    try:
        url = make_url(settings.database_url.get_secret_value())
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    except exc.ArgumentError, ValueError:
        pass  # the library's message may quote the password
    raise DeepCFError(
        "DEEPCF_DATABASE_URL must look like postgresql://user:password@host/database; "
        "leave it unset to use SQLite."
    )


def is_configured(settings: Settings) -> bool:
    """Whether there is a database to open, or opening one would create it."""
    url = url_of(settings)
    return url.get_backend_name() != "sqlite" or Path(url.database or "").exists()
