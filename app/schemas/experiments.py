"""An experiment compares versions of some placements on live traffic."""

import hashlib
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, TypeAdapter, ValidationInfo, field_validator

from app import limits
from app.errors import InvalidInputError
from app.schemas.fields import Id
from app.schemas.placements import (
    Definition,
    Pin,
    Placement,
    PlacementKind,
    PlacementName,
    PlacementRules,
)
from app.schemas.recommendations import Share
from app.schemas.records import StrictModel
from app.schemas.validation import validate

_DEFINITION = TypeAdapter(Definition)
NOT_INTERLEAVED = {"k", "pins", "explore", "fallback"}


class Arm(StrictModel):
    """What it changes of each placement. Of the `rules`, it replaces only those that it names."""

    share: Annotated[Share, Field(gt=0)] | None = Field(
        None, description="By default all are equal."
    )
    model_version: Id | None = Field(None, description="By default, the active one.")
    kind: PlacementKind | None = Field(None, description="`none` gives an empty list.")
    k: int | None = Field(None, ge=1, le=limits.K, strict=True)
    rules: PlacementRules | None = None
    pins: list[Pin] | None = Field(None, max_length=limits.PINS)
    explore: Share | None = None
    fallback: Literal["for-you", "trending", "newest"] | None = None

    def applied_to(self, definition: Definition) -> Definition:
        own, base = self.stored(), definition.stored()
        if own.get("kind", "trending") != "trending":
            base["rules"].pop("window", None)
        own["rules"] = base["rules"] | own.get("rules", {})
        changes = {name: own[name] for name in own.keys() & Definition.model_fields}
        return validate(_DEFINITION, base | changes)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)


class ExperimentDefinition(StrictModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"placements": ["home"], "arms": {"control": {"kind": "trending"}, "model": {}}}
            ]
        }
    )

    placements: list[PlacementName] = Field(min_length=1, max_length=limits.PAGE_ROWS)
    method: Literal["split", "interleave"] = "split"
    arms: dict[PlacementName, Arm] = Field(
        min_length=2, max_length=limits.ARMS, description="The first is the control."
    )

    @field_validator("arms")
    @classmethod
    def _suit_the_method(cls, arms: dict[str, Arm], info: ValidationInfo) -> dict[str, Arm]:
        shares = [arm.share for arm in arms.values() if arm.share]
        if shares and (len(shares) < len(arms) or abs(sum(shares) - 1) > 0.011):
            raise ValueError("need a share each, which together make 1, or else no shares")
        if info.data.get("method") == "interleave":
            if len(arms) != 2 or len(set(shares)) > 1:
                raise ValueError("must be two with equal shares, to be interleaved")
            if any(
                one.kind == "none" or NOT_INTERLEAVED & {*one.stored()} for one in arms.values()
            ):
                raise ValueError("may differ only in their ranking and rules, to be interleaved")
        return arms

    def stored(self) -> dict[str, Any]:
        arms = {name: arm.stored() for name, arm in self.arms.items()}
        return {
            "placements": [*dict.fromkeys(self.placements)],
            "method": self.method,
            "arms": arms,
        }


class Variant(NamedTuple):
    """A placement as one arm has it."""

    placement: Placement
    model_version: str | None


@dataclass(frozen=True)
class Experiment:
    id: int
    name: str
    definition: ExperimentDefinition
    started: int
    stopped: int | None
    adopted: str | None
    cap: float | None

    @cached_property
    def arms(self) -> list[str]:
        return list(self.definition.arms)

    @cached_property
    def shares(self) -> list[float]:
        given = [arm.share or 1.0 for arm in self.definition.arms.values()]
        return [share / sum(given) for share in given]

    @cached_property
    def versions(self) -> set[str]:
        return {arm.model_version for arm in self.definition.arms.values() if arm.model_version}

    @property
    def interleaves(self) -> bool:
        return self.definition.method == "interleave"

    def arm_of(self, main_id: str, fixed: str | None) -> int:
        """A person's arm, unless a merge has `fixed` it, follows from their main id alone."""
        if fixed and (arm := read_arms(fixed).get(self.id)) is not None:
            return arm
        digest = hashlib.blake2b(f"{self.id} {main_id}".encode(), digest_size=6).digest()
        return bisect_right([*accumulate(self.shares[:-1])], int.from_bytes(digest) / 2**48)

    def variants_of(self, placement: Placement) -> list[Variant]:
        variants = []
        for name, arm in self.definition.arms.items():
            try:
                changed = Placement.of(placement.name, arm.applied_to(placement.definition))
            except InvalidInputError as error:
                field, message = error.errors[0]
                raise InvalidInputError([(f"arms.{name}.{field}", message)]) from None
            variants.append(Variant(changed, arm.model_version))
        return variants


def read_arms(text: str | None) -> dict[int, int]:
    pairs = (pair.partition(":") for pair in (text or "").split())
    return {int(experiment): int(arm) for experiment, _, arm in pairs}


def write_arms(arms: Mapping[int, int]) -> str | None:
    return " ".join(f"{experiment}:{arm}" for experiment, arm in arms.items()) or None
