"""Lists for many users, from the same service that the routes call, and files of them."""

import asyncio
import csv
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from pydantic_core import to_json

from app.ingest.output import csv_cell, open_output
from app.ingest.summary import ProgressCallback
from app.schemas.placements import Context, PageQuery
from app.schemas.recommendations import ItemList
from app.serving.service import OFFLINE_BATCH_SIZE, Service
from app.store.users import user_ids_after

type Lists = AsyncIterator[tuple[str, ItemList]]  # each with its user's id
# Gives the lists of some users, in order.
type Lister = Callable[[list[str]], Awaitable[Sequence[ItemList]]]


def lister(service: Service, placement: str | None, context: Context) -> Lister:
    """Of a placement's lists, or else of the plain ones."""

    async def plain(user_ids: list[str]) -> Sequence[ItemList]:
        return [one async for part in service.recommend_batch(user_ids, context) for one in part]

    async def of_placement(user_ids: list[str]) -> Sequence[ItemList]:
        pages = (PageQuery([placement or ""], context, user_id) for user_id in user_ids)
        lists = await asyncio.gather(*map(service.placement, pages))
        await service.recorder.record()
        return lists

    return plain if placement is None else of_placement


async def lists_for(listed: Lister, user_ids: list[str]) -> Lists:
    for start in range(0, len(user_ids), OFFLINE_BATCH_SIZE):
        names = user_ids[start : start + OFFLINE_BATCH_SIZE]
        for name, item_list in zip(names, await listed(names), strict=True):
            item_list.pop("next_cursor", None)
            yield name, item_list


async def lists_for_all(service: Service, listed: Lister, progress: ProgressCallback) -> Lists:
    """For every user who existed when it began."""
    end = await service.read(lambda reading: reading.state.next_user)

    async def after(key: int) -> dict[int, str]:
        users = await service.read(partial(user_ids_after, key=key, end=end))
        if users:
            await service.preload(list(users.values()))
        return users

    users = await after(-1)
    while users:
        following = asyncio.create_task(after(key := max(users)))
        try:
            async for one in lists_for(listed, list(users.values())):
                yield one
            progress("recommending", key / end)
            users = await following
        finally:
            following.cancel()


async def write_lists(lists: Lists, path: Path | None, more_columns: Sequence[str]) -> int:
    """`more_columns` of a CSV are the items' fields, or `list_id`."""
    as_csv, count = path is not None and ".csv" in path.suffixes, 0
    with open_output(path) as file:
        writer = csv.writer(file)
        if as_csv:
            more = map(csv_cell, more_columns)
            writer.writerow(["user_id", "rank", "item_id", "score", "title", *more])
        async for name, item_list in lists:
            count += 1
            if not as_csv:
                file.write(to_json({"user_id": name, **item_list}).decode() + "\n")
                continue
            for rank, entry in enumerate(item_list["items"], 1):
                cells = [name, rank, entry["item_id"], entry["score"], entry.get("title")]
                if more_columns:
                    known = {**entry.get("attributes", {}), "list_id": item_list.get("list_id")}
                    cells += map(known.get, more_columns)
                writer.writerow(map(csv_cell, cells))
    return count
