"""Lists for many users, streamed, from the same recommender that the API uses."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from app.ingest.output import escape_formula, open_output
from app.ingest.summary import ImportProgress
from app.registry.checkpoints import Checkpoints
from app.schemas.fields import checked_id
from app.schemas.recommendations import Filters, ItemList, RecommendQuery
from app.serving.recommender import Recommender
from app.serving.state.history_cache import NO_HISTORY
from app.settings import Settings
from app.store.engine.database import Database, Transaction
from app.store.users import user_ids_after
from deepcf.errors import DeepCFError

USERS_PER_BATCH = 192


def checked_request(arguments: dict[str, Any], user_ids: Sequence[str]) -> Filters:
    given = {name: arguments[name] for name in Filters.model_fields if arguments[name] is not None}
    try:
        for user_id in user_ids:
            checked_id(user_id)
        return Filters(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise DeepCFError(
            f"--{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}."
        ) from None
    except ValueError as error:
        raise DeepCFError(f"A user id {error}; correct it.") from None


def lists_for(
    database: Database,
    settings: Settings,
    user_ids: list[str] | None,
    filters: Filters,
    report: ImportProgress,
) -> Iterator[tuple[str, ItemList]]:
    """For these users or, given None, for everyone, as the database stood at one instant."""
    recommender = Recommender(database, settings)
    recommender.refresh()
    if version := recommender.activated:
        recommender.use(recommender.prepare(version, Checkpoints(settings).load(version)))
    with database.read() as transaction, ThreadPoolExecutor(1) as reader:
        recommender.catch_up(transaction)
        recommender.finish_cold_start()
        builder = recommender.builder()
        parts = iter([user_ids]) if user_ids else _everyone(transaction, report)

        def read_part() -> tuple[list[str], dict[str, Any]]:
            names = next(parts, [])
            return names, recommender.histories(transaction, names)

        reading = reader.submit(read_part)
        while (part := reading.result())[0]:
            reading = reader.submit(read_part)  # the database works while this part is scored
            names, known = part
            histories = [known.get(name, NO_HISTORY) for name in names]
            answers = builder.recommend(
                [RecommendQuery(filters, name) for name in names], histories
            )
            for name, answer in zip(names, answers, strict=True):
                answer.pop("next_cursor", None)
                yield name, answer


def write_lists(lists: Iterable[tuple[str, ItemList]], path: Path | None) -> int:
    as_csv, count = path is not None and ".csv" in path.suffixes, 0
    with open_output(path) as file:
        writer = csv.writer(file)
        if as_csv:
            writer.writerow(["user_id", "rank", "item_id", "score", "title"])
        for name, answer in lists:
            count += 1
            if as_csv:
                writer.writerows(
                    [
                        escape_formula(name),
                        rank,
                        escape_formula(entry["item_id"]),
                        entry["score"],
                        escape_formula(entry.get("title", "")),
                    ]
                    for rank, entry in enumerate(answer["items"], 1)
                )
            else:
                file.write(to_json({"user_id": name, **answer}).decode() + "\n")
    return count


def _everyone(transaction: Transaction, report: ImportProgress) -> Iterator[list[str]]:
    key = -1
    while users := user_ids_after(transaction, key, USERS_PER_BATCH):
        key = max(users)
        report("recommending", key / transaction.state.next_user)
        yield list(users.values())
