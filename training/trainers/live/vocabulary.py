"""Which of the catalogue's terms get an embedding."""

import numpy as np
import torch

from deepcf.content.terms import Terms
from deepcf.models.live.model import DeepCFLive

# A rarer term would only repeat what its items' own embeddings say. The cosine covers those.
MIN_ITEMS, MAX_TERMS = 3, 20_000


def with_vocabulary(model: DeepCFLive, terms: Terms) -> DeepCFLive:
    """A new model of one item with the same settings, and embeddings for the commonest terms."""
    frequency = np.bincount(terms.buckets if "text" not in model.config.without else [0])
    common = np.flatnonzero(frequency >= MIN_ITEMS)
    buckets = np.sort(common[np.argsort(-frequency[common], kind="stable")[:MAX_TERMS]])
    if not len(buckets):
        return model
    other = DeepCFLive(model.config.model_copy(update={"terms": len(buckets)}), 1, model.n_users)
    idf = np.log((np.count_nonzero(terms.lengths) + 1) / (frequency[buckets] + 0.5))
    other.encoder.terms.buckets = torch.from_numpy(buckets.astype(np.int32))
    other.encoder.terms.importance = torch.from_numpy(np.sqrt(idf, dtype=np.float32))
    other.confirmed = model.confirmed
    return other
