"""A shop's rules: filters decide what may be listed, and boosts and caps in what order."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from app.serving.catalogue import Catalogue
from app.serving.questions import BOOST, BOUND, CAP, CATEGORY, EQUAL, Filters, Rule
from deepcf.arrays import Bools, Floats, Ints
from deepcf.ranking import Ask, Ranked

# A capped list looks this much further down, so that one round is usually enough.
CAP_DEPTH = 3


def ask_for(catalogue: Catalogue, filters: Filters, left_out: Ints) -> Ask:
    excluded = np.append(catalogue.keys(filters.exclude), left_out)
    return Ask(
        k=filters.k * CAP_DEPTH if filters.cap else filters.k,
        allowed=_allowed(catalogue, filters),
        seen=filters.seen,
        excluded=excluded[(excluded >= 0) & (excluded < len(catalogue))],
        bonus=_bonus(catalogue, filters),
    )


def capped(
    catalogue: Catalogue,
    filters: Filters,
    ask: Ask,
    ranked: Ranked,
    rank: Callable[[list[Ask]], list[Ranked]],
) -> Ranked:
    """The best k within the caps. If too few fit, the best of those passed over follow them."""
    caps = [
        (catalogue.facet(rule.name), rule.number, Counter[int]())
        for rule in _parse(filters.cap, CAP)
    ]
    first, chosen = ranked, dict[int, float]()
    while True:
        codes = zip(*(facet.of(ranked.items) for facet, _, _ in caps), strict=True)
        for key, score, own in zip(
            ranked.items.tolist(), ranked.scores.tolist(), codes, strict=True
        ):
            tallies = [
                (most, used, code)
                for (_, most, used), some in zip(caps, own, strict=True)
                for code in some
            ]
            if len(chosen) < filters.k and all(used[code] < most for most, used, code in tallies):
                chosen[key] = score
                for _, used, code in tallies:
                    used[code] += 1
        if len(chosen) == filters.k or len(ranked.items) < ask.k:
            break
        full = [
            facet.keys[np.isin(facet.codes, [code for code in used if used[code] >= most])]
            for facet, most, used in caps
        ]
        excluded = np.concatenate([ask.excluded, list(chosen), *full])
        (ranked,) = rank([replace(ask, excluded=excluded)])
    for key, score in zip(first.items.tolist(), first.scores.tolist(), strict=True):
        if len(chosen) < filters.k:
            chosen.setdefault(key, score)
    scores = np.array(list(chosen.values()), dtype=np.float32)
    return Ranked(np.array(list(chosen), dtype=np.int64), scores, first.source)


def _parse(texts: list[str], form: str) -> Iterator[Rule]:
    return (Rule.parse(text, form) for text in texts)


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


def _bonus(catalogue: Catalogue, filters: Filters) -> Floats | None:
    if not filters.boost:
        return None
    bonus = np.zeros(len(catalogue), dtype=np.float32)
    for rule in _parse(filters.boost, BOOST):
        bonus[catalogue.facet(rule.name).having([rule.value])] += math.log(rule.number)
    return bonus
