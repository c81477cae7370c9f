from pydantic import BaseModel


class Provenance(BaseModel):
    """The events that a snapshot or a checkpoint was made from."""

    database: str = ""  # user keys mean something only in this database
    last_interaction: int = 0
    # Changes when stored events are removed or take another meaning. None where it is not known.
    rewrites: str | None = None


class Lineage(BaseModel):
    """The training from scratch that a model comes from, itself or through warm starts."""

    events: int
    time: float  # Unix seconds
    warm_starts: int = 0  # since then
