"""Every operation of the API."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, Unpack

import httpx

from deepcf_client import encoding, schemas
from deepcf_client.encoding import encoded, identified, listed, parts, segment
from deepcf_client.errors import DeepCFError
from deepcf_client.operation import Operation
from deepcf_client.retry import Steps, exchange
from deepcf_client.schemas import Event, Filters, Id, Item, ItemList, Page


class Calls:
    _http: httpx.Client | httpx.AsyncClient
    _retries: int

    @Operation
    def record(self, events: Event | Iterable[Event]) -> Steps[schemas.Receipt]:
        """Stores one event or any number. Past 10,000 or 16 MiB they go in several requests."""
        rows = [identified(event) for event in listed(events)]
        receipts = yield from self._in_parts("POST", "interactions", rows)
        total = schemas.Receipt(
            stored=sum(receipt["stored"] for receipt in receipts),
            duplicates=sum(receipt["duplicates"] for receipt in receipts),
        )
        if unknown := {name for receipt in receipts for name in receipt.get("unknown_types", ())}:
            total["unknown_types"] = sorted(unknown)
        return total

    @Operation
    def types(self) -> Steps[list[schemas.EventType]]:
        """Each event type with its role and its number of events."""
        return list((yield from self._get("types"))["types"])

    @Operation
    def set_type(
        self, name: str, role: schemas.Role, *, scale: float | None = None
    ) -> Steps[schemas.EventType]:
        """Stores a type's role, for past events too. `scale` is the top rating, for `rated`."""
        return self._call("PUT", f"types/{segment(name)}", _given(role=role, scale=scale))

    @Operation
    def interactions(
        self, user_id: Id, *, limit: int | None = None, cursor: str | None = None
    ) -> Steps[schemas.History]:
        """One page of a user's events, oldest first."""
        return self._get(f"users/{segment(user_id)}/interactions", limit=limit, cursor=cursor)

    @Operation
    def withdraw(self, user_id: Id, interaction_id: int) -> Steps[None]:
        """Deletes one event, by the `id` that `interactions` gives it."""
        path = f"users/{segment(user_id)}/interactions/{segment(interaction_id)}"
        return self._call("DELETE", path, repeatable=False)

    @Operation
    def recommend(
        self,
        user_id: Id | None = None,
        *,
        history: Sequence[Id] | None = None,
        basket: Sequence[Id] | None = None,
        **page: Unpack[Page],
    ) -> Steps[ItemList]:
        """The best items for a user, a `history` of item ids (oldest first) or a `basket`."""
        if user_id is not None and history is None and basket is None and "exclude" not in page:
            return self._get(f"users/{segment(user_id)}/recommendations", **page)
        # Thousands of ids fit in a body, but not in an address.
        return self._call(
            "POST",
            "recommendations",
            _given(user_id=user_id, history=history, basket=basket, **page),
        )

    @Operation
    def recommend_many(
        self, user_ids: Iterable[Id], **filters: Unpack[Filters]
    ) -> Steps[list[ItemList]]:
        """One list for each of any number of users, in order."""
        answers = yield from self._in_parts(
            "POST",
            "recommendations/batch",
            listed(user_ids),
            encoding.USERS_PER_BATCH,
            lambda some: {"user_ids": some, **filters},
        )
        return [result for answer in answers for result in answer["results"]]

    @Operation
    def rerank(
        self,
        user_id: Id,
        items: Iterable[Id],
        *,
        scores: Iterable[float] | None = None,
        weight: float | None = None,
    ) -> Steps[ItemList]:
        """Your own candidates in the best order. `weight` is the model's share beside `scores`."""
        given = None if scores is None else list(map(float, scores))
        body = _given(items=listed(items), scores=given, weight=weight)
        return self._call("POST", f"users/{segment(user_id)}/rerank", body)

    @Operation
    def similar(
        self, item_id: Id, *, user_id: Id | None = None, **page: Unpack[Page]
    ) -> Steps[ItemList]:
        """Alternatives to this item, less what the user has seen."""
        return self._get(f"items/{segment(item_id)}/similar", user_id=user_id, **page)

    @Operation
    def together(
        self, item_id: Id, *, user_id: Id | None = None, **page: Unpack[Page]
    ) -> Steps[ItemList]:
        """What is bought in the same order as this item, less what the user has seen."""
        return self._get(f"items/{segment(item_id)}/together", user_id=user_id, **page)

    @Operation
    def audience(
        self, item_id: Id, *, k: int | None = None, seen: schemas.Seen | None = None
    ) -> Steps[list[schemas.AudienceEntry]]:
        """The users who are likeliest to want this item, best first."""
        answer = yield from self._get(f"items/{segment(item_id)}/audience", k=k, seen=seen)
        return list(answer["users"])

    @Operation
    def trending(self, *, window: str | None = None, **page: Unpack[Page]) -> Steps[ItemList]:
        """What is popular lately, or within a `window` such as `6h`."""
        return self._get("trending", window=window, **page)

    @Operation
    def newest(self, **page: Unpack[Page]) -> Steps[ItemList]:
        """What was most lately published, or else first seen."""
        return self._get("newest", **page)

    @Operation
    def why_not(
        self,
        item_id: Id,
        user_id: Id | None = None,
        *,
        history: Sequence[Id] | None = None,
        basket: Sequence[Id] | None = None,
        similar_to: Id | None = None,
        together_with: Id | None = None,
        **filters: Unpack[Filters],
    ) -> Steps[schemas.WhyNot]:
        """An item's rank in a list of `recommend`, `similar` or `together`, or what bars it."""
        body = _given(item_id=item_id, user_id=user_id, history=history, **filters)
        body |= _given(basket=basket, similar_to=similar_to, together_with=together_with)
        return self._call("POST", "recommendations/why-not", body)

    @Operation
    def placement_items(
        self,
        name: str,
        user_id: Id | None = None,
        *,
        item_id: Id | None = None,
        basket: Sequence[Id] | None = None,
        **page: Unpack[Page],
    ) -> Steps[schemas.PlacementList]:
        """A placement's list. Filters apply besides its own."""
        path = f"placements/{segment(name)}/items"
        return self._get(path, user_id=user_id, item_id=item_id, basket=basket, **page)

    @Operation
    def page(
        self,
        placements: Sequence[str],
        user_id: Id | None = None,
        *,
        item_id: Id | None = None,
        basket: Sequence[Id] | None = None,
        **filters: Unpack[Filters],
    ) -> Steps[dict[str, schemas.PlacementList]]:
        """The lists of several placements by name, with no item twice."""
        body = _given(
            placements=listed(placements), user_id=user_id, item_id=item_id, basket=basket
        )
        return dict((yield from self._call("POST", "pages", {**body, **filters}))["results"])

    @Operation
    def placements(self) -> Steps[list[schemas.Placement]]:
        return list((yield from self._get("placements"))["placements"])

    @Operation
    def placement(self, name: str) -> Steps[schemas.Placement]:
        """Its definition, with warnings about rules that match no item."""
        return self._get(f"placements/{segment(name)}")

    @Operation
    def save_placement(self, name: str, definition: schemas.Definition) -> Steps[schemas.Placement]:
        """It holds from the next call on every server."""
        return self._call("PUT", f"placements/{segment(name)}", definition)

    @Operation
    def preview_placement(
        self,
        name: str,
        definition: schemas.Definition,
        user_id: Id | None = None,
        *,
        item_id: Id | None = None,
        basket: Sequence[Id] | None = None,
    ) -> Steps[schemas.PlacementList]:
        """The list that a definition would give. Nothing is saved."""
        body = _given(definition=definition, user_id=user_id, item_id=item_id, basket=basket)
        return self._call("POST", f"placements/{segment(name)}/preview", body)

    @Operation
    def placement_versions(self, name: str) -> Steps[list[schemas.PlacementVersion]]:
        """Newest first."""
        return list((yield from self._get(f"placements/{segment(name)}/versions"))["versions"])

    @Operation
    def rollback_placement(self, name: str, version: int | None = None) -> Steps[schemas.Placement]:
        """Saves an earlier version again, by default the one before."""
        path = f"placements/{segment(name)}/rollback"
        return self._call("POST", path, _given(version=version), repeatable=version is not None)

    @Operation
    def delete_placement(self, name: str) -> Steps[None]:
        return self._call("DELETE", f"placements/{segment(name)}", repeatable=False)

    @Operation
    def presets(self) -> Steps[dict[str, schemas.Definition]]:
        """Definitions for the usual pages."""
        return dict((yield from self._get("presets"))["presets"])

    @Operation
    def report(
        self,
        by: Literal["placements", "days", "positions", "items", "models"] = "placements",
        *,
        start: date | str | None = None,
        end: date | str | None = None,
        placement: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[schemas.ReportRow]]:
        """Lists, clicks, purchases and credited revenue, from one UTC day to another, inclusive."""
        query: dict[str, Any] = {"from": start, "to": end, "placement": placement, "limit": limit}
        return list((yield from self._get(f"reports/{by}", **query))[by])

    @Operation
    def experiments(self) -> Steps[list[schemas.Experiment]]:
        return list((yield from self._get("experiments"))["experiments"])

    @Operation
    def experiment(self, name: str) -> Steps[schemas.Experiment]:
        return self._get(f"experiments/{segment(name)}")

    @Operation
    def start_experiment(
        self,
        name: str,
        placements: Sequence[str],
        arms: Mapping[str, schemas.Arm],
        *,
        method: Literal["split", "interleave"] = "split",
    ) -> Steps[schemas.Experiment]:
        """The first arm is the control."""
        body = {"placements": listed(placements), "method": method, "arms": dict(arms)}
        return self._call("PUT", f"experiments/{segment(name)}", body)

    @Operation
    def stop_experiment(self, name: str, *, adopt: str | None = None) -> Steps[schemas.Experiment]:
        """With `adopt`, its placements take that arm's settings."""
        return self._call("POST", f"experiments/{segment(name)}/stop", _given(adopt=adopt))

    @Operation
    def delete_experiment(self, name: str) -> Steps[None]:
        return self._call("DELETE", f"experiments/{segment(name)}", repeatable=False)

    @Operation
    def new_visitor(self) -> Steps[schemas.Visitor]:
        """An anonymous visitor's id, and a token that a client can take as its key."""
        return self._call("POST", "visitors")

    @Operation
    def link_visitor(self, token: str) -> Steps[bool]:
        """Merges that anonymous visitor into the user whose token is this client's key."""
        return bool((yield from self._call("POST", "visitors/link", {"token": token}))["merged"])

    @Operation
    def replace_items(self, items: Item | Iterable[Item]) -> Steps[int]:
        """Replaces each item, but for flags that are not given. Returns how many changed."""
        return self._change_items("PUT", items)

    @Operation
    def update_items(self, items: Item | Iterable[Item]) -> Steps[int]:
        """Changes only the given fields and attributes. Returns how many items changed."""
        return self._change_items("PATCH", items)

    @Operation
    def item(self, item_id: Id) -> Steps[Item]:
        return self._get(f"items/{segment(item_id)}")

    @Operation
    def delete_item(self, item_id: Id) -> Steps[None]:
        """It is never recommended again, unless `replace_items` brings it back."""
        return self._call("DELETE", f"items/{segment(item_id)}")

    @Operation
    def merge(self, user_id: Id, *, from_id: Id) -> Steps[bool]:
        """Makes another id's events, past and future, this user's. False if they were already."""
        answer = yield from self._call("POST", f"users/{segment(user_id)}/merge", {"from": from_id})
        return bool(answer["merged"])

    @Operation
    def erase(self, user_id: Id) -> Steps[schemas.Erased]:
        """Erases a user, with every id merged into them, and says what was removed."""
        return self._call("DELETE", f"users/{segment(user_id)}", repeatable=False)

    @Operation
    def models(self) -> Steps[list[schemas.Model]]:
        """The versions with their scores, newest first."""
        return list((yield from self._get("models"))["models"])

    @Operation
    def activate(self, version: str) -> Steps[None]:
        yield from self._call("POST", f"models/{segment(version)}/activate")

    @Operation
    def rollback(self) -> Steps[str]:
        """Activates the version that was active before this one, and returns it."""
        return str((yield from self._call("POST", "models/rollback", repeatable=False))["version"])

    @Operation
    def train(self, model: str | None = None, *, force: bool = False) -> Steps[schemas.Job]:
        """Queues a training, which a `deepcf worker` runs."""
        return self._call("POST", "jobs", _given(model=model, force=force), repeatable=False)

    @Operation
    def jobs(self) -> Steps[list[schemas.Job]]:
        return list((yield from self._get("jobs"))["jobs"])

    @Operation
    def job(self, job_id: str) -> Steps[schemas.Job]:
        return self._get(f"jobs/{segment(job_id)}")

    @Operation
    def cancel(self, job_id: str) -> Steps[schemas.Job]:
        return self._call("POST", f"jobs/{segment(job_id)}/cancel", repeatable=False)

    @Operation
    def trainable(self) -> Steps[schemas.Trainable]:
        """The names that `train` takes."""
        return self._get("overview/trainable")

    @Operation
    def totals(self) -> Steps[schemas.Totals]:
        """The numbers of users, items and events."""
        return self._get("overview/totals")

    @Operation
    def days(self, *, cursor: int | None = None) -> Steps[schemas.Days]:
        """One page of events by day, newest first."""
        return self._get("overview/days", cursor=cursor)

    @Operation
    def find_users(self, words: str, *, cursor: int | None = None) -> Steps[schemas.Found[str]]:
        return self._get("overview/users", q=words, cursor=cursor)

    @Operation
    def find_items(self, words: str, *, cursor: int | None = None) -> Steps[schemas.Found[Item]]:
        return self._get("overview/items", q=words, cursor=cursor)

    @Operation
    def recent(self, user_id: Id) -> Steps[schemas.Recent]:
        """A user's newest events, with titles."""
        return self._get("overview/history", user_id=user_id)

    @Operation
    def facets(self) -> Steps[schemas.Facets]:
        """The catalogue's categories, and its attributes with their commonest values."""
        return self._get("overview/facets")

    @Operation
    def imports(self) -> Steps[list[schemas.Import]]:
        """The newest imports, newest first."""
        return list((yield from self._get("overview/imports"))["imports"])

    @Operation
    def status(self) -> Steps[schemas.Status]:
        """The model that the server really serves, and the workers that are answering."""
        return self._get("overview/status")

    @Operation
    def live(self) -> Steps[None]:
        """Raises unless the process answers."""
        yield from self._get("health/live")

    @Operation
    def ready(self) -> Steps[schemas.Ready]:
        """Raises unless the database answers and the active model, if any, is loaded."""
        return self._get("health/ready")

    @Operation
    def metrics(self) -> Steps[str]:
        """In Prometheus' text format."""
        request = self._http.build_request("GET", "metrics")
        return (yield from exchange(request, self._retries, repeatable=True)).text

    def _get(self, path: str, **query: Any) -> Steps[Any]:
        return self._call("GET", path, query=_given(**query))

    def _call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, Any] | None = None,
        repeatable: bool = True,
    ) -> Steps[Any]:
        content = None if body is None else encoded(body)
        request = self._http.build_request(method, path, params=query or None, content=content)
        response = yield from exchange(request, self._retries, repeatable=repeatable)
        return response.json() if response.content else None

    def _change_items(self, method: str, items: Item | Iterable[Item]) -> Steps[int]:
        answers = yield from self._in_parts(method, "items", listed(items))
        return sum(answer["changed"] for answer in answers)

    def _in_parts(
        self,
        method: str,
        path: str,
        rows: list[Any],
        most_rows: int = encoding.ROWS_PER_REQUEST,
        body_of: Callable[[list[Any]], object] = list,
    ) -> Steps[list[Any]]:
        answers, room = [], encoding.BODY_BYTES - len(encoded(body_of([]))) + len("[]")
        # Cut in full first, so that a row that is not JSON fails before anything is sent.
        for part in list(parts(rows, most_rows, room)):
            try:
                answers.append((yield from self._call(method, path, body_of(rows[part]))))
            except DeepCFError as error:
                error.pending = rows[part.start :]
                if part.start:
                    error.add_note(f"The first {part.start:,} rows succeeded. See `pending`.")
                raise
        return answers


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
