"""Settings, from `DEEPCF_*` environment variables or a `.env` file."""

import logging
import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from dotenv import dotenv_values
from pydantic import (
    Field,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.schemas.fields import now
from app.schemas.usual_types import RoleName
from deepcf.config import DEFAULT_MODEL, Device, ModelName
from deepcf.data.events import DAY
from deepcf.errors import DeepCFError

# Read by Compose or the benchmarks, or set by Kubernetes for a service named after the product.
NOT_SETTINGS = re.compile(r"DEEPCF_(BIND|DATASETS|(\w+_)?(PORT|PORT_\w+|SERVICE_\w+))")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DEEPCF_", env_file=".env", env_ignore_empty=True, extra="ignore", frozen=True
    )

    home: Path = Path("deepcf-data")
    database_url: SecretStr | None = None
    checkpoint_url: SecretStr | None = None
    api_key: SecretStr | None = None
    client_key: SecretStr | None = None
    token_secret: SecretStr | None = None
    write_key: SecretStr | None = None
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode] = Field(default_factory=list)
    visitors_per_hour: PositiveInt = 100  # for one address
    cors_origins: Annotated[list[str], NoDecode] = Field(default_factory=list)
    log_format: Literal["json", "text"] | None = None  # by default, text only on a terminal
    model: ModelName = DEFAULT_MODEL
    device: Device = "auto"
    roles: Annotated[dict[str, RoleName], NoDecode] = Field(default_factory=dict)
    repeat_after_days: float | None = Field(None, ge=0, le=36_500)
    retain_days: int | None = Field(None, ge=1, le=36_500)
    retrain_share: PositiveFloat = 0.1
    retrain_hours: PositiveFloat = 24.0
    keep_checkpoints: PositiveInt = 5
    takeover_seconds: float = Field(30.0, ge=4, le=86_400)  # several of a worker's heartbeats

    @classmethod
    def load(cls) -> Self:
        _check_names({*os.environ, *dotenv_values(".env")})
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            name = f"DEEPCF_{str(first['loc'][0]).upper()}"
            raise DeepCFError(f"The setting {name} is not valid: {first['msg']}.") from error

    @field_validator("cors_origins", "trusted_proxies", mode="before")
    @classmethod
    def _split_addresses(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return [one.rstrip("/") for one in value.replace(",", " ").split()]

    @field_validator("roles", mode="before")
    @classmethod
    def _split_roles(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        pairs = (pair.rpartition("=") for pair in value.split(",") if pair.strip())
        return {name.strip(): role.strip() for name, _, role in pairs}

    def oldest_kept(self) -> int | None:
        """The start of the first day, in UTC, whose events are kept."""
        return self.retain_days and (now() // DAY - self.retain_days) * DAY

    @property
    def checkpoints(self) -> Path:
        return self.home / "checkpoints"

    @property
    def rejects(self) -> Path:
        return self.home / "rejects"


def _check_names(variables: Iterable[str]) -> None:
    """A mistyped DEEPCF_API_KEY would leave the data open."""
    known = [f"DEEPCF_{name.upper()}" for name in Settings.model_fields]
    for name in sorted(map(str.upper, variables)):
        if not name.startswith("DEEPCF") or name in known or NOT_SETTINGS.fullmatch(name):
            continue
        endings = [one.removeprefix("DEEPCF") for one in known]
        if meant := get_close_matches(name.removeprefix("DEEPCF"), endings, 1, 0.8):
            raise DeepCFError(
                f"There is no setting {name}; rename it DEEPCF{meant[0]}, or unset it."
            )
        _warn_once(name)


@cache
def _warn_once(name: str) -> None:
    logging.getLogger("deepcf").warning("There is no setting %s, so it has no effect.", name)
