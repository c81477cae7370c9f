"""The features that the head weighs, by name. A checkpoint records them, in this order."""

from enum import IntEnum

from deepcf.activity.pairs import N_PAIR, Pair
from deepcf.activity.tables import HALF_LIVES
from deepcf.config import Part

# Counted in training, over all events.
Neighbour = IntEnum("Neighbour", "LASTING_COOCCURRENCE RECENT_COOCCURRENCE TRANSITION", start=0)
Item = IntEnum(
    "Item", "POPULARITY SHORT_TREND MEDIUM_TREND LONG_TREND AGE IDLE REPEAT_RATE", start=0
)
# From the user's history.
UserItem = IntEnum(
    "UserItem",
    "HAD DISLIKED CONSUMED BROWSED DECAYED_BY_STEP DECAYED_BY_DAY FREQUENCY QUANTITY STEPS_AGO "
    "DAYS_AGO",
    start=0,
)
# From the live state, as `Pair` is.
Live = IntEnum(  # type: ignore[misc]
    "Live",
    [f"TREND_{name.upper()}" for name in HALF_LIVES]
    + ["PEOPLE", "AGE", "IDLE", "BURST_1_HOUR", "BURST_1_DAY"],
    start=0,
)
# They let live evidence take the place of training: for a candidate that is untrained, and the
# last for a history whose latest items are.
Untrained = IntEnum("Untrained", "FLAG PEOPLE PAIR_SHARE SOURCE_PAIR_SHARE", start=0)
# The TF-IDF cosine to the user's latest items: the mean by recency, the plain mean, and the best.
# The last is the mean by recency of their labels alone, which a rare word in a title cannot drown.
Text = IntEnum("Text", "RECENT LASTING BEST LABELS", start=0)
# For an untrained candidate with text: a flag, and more weight for GMF and the cosine. Then whether
# it was just launched, and how far such items crowd the catalogue. The last two are for a history
# whose latest items are untrained.
Cold = IntEnum("Cold", "FLAG GMF TEXT LAUNCHED CROWDING SOURCE_TEXT SOURCE_LABELS", start=0)
# These say how much each of the others counts.
User = IntEnum(
    "User",
    "EVENTS STEPS IDLE_DAYS REPEAT_RATE LAST_STEP_SIZE BROWSING IDLE_MINUTES UNTRAINED_SHARE "
    "BEST_LAST_PAIR BEST_RECENT_PAIR BEST_PEER "
    "BEST_LASTING_COOCCURRENCE BEST_RECENT_COOCCURRENCE BEST_TRANSITION",
    start=0,
)

N_NEIGHBOUR, N_ITEM, N_USER_ITEM = len(Neighbour), len(Item), len(UserItem)
N_LIVE, N_USER = len(Live), len(User)
FIRST_ITEM = 1 + N_NEIGHBOUR
FIRST_USER_ITEM = FIRST_ITEM + N_ITEM
FIRST_LIVE = FIRST_USER_ITEM + N_USER_ITEM
FIRST_PAIR = FIRST_LIVE + N_LIVE
FIRST_UNTRAINED = FIRST_PAIR + N_PAIR
FIRST_TEXT = FIRST_UNTRAINED + len(Untrained)
FIRST_COLD = FIRST_TEXT + len(Text)
_ITEM_PARTS: dict[Item, Part | None] = {Item.POPULARITY: None, Item.REPEAT_RATE: "repeats"}
# A candidate's features, each with the part whose ablation leaves it out.
CANDIDATE_FEATURES: dict[str, Part | None] = {
    "gmf": None,
    **{f"neighbour.{one.name.lower()}": "neighbours" for one in Neighbour},
    **{f"item.{one.name.lower()}": _ITEM_PARTS.get(one, "trend") for one in Item},
    **{f"user_item.{one.name.lower()}": "repeats" for one in UserItem},
    **{f"live.{one.name.lower()}": "live" for one in Live},
    **{f"pair.{one.name.lower()}": "live" for one in Pair},
    **{f"untrained.{one.name.lower()}": "live" for one in Untrained},
    **{f"text.{one.name.lower()}": "text" for one in Text},
    **{f"cold.{one.name.lower()}": "text" for one in Cold},
}
N_FEATURES = len(CANDIDATE_FEATURES)
USER_FEATURES = [f"user.{one.name.lower()}" for one in User]
FEATURE_NAMES = (*CANDIDATE_FEATURES, *USER_FEATURES)
