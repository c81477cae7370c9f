"""The features that the head weighs, by name. A checkpoint records them, in this order."""

from enum import IntEnum

from deepcf.config import Part

Neighbour = IntEnum("Neighbour", "LASTING_COOCCURRENCE RECENT_COOCCURRENCE TRANSITION", start=0)
Item = IntEnum(
    "Item", "POPULARITY TREND_2_DAYS TREND_7_DAYS TREND_28_DAYS AGE IDLE REPEAT_RATE", start=0
)
UserItem = IntEnum(
    "UserItem",
    "HAD DISLIKED CONSUMED BROWSED DECAYED_BY_STEP DECAYED_BY_DAY FREQUENCY QUANTITY STEPS_AGO "
    "DAYS_AGO",
    start=0,
)
# These say how much each of the others counts. The best neighbour score of each kind follows them.
User = IntEnum("User", "EVENTS STEPS IDLE_DAYS REPEAT_RATE LAST_STEP_SIZE BROWSING", start=0)

N_NEIGHBOUR, N_ITEM, N_USER_ITEM = len(Neighbour), len(Item), len(UserItem)
N_USER = len(User) + N_NEIGHBOUR
FIRST_ITEM, FIRST_USER_ITEM = 1 + N_NEIGHBOUR, 1 + N_NEIGHBOUR + N_ITEM
_ITEM_PARTS: dict[Item, Part | None] = {Item.POPULARITY: None, Item.REPEAT_RATE: "repeats"}
# A candidate's features, each with the part whose ablation leaves it out.
CANDIDATE_FEATURES: dict[str, Part | None] = {
    "gmf": None,
    **{f"neighbour.{one.name.lower()}": "neighbours" for one in Neighbour},
    **{f"item.{one.name.lower()}": _ITEM_PARTS.get(one, "trend") for one in Item},
    **{f"user_item.{one.name.lower()}": "repeats" for one in UserItem},
}
N_FEATURES = len(CANDIDATE_FEATURES)
FEATURE_NAMES = (
    *CANDIDATE_FEATURES,
    *(f"user.{one.name.lower()}" for one in User),
    *(f"user.best_{one.name.lower()}" for one in Neighbour),
)
