"""Settings, from `DEEPCF_*` environment variables or a `.env` file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.roles import RoleName
from deepcf.config import DEFAULT_MODEL, Device, ModelName
from deepcf.errors import DeepCFError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DEEPCF_", env_file=".env", env_ignore_empty=True, extra="ignore", frozen=True
    )

    home: Path = Path("deepcf-data")
    database_url: SecretStr | None = None
    checkpoint_url: SecretStr | None = None
    api_key: SecretStr | None = None
    client_key: SecretStr | None = None
    cors_origins: Annotated[list[str], NoDecode] = Field(default_factory=list)
    log_format: Literal["json", "text"] | None = None  # by default, text only on a terminal
    model: ModelName = DEFAULT_MODEL
    device: Device = "auto"
    roles: Annotated[dict[str, RoleName], NoDecode] = Field(default_factory=dict)
    repeat_after_days: float | None = Field(None, ge=0, le=36_500)
    retrain_share: PositiveFloat = 0.1
    retrain_hours: PositiveFloat = 24.0
    keep_checkpoints: PositiveInt = 5
    takeover_seconds: float = Field(30.0, ge=4, le=86_400)  # several of a worker's heartbeats

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            name = f"DEEPCF_{str(first['loc'][0]).upper()}"
            raise DeepCFError(f"The setting {name} is not valid: {first['msg']}.") from error

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return [origin.rstrip("/") for origin in value.replace(",", " ").split()]

    @field_validator("roles", mode="before")
    @classmethod
    def _split_roles(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        pairs = (pair.rpartition("=") for pair in value.split(",") if pair.strip())
        return {name.strip(): role.strip() for name, _, role in pairs}

    @property
    def checkpoints(self) -> Path:
        return self.home / "checkpoints"
