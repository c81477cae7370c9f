"""A shop's rules: filters decide what may be listed, and boosts and caps in what order."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.serving.catalogue import Catalogue
from app.serving.questions import BOOST, BOUND, CAP, CATEGORY, EQUAL, Filters, Rule
from deepcf.arrays import Bools, Floats, Ints
from deepcf.ranking import Ask, Ranked

# A capped list looks this much further down, so that one round is usually enough.
CAP_DEPTH = 3


def ask_for(catalogue: Catalogue, filters: Filters, left_out: Ints) -> Ask:
    if filters.exclude or len(left_out):
        left_out = np.append(catalogue.keys(filters.exclude), left_out)
        left_out = left_out[(left_out >= 0) & (left_out < len(catalogue))]
    allowed, bonus = catalogue.available, None
    if any(narrowing := (filters.category, filters.attribute, filters.min, filters.max)):
        allowed = _kept(catalogue, filters, _allowed, narrowing)
    if filters.boost:
        bonus = _kept(catalogue, filters, _bonus, [filters.boost])
    k = filters.k * CAP_DEPTH if filters.cap else filters.k
    return Ask(k, allowed, filters.seen, left_out, bonus)


def capped(
    catalogue: Catalogue,
    filters: Filters,
    ask: Ask,
    ranked: Ranked,
    rank: Callable[[Ask], Ranked],
) -> Ranked:
    """The best k within the caps. If too few fit, the best of those passed over follow them."""
    caps = [(catalogue.facet(rule.name), rule.number) for rule in _parse(filters.cap, CAP)]
    first, chosen = ranked, dict[int, float]()
    used, full = [Counter[int]() for _ in caps], [set[int]() for _ in caps]
    while True:
        codes = zip(*(facet.codes_of(ranked.items) for facet, _ in caps), strict=True)
        for key, score, own in zip(
            ranked.items.tolist(), ranked.scores.tolist(), codes, strict=True
        ):
            if not all(map(set.isdisjoint, full, own)):
                continue
            chosen[key] = score
            if len(chosen) == filters.k:
                break
            for (_, most), tally, closed, some in zip(caps, used, full, own, strict=True):
                for code in some:
                    tally[code] = tally.get(code, 0) + 1
                    if tally[code] >= most:
                        closed.add(code)
        if len(chosen) == filters.k or len(ranked.items) < ask.k:
            break
        shut = [facet.coded(list(closed)) for (facet, _), closed in zip(caps, full, strict=True)]
        ranked = rank(ask._replace(excluded=np.concatenate([ask.excluded, list(chosen), *shut])))
    for key, score in zip(first.items.tolist(), first.scores.tolist(), strict=True):
        if len(chosen) < filters.k:
            chosen.setdefault(key, score)
    scores = np.array(list(chosen.values()), dtype=np.float32)
    return Ranked(np.array(list(chosen), dtype=np.int64), scores, first.source)


def _parse(texts: list[str], form: str) -> Iterator[Rule]:
    return (Rule.parse(text, form) for text in texts)


def _kept(
    catalogue: Catalogue,
    filters: Filters,
    make: Callable[[Catalogue, Filters], NDArray[Any]],
    rules: Sequence[list[str]],
) -> NDArray[Any]:
    key = hashlib.blake2b(repr(rules).encode()).digest()  # rules may be long
    if (array := catalogue.by_rules.get(key)) is None:
        array = catalogue.by_rules[key] = make(catalogue, filters)
    return array


def _allowed(catalogue: Catalogue, filters: Filters) -> Bools:
    wanted = defaultdict(list, {CATEGORY: list(filters.category)} if filters.category else {})
    for rule in _parse(filters.attribute, EQUAL):
        wanted[rule.name].append(rule.value)
    passing = [catalogue.facet(name).having(values) for name, values in wanted.items()]
    for texts, compare in ((filters.min, np.greater_equal), (filters.max, np.less_equal)):
        for rule in _parse(texts, BOUND):
            facet = catalogue.facet(rule.name)
            passing.append(facet.keys[compare(facet.numbers, rule.number)])
    allowed = catalogue.available
    for keys in passing:
        allowed, before = np.zeros_like(allowed), allowed
        allowed[keys] = before[keys]
    return allowed


def _bonus(catalogue: Catalogue, filters: Filters) -> Floats:
    bonus = np.zeros(len(catalogue), dtype=np.float32)
    for rule in _parse(filters.boost, BOOST):
        bonus[catalogue.facet(rule.name).having([rule.value])] += math.log(rule.number)
    return bonus
