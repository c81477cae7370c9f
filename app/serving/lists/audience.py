"""Turns the scores of an item's audience into its best users, by id."""

import numpy as np

from app.schemas.recommendations import Audience, AudienceEntry
from app.store.engine.database import Transaction
from app.store.id_map import user_ids_of
from deepcf.arrays import Floats

MIN_LOOKED_UP = 2_000


def best_users(transaction: Transaction, scores: Floats, k: int) -> Audience:
    """`scores` is by user key. Guests have scores too, but no id."""
    (keys,) = scores.nonzero()
    keys, size = keys[np.argsort(-scores[keys], kind="stable")], max(k, MIN_LOOKED_UP)
    users: list[AudienceEntry] = []
    for start in range(0, len(keys), size):
        some = keys[start : start + size].tolist()
        ids = user_ids_of(transaction, some)
        users += [{"user_id": ids[key], "score": float(scores[key])} for key in some if key in ids]
        if len(users) >= k:
            break
    return {"users": users[:k]}
