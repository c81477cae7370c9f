"""Routes for the dashboard. Ids go in the query: a browser drops `.` and `..` from a path."""

from dataclasses import dataclass, replace
from typing import Annotated, get_args

from fastapi import Query, Request
from pydantic import AfterValidator, Field

from app.api.access import Access
from app.api.dependencies import ServiceDep
from app.api.routing import RouteTable
from app.schemas.fields import Id, checked_text
from app.schemas.records import ItemResponse, StrictModel
from app.serving.status import Status, training_needs
from app.store.facets import Facets, facets
from app.store.history import RecentInteractions, recent_interactions
from app.store.imports import Import, list_imports
from app.store.search import Found, search_items, search_users
from app.store.totals import Days, Totals, events_by_day, totals
from deepcf.config import ModelName

routes = RouteTable("overview")
RECENT_IMPORTS = 20


class PageQuery(StrictModel):
    cursor: int | None = Field(
        None, gt=-(2**31), lt=2**31, description="The `next_cursor` of the page before."
    )


class SearchQuery(PageQuery):
    q: Annotated[str, AfterValidator(checked_text)] = Field("", description="An id, or words.")


class UserQuery(StrictModel):
    user_id: Id


@dataclass(frozen=True)
class Trainable:
    default: str
    names: list[str]
    needs: list[str]  # what is missing for a training


@dataclass(frozen=True)
class Imports:
    imports: list[Import]


@routes.add("GET", "/overview/status", Access.ADMIN)
async def status(request: Request, service: ServiceDep) -> Status:
    """The model that this server really serves, and the workers that are answering."""
    return replace(await service.status(), demo=request.state.demo)


@routes.add("GET", "/overview/totals", Access.ADMIN)
async def count(service: ServiceDep) -> Totals:
    """The numbers of users, items and events. Many users or items are estimated."""
    return await service.read(totals)


@routes.add("GET", "/overview/days", Access.ADMIN)
async def days(page: Annotated[PageQuery, Query()], service: ServiceDep) -> Days:
    """Events by UTC day, newest first, without returns. The untimed come last, with `day` null."""
    roles = service.settings.roles
    return await service.read(lambda reading: events_by_day(reading, roles, page.cursor))


@routes.add("GET", "/overview/users", Access.ADMIN)
async def users(search: Annotated[SearchQuery, Query()], service: ServiceDep) -> Found[str]:
    """User ids that hold the words. A page may be empty and still have a `next_cursor`."""
    return await service.read(lambda reading: search_users(reading, search.q, search.cursor))


@routes.add("GET", "/overview/items", Access.ADMIN)
async def items(
    search: Annotated[SearchQuery, Query()], service: ServiceDep
) -> Found[ItemResponse]:
    """Items whose id or title holds the words. A page may be empty and have a `next_cursor`."""
    return await service.read(lambda reading: search_items(reading, search.q, search.cursor))


@routes.add("GET", "/overview/history", Access.ADMIN)
async def recent(whose: Annotated[UserQuery, Query()], service: ServiceDep) -> RecentInteractions:
    """A user's 100 newest interactions, with titles, and how many they have in all."""
    roles = service.settings.roles
    return await service.read(lambda reading: recent_interactions(reading, roles, whose.user_id))


@routes.add("GET", "/overview/facets", Access.ADMIN)
async def catalogue_facets(service: ServiceDep) -> Facets:
    """The catalogue's categories, and its attributes with their commonest values."""
    return await service.read(facets)


@routes.add("GET", "/overview/imports", Access.ADMIN)
async def imports(service: ServiceDep) -> Imports:
    """The newest twenty imports, newest first."""
    return Imports(await service.read(lambda reading: list_imports(reading, RECENT_IMPORTS)))


@routes.add("GET", "/overview/trainable", Access.ADMIN)
async def trainable(service: ServiceDep) -> Trainable:
    """The models that a job can train, and the data that it would still need."""
    needs = await service.read(lambda reading: training_needs(reading, service.settings))
    return Trainable(service.settings.model, list(get_args(ModelName)), needs)
