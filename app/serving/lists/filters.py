"""A shop's rules: filters decide what may be listed, and boosts in what order."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from app.schemas.recommendations import Conditions, Filters, RecommendQuery
from app.schemas.rules import CATEGORY, Match
from app.serving.lists.caps import Caps
from app.serving.state.catalogue import Catalogue, CompiledRules
from deepcf.arrays import Ints
from deepcf.ranking.constraints import NO_ITEMS, RankRequest

ON_CATEGORIES = ("category", "require_category", "exclude_category")
ON_ATTRIBUTES = ("attribute", "exclude_attribute", "min", "max")
_conditions_of = attrgetter(*ON_CATEGORIES, *ON_ATTRIBUTES)


class Test(NamedTuple):
    """One test that an item must pass."""

    rules: list[str]  # as they are written in a query string
    keys: Ints
    passing: bool = True  # whether these are the items that pass it, or those that fail


def build_rank_request(
    catalogue: Catalogue, query: RecommendQuery, apart: Ints
) -> tuple[RankRequest, list[str]]:
    """Also gives the warnings. The items `apart` are left out with their variants."""
    filters, further = query.filters, query.further
    excluded, named = NO_ITEMS, filters.exclude + further.exclude if further else filters.exclude
    if named or len(apart):
        excluded, apart = (
            keys[(keys >= 0) & (keys < len(catalogue))] for keys in (catalogue.keys(named), apart)
        )
    allowed, log_boost, warnings = compiled(catalogue, filters, further)
    request = RankRequest(
        filters.k,
        allowed,
        filters.seen,
        excluded,
        log_boost,
        Caps(catalogue, filters, query.beside) if filters.cap else None,
        None,
        apart,
        filters.variants,
        filters.diversity,
    )
    return request, warnings


def compiled(catalogue: Catalogue, filters: Filters, further: Conditions | None) -> CompiledRules:
    rules = (*_conditions_of(filters), filters.boost, filters.cap)
    rules += _conditions_of(further) if further else ()
    if not any(rules):
        return CompiledRules(catalogue.available, None, [])
    key = hashlib.blake2b(repr(rules).encode()).digest()  # rules may be long
    if (found := catalogue.by_rules.get(key)) is None:
        found = catalogue.by_rules[key] = _compile(catalogue, filters, further or Conditions())
    return found


def tests_of(catalogue: Catalogue, conditions: Conditions) -> Iterator[Test]:
    """All but `exclude`, which names items itself."""
    any_of = defaultdict[str, dict[str, str]](dict)
    for parameter, rule, (name, value) in _matches(conditions):
        if parameter in ("category", "attribute"):
            any_of[name][rule] = value
        else:
            yield Test([rule], catalogue.having(name, [value]), parameter == "require_category")
    for name, values in any_of.items():
        yield Test(list(values), catalogue.having(name, list(values.values())))
    for parameter, compare in (("min", np.greater_equal), ("max", np.less_equal)):
        for bound in getattr(conditions, parameter):
            index = catalogue.attribute(bound.name)
            yield Test([f"{parameter}={bound}"], index.keys[compare(index.numbers, bound.number)])


def _compile(catalogue: Catalogue, filters: Filters, further: Conditions) -> CompiledRules:
    allowed, log_boost = catalogue.available, None
    for conditions in (filters, further):
        for _, keys, passing in tests_of(catalogue, conditions):
            allowed, before = np.zeros_like(allowed) if passing else allowed.copy(), allowed
            allowed[keys] = before[keys] & passing
    if filters.boost:
        log_boost = np.zeros(len(catalogue), dtype=np.float32)
        for rule in filters.boost:
            log_boost[catalogue.having(rule.name, [rule.value])] += math.log(rule.factor)
    return CompiledRules(
        allowed, log_boost, list(_warnings(catalogue, filters, [filters, further]))
    )


def _matches(conditions: Conditions) -> Iterator[tuple[str, str, tuple[str, str]]]:
    """Each rule on a value: its parameter, its text, and the name and value that it means."""
    for parameter in (*ON_CATEGORIES, "attribute", "exclude_attribute"):
        for rule in getattr(conditions, parameter):
            meant = (rule.name, rule.value) if isinstance(rule, Match) else (CATEGORY, rule)
            yield parameter, f"{parameter}={rule}", meant


def _warnings(catalogue: Catalogue, filters: Filters, every: Sequence[Conditions]) -> Iterator[str]:
    """Names the rules that match no item, which are probably mistyped."""
    values = defaultdict[str, dict[str, str]](dict)
    for _, rule, (name, value) in (match for one in every for match in _matches(one)):
        values[name][rule] = value
    for boost in filters.boost:
        values[boost.name][f"boost={boost}"] = boost.value
    for name, rules in values.items():
        held = catalogue.held(name, set(rules.values()))
        for rule, value in rules.items():
            if name != CATEGORY and not len(catalogue.attribute(name).keys):
                yield f"{rule}: no item has the attribute “{name}”."
            elif value not in held:
                yield f"{rule}: no item has the {name} “{value}”."
    for parameter in ("min", "max"):
        for bound in (bound for one in every for bound in getattr(one, parameter)):
            if np.isnan(catalogue.attribute(bound.name).numbers).all():
                yield f"{parameter}={bound}: no item has a number for “{bound.name}”."
    for cap in filters.cap:
        if not len(catalogue.attribute(cap.name).keys):
            yield f"cap={cap}: no item has a value for “{cap.name}”."
