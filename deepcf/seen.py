from typing import Literal, TypeAlias

# Whether a list leaves out the items that its user has seen, allows them, or holds nothing else.
Seen: TypeAlias = Literal["exclude", "include", "only"]
