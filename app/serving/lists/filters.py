"""A shop's rules: filters decide what may be listed, and boosts in what order."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.schemas.recommendations import Filters
from app.schemas.rules import CATEGORY
from app.serving.lists.caps import Caps
from app.serving.state.catalogue import Catalogue
from deepcf.arrays import Bools, Floats, Ints
from deepcf.ranking.constraints import NO_ITEMS, RankRequest


def build_rank_request(catalogue: Catalogue, filters: Filters, apart: Ints) -> RankRequest:
    """The items `apart` are left out with their variants, and need not exist."""
    excluded = NO_ITEMS
    if filters.exclude or len(apart):
        excluded, apart = (
            keys[(keys >= 0) & (keys < len(catalogue))]
            for keys in (catalogue.keys(filters.exclude), apart)
        )
    allowed, log_boost = catalogue.available, None
    if any(narrowing := (filters.category, filters.attribute, filters.min, filters.max)):
        allowed = _cached(catalogue, filters, _allowed, narrowing)
    if filters.boost:
        log_boost = _cached(catalogue, filters, _log_boost, filters.boost)
    post_filter = Caps(catalogue, filters) if filters.cap else None
    return RankRequest(
        filters.k,
        allowed,
        filters.seen,
        excluded,
        log_boost,
        post_filter,
        None,
        apart,
        filters.variants,
        filters.diversity,
    )


def _cached(
    catalogue: Catalogue,
    filters: Filters,
    make: Callable[[Catalogue, Filters], NDArray[Any]],
    rules: object,
) -> NDArray[Any]:
    key = hashlib.blake2b(repr(rules).encode()).digest()  # rules may be long
    if (array := catalogue.by_rules.get(key)) is None:
        array = catalogue.by_rules[key] = make(catalogue, filters)
    return array


def _allowed(catalogue: Catalogue, filters: Filters) -> Bools:
    wanted = defaultdict(list, {CATEGORY: list(filters.category)} if filters.category else {})
    for rule in filters.attribute:
        wanted[rule.name].append(rule.value)
    passing = [catalogue.having(name, values) for name, values in wanted.items()]
    for bounds, compare in ((filters.min, np.greater_equal), (filters.max, np.less_equal)):
        for bound in bounds:
            attribute = catalogue.attribute(bound.name)
            passing.append(attribute.keys[compare(attribute.numbers, bound.number)])
    allowed = catalogue.available
    for keys in passing:
        allowed, before = np.zeros_like(allowed), allowed
        allowed[keys] = before[keys]
    return allowed


def _log_boost(catalogue: Catalogue, filters: Filters) -> Floats:
    log_boost = np.zeros(len(catalogue), dtype=np.float32)
    for rule in filters.boost:
        log_boost[catalogue.having(rule.name, [rule.value])] += math.log(rule.factor)
    return log_boost
