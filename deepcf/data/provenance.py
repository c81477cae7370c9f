from pydantic import BaseModel


class Provenance(BaseModel):
    """The events that a snapshot or a checkpoint was made from."""

    database: str = ""  # user keys mean something only in this database
    last_interaction: int = 0
