"""Lists for many users, streamed, from the same recommender that the API uses."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from app.checkpoints import Checkpoints
from app.fields import checked_id
from app.importing.output import inert, open_output
from app.importing.summary import Reporter
from app.serving.questions import Filters, ItemList, Recommend
from app.serving.recommender import Recommender
from app.settings import Settings
from app.store.database import Database
from app.store.people import user_ids_after
from deepcf.errors import DeepCFError

USERS_AT_ONCE = 256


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
    report: Reporter,
) -> Iterator[tuple[str, ItemList]]:
    """For these users or, given None, for everyone."""
    recommender = Recommender(database, settings)
    recommender.refresh()
    if version := recommender.activated:
        recommender.use(recommender.prepare(version, Checkpoints(settings).load(version)))
    for names in [user_ids] if user_ids else _everyone(database, report):
        for start in range(0, len(names), USERS_AT_ONCE):
            part = names[start : start + USERS_AT_ONCE]
            for name, answer in zip(
                part, recommender.answer([Recommend(filters, name) for name in part]), strict=True
            ):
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
                        inert(name),
                        rank,
                        inert(entry["item_id"]),
                        entry["score"],
                        inert(entry.get("title", "")),
                    ]
                    for rank, entry in enumerate(answer["items"], 1)
                )
            else:
                file.write(json.dumps({"user_id": name, **answer}, ensure_ascii=False) + "\n")
    return count


def _everyone(database: Database, report: Reporter) -> Iterator[list[str]]:
    key = -1
    while True:
        with database.read() as transaction:
            users = user_ids_after(transaction, key, 10 * USERS_AT_ONCE)
            report("recommending", (key + 1) / max(transaction.state.next_user, 1))
        if not users:
            return
        yield list(users.values())
        key = max(users)
