"""The hyper-parameters that a user may set. The rest follow from the model and the data."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from deepcf.config import Part
from deepcf.errors import DeepCFError


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    factors: PositiveInt | None = None
    gmf_size: int | None = None
    mlp_size: int | None = None
    layers: tuple[int, ...] | None = None
    dropout: float | None = None
    negatives: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    pretrain: bool | None = None
    gated_layers: tuple[int, ...] | None = None
    neighbours: int | None = None
    without: tuple[Part, ...] | None = None

    @classmethod
    def read(cls, file: Path | None, flags: dict[str, Any]) -> Self:
        """From a TOML file, with the flags that were given on top."""
        try:
            stored = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
            given = {name: value for name, value in flags.items() if value is not None}
            return cls(**{name.replace("-", "_"): value for name, value in stored.items()} | given)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise DeepCFError(f"{file} is not valid TOML ({error}); correct it.") from error
        except ValidationError as error:
            raise option_error(error) from error

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


def option_error(error: ValidationError, model: str = "any model") -> DeepCFError:
    first = error.errors()[0]
    name = str(first["loc"][0]).replace("_", "-")
    if first["type"] == "extra_forbidden":
        return DeepCFError(f"The option {name} does not apply to {model}; leave it out.")
    return DeepCFError(f"The option {name} is not valid: {first['msg']}.")
