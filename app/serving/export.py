"""Lists for many users, from the same service that the routes call, and files of them."""

import csv
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from pydantic_core import to_json

from app.ingest.output import escape_formula, open_output
from app.ingest.summary import ProgressCallback
from app.schemas.recommendations import Filters, ItemList
from app.serving.service import OFFLINE_BATCH_SIZE, Service
from app.store.users import user_ids_after


async def lists_for(
    service: Service, user_ids: list[str], filters: Filters
) -> AsyncIterator[tuple[str, ItemList]]:
    for start in range(0, len(user_ids), OFFLINE_BATCH_SIZE):
        names = user_ids[start : start + OFFLINE_BATCH_SIZE]
        lists = [one async for part in service.recommend_batch(names, filters) for one in part]
        for name, item_list in zip(names, lists, strict=True):
            item_list.pop("next_cursor", None)
            yield name, item_list


async def lists_for_all(
    service: Service, filters: Filters, progress: ProgressCallback
) -> AsyncIterator[tuple[str, ItemList]]:
    """For every user who existed when it began."""
    key, end = -1, await service.read(lambda reading: reading.state.next_user)
    while users := await service.read(partial(user_ids_after, key=key, end=end)):
        key = max(users)
        async for one in lists_for(service, list(users.values()), filters):
            yield one
        progress("recommending", key / end)


async def write_lists(lists: AsyncIterator[tuple[str, ItemList]], path: Path | None) -> int:
    as_csv, count = path is not None and ".csv" in path.suffixes, 0
    with open_output(path) as file:
        writer = csv.writer(file)
        if as_csv:
            writer.writerow(["user_id", "rank", "item_id", "score", "title"])
        async for name, item_list in lists:
            count += 1
            if not as_csv:
                file.write(to_json({"user_id": name, **item_list}).decode() + "\n")
                continue
            for rank, entry in enumerate(item_list["items"], 1):
                user, item, title = map(
                    escape_formula, (name, entry["item_id"], entry.get("title", ""))
                )
                writer.writerow([user, rank, item, entry["score"], title])
    return count
