"""Joins a placement's rules with those of a request, and checks them against the catalogue."""

from app.errors import ForbiddenError, InvalidInputError
from app.schemas.placements import CARD_FIELDS, Context, PageQuery, Placement
from app.schemas.recommendations import Conditions, Filters, RecommendQuery, Rules
from app.serving.lists.filters import compiled
from app.serving.state.catalogue import Catalogue

CONDITIONS = frozenset(Conditions.model_fields)
OVERRIDES = frozenset(Filters.model_fields) - CONDITIONS
ADDED = ("boost", "cap", "fields")  # to the placement's own, where the others replace them
NOT_FOR_TOKENS = frozenset(Rules.model_fields) - CONDITIONS - {"fields"}


def query_for(placement: Placement, page: PageQuery) -> RecommendQuery:
    filters, context, kind = placement.filters, page.context, placement.definition.kind
    given = context.model_fields_set
    changes = {
        name: getattr(filters, name) + getattr(context, name)
        if name in ADDED
        else getattr(context, name)
        for name in given & OVERRIDES
    }
    if page.visitor:
        changes["fields"] = filters.fields or CARD_FIELDS
        changes["k"] = min(changes.get("k", filters.k), filters.k)
        _check_token(changes["fields"], context)
    if kind in ("buy-again", "none"):
        kind = "for-you"
        changes.pop("seen", None)
    subject = [*context.basket, context.item_id] if context.item_id else context.basket
    further = context if given & CONDITIONS else None
    if kind in ("similar", "together"):
        if context.item_id is None:
            message = f"is needed, as the placement {placement.name} is of the kind {kind}"
            raise InvalidInputError([("item_id", message)])
        subject = [context.item_id]
        if context.basket:
            further = context.model_copy(update={"exclude": context.exclude + context.basket})
    elif kind == "basket" and not subject:
        kind = "for-you"
    filters = filters.model_copy(update=changes) if changes else filters
    return RecommendQuery(
        filters, page.user_id, window=placement.window, kind=kind, subject=subject, further=further
    )


def warnings_of(catalogue: Catalogue, placement: Placement) -> list[str]:
    """Names each rule that matches no item, and each pin that cannot be shown."""
    filters = placement.filters
    allowed, _, warnings = compiled(catalogue, filters, None)
    warnings = warnings + [
        f"exclude={item_id}: no item has that id."
        for item_id in filters.exclude
        if item_id not in catalogue.key_of
    ]
    if catalogue.available.any() and not allowed.any():
        warnings.append("rules: no available item passes all of them.")
    for position, item_id, *_ in placement.pins:
        if (key := catalogue.key_of.get(item_id)) is None:
            warnings.append(f"pins: no item has the id “{item_id}”.")
        elif not catalogue.available[key]:
            warnings.append(f"pins: “{item_id}” is unavailable now.")
        elif not allowed[key] or item_id in filters.exclude:
            warnings.append(f"pins: the rules leave “{item_id}” out.")
        elif position > filters.k:
            warnings.append(f"pins: “{item_id}” is at {position}, beyond the first page.")
    return warnings


def _check_token(fields: list[str], context: Context) -> None:
    """A filter on a hidden attribute would give its value away."""
    for name in sorted(context.model_fields_set & NOT_FOR_TOKENS):
        raise ForbiddenError(f"{name}: a token cannot change this; set it in the placement.")
    rules = (*context.attribute, *context.exclude_attribute, *context.min, *context.max)
    if not {*context.fields, *(rule.name for rule in rules)} <= {*fields, "category", "published"}:
        raise ForbiddenError("fields: a token can only read and filter by the placement's fields.")
