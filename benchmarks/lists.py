"""Scores the lists that a server gave."""

from collections.abc import Collection, Sequence

import numpy as np
from deepcf_client.schemas import ItemList

from training.evaluation.metrics import mean_with_ci, ndcg


def ids_of(answer: ItemList) -> list[str]:
    return [entry["item_id"] for entry in answer["items"]]


def gains(lists: Sequence[Sequence[str]], wanted: Sequence[Collection[str]]) -> np.ndarray:
    """Each list's NDCG@10."""
    hits = np.zeros((len(lists), 10), dtype=bool)
    for row, (ids, targets) in enumerate(zip(lists, wanted, strict=True)):
        hits[row, : len(ids[:10])] = [name in targets for name in ids[:10]]
    return ndcg(hits, np.array(list(map(len, wanted))))


def show(name: str, values: np.ndarray) -> None:
    print(
        f"| {name} | {len(values):,} | {mean_with_ci(values, np.arange(len(values)), -1)} |",
        flush=True,
    )
