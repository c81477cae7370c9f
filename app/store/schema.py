"""The tables. Times are Unix microseconds.

Every write first locks the one row of `state`. So writes commit in the order of their revision
and sequence numbers on both databases, a reader can follow a table by those, and no two writers
can deadlock. Heartbeats and results are the exceptions, as no cache follows them. Whatever writes
results locks the row of `results_state`, after that of `state` if it needs both.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
    true,
)

REVISION = "0009"  # of the last migration
metadata = MetaData()
# SQLite makes a key the row's own address only when its type is spelled INTEGER.
Long = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)

state = Table(
    "state",
    metadata,
    Column("database_id", Text, primary_key=True),
    Column("erasure_key", Text, nullable=False),
    Column("revision", Long, nullable=False),  # raised by every write
    Column("removals", Long, nullable=False),  # raised when interactions are deleted
    Column("last_interaction", Long, nullable=False),
    Column("next_user", Integer, nullable=False),
    Column("next_item", Integer, nullable=False),
    Column("active_model", Text),
    # The highest revisions in `items` and, among existing users, in `users`.
    Column("items_changed", Long, nullable=False, server_default="0"),
    Column("users_changed", Long, nullable=False, server_default="0"),
    Column("roles_changed", Long, nullable=False, server_default="0"),  # a revision too
    Column("first_model", Long),  # when one was first activated. Items added since are launches.
    Column("placements_changed", Long, nullable=False, server_default="0"),  # a revision
)

_IS_GUEST = text("guest_order IS NOT NULL")
users = Table(
    "users",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),  # never reused
    Column("id", Text, unique=True),  # null for a guest, whom no request can name
    # The user whom this id was merged into, or its own key. Never a chain. Interactions stay
    # under the id that they came with, so a merge moves no rows.
    Column("owner", Integer, nullable=False, index=True),
    Column("revision", Long, nullable=False),  # on an owner: raised by a merge or a withdrawal
    Column("guest_order", Text),  # each order with no user has a row of its own
    Column("arms", Text),  # on an owner: those that a merge has fixed, as `experiment:arm ...`
    Index(
        "ix_users_guest_order",
        "guest_order",
        unique=True,
        sqlite_where=_IS_GUEST,
        postgresql_where=_IS_GUEST,
    ),
)

# The owners whose stored events have changed other than by a new one. An erased key stays here.
user_changes = Table(
    "user_changes",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("revision", Long, nullable=False, index=True),
)

items = Table(
    "items",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),  # 0, 1, 2... with no gaps
    Column("id", Text, nullable=False, unique=True),
    Column("title", Text),
    Column("categories", Json),
    Column("attributes", Json),
    Column("available", Boolean, nullable=False, server_default=true()),
    Column("deleted", Boolean, nullable=False, server_default=false()),
    Column("revision", Long, nullable=False, index=True),
    Column("published", Long),
    Column("expires", Long),
    Column("added", Long),  # when it joined the catalogue. Null if only events have named it.
    Column("description", Text),
    Column("group_id", Text),
    Column("recommendable", Boolean),  # null until an import or the shop has said
    # Only an undone import has named it. It is deleted until something names it again.
    Column("orphaned", Boolean, nullable=False, server_default=false()),
)

_HAS_EVENT_ID = text("event_id IS NOT NULL")
interactions = Table(
    "interactions",
    metadata,
    Column("seq", Long, primary_key=True, autoincrement=False),
    Column("user_key", Integer, nullable=False),
    Column("item_key", Integer, nullable=False),
    Column("type", Text),
    Column("time", Long),
    Column("value", Double),
    Column("event_id", Text),
    Column("ordered", Boolean, nullable=False),  # untimed, and in order by `seq`
    Column("order_id", Text),
    Column("price", Double),
    Column("list_id", Text),
    Column("fingerprint", Long, nullable=False),  # equal for duplicates of one user
    Index("ix_interactions_user", "user_key", "item_key", "fingerprint", unique=True),
    Index(
        "ix_interactions_event_id",
        "event_id",
        unique=True,
        sqlite_where=_HAS_EVENT_ID,
        postgresql_where=_HAS_EVENT_ID,
    ),
)

# Interactions, counted as they are written.
daily_counts = Table(
    "daily_counts",
    metadata,
    Column("type", Text, primary_key=True),  # empty for none
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("negative", Boolean, primary_key=True),  # whether their value is
    Column("events", Long, nullable=False),
    sqlite_with_rowid=False,
)

imports = Table(
    "imports",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("started", Long, nullable=False),
    Column("status", Text, nullable=False),
    Column("stored", Long, nullable=False),  # events, or items that it changed
)

# What each of an import's transactions needs for an undo, compressed.
import_parts = Table(
    "import_parts",
    metadata,
    Column("import_id", Integer, primary_key=True, autoincrement=False),
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("first_new", Long, nullable=False),  # its events before this `seq` were duplicates
    Column("data", LargeBinary, nullable=False),  # those events' `seq`, or the items' changes
)

type_roles = Table(
    "type_roles",
    metadata,
    Column("key", Text, primary_key=True),  # the same for every spelling of the name
    Column("name", Text, nullable=False),
    Column("role", Text),
    Column("scale", Double),
)

attribute_names = Table(
    "attribute_names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("items", Long, nullable=False),  # that have it
)

erasures = Table(
    "erasures",
    metadata,
    Column("hash_key", Text, primary_key=True),  # this database's, or an imported export's
    Column("digest", Text, primary_key=True),  # keyed hash of the id
    Column("time", Long, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("version", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("created", Long, nullable=False),
    Column("last_interaction", Long, nullable=False),  # of its snapshot
    Column("scores", Json, nullable=False),
    Column("refusal", Text),  # why the gate did not activate it
    Column("previous", Text),  # what a rollback from it activates
    Column("restored", Long),  # the last interaction when somebody went back to it
    Column("forced", Boolean, nullable=False, server_default=false()),  # past the gate
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("request", Json, nullable=False),
    Column("last_interaction", Long, nullable=False),
    Column("created", Long, nullable=False, index=True),
    Column("worker", Text),  # the fencing token of its lease, new for each attempt
    Column("heartbeat", Long),  # changes while that lease's worker lives
    Column("progress", Json),
    Column("finished", Long),
    Column("version", Text),
    Column("message", Text),
    Column("attempts", Integer, nullable=False, server_default="0"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("heartbeat", Long, nullable=False),  # in seconds, by the database's clock
    Column("job_id", Text),
)

# The highest version of each name is in force.
placements = Table(
    "placements",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("saved", Long, nullable=False),
    Column("definition", Json, nullable=False),
)

experiments = Table(
    "experiments",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # random: it seeds the arms
    Column("name", Text, nullable=False, unique=True),
    Column("definition", Json, nullable=False),
    Column("started", Long, nullable=False),
    Column("stopped", Long),
    Column("adopted", Text),
    Column("cap", Double),  # on one person's revenue, fixed from the spending before it started
)

# When each id was first shown a list of an experiment, and what the person has done since.
_IS_NEW = text("counted IS NULL")
exposures = Table(
    "exposures",
    metadata,
    Column("experiment", Integer, primary_key=True, autoincrement=False),
    Column("user_id", Text, primary_key=True, index=True),  # who may have no row in `users`
    Column("arm", Integer, nullable=False),
    Column("time", Long, nullable=False),
    Column("counted", Boolean),  # whether it is the person's first. Null until that is known.
    *(
        Column(name, Double, nullable=False, server_default="0")
        for name in ("bought", "bought_before", "revenue", "revenue_before")
    ),
    # Where it interleaves: their clicks on the items of each arm.
    Column("first_clicks", Double, nullable=False, server_default="0"),
    Column("second_clicks", Double, nullable=False, server_default="0"),
    Index("ix_exposures_new", "experiment", sqlite_where=_IS_NEW, postgresql_where=_IS_NEW),
)

# The sums over each arm's exposures, as they last stood on each day.
experiment_days = Table(
    "experiment_days",
    metadata,
    Column("experiment", Integer, primary_key=True, autoincrement=False),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("sums", Json, nullable=False),
)

results_state = Table(
    "results_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    # How far the crediting has followed `interactions`, `user_changes` and the roles.
    Column("last_interaction", Long, nullable=False),
    Column("users_changed", Long, nullable=False),
    Column("roles_changed", Long, nullable=False),
    Column("pruned_before", Long, nullable=False),  # earlier credits are in the totals alone
    Column("changes", Long, nullable=False),  # raised whenever an exposure's figures change
    Column("summed", Long, nullable=False),  # `changes`, when the experiments were last summed
)

recorded_lists = Table(
    "recorded_lists",
    metadata,
    Column("id", Long, primary_key=True, autoincrement=False),  # its second, then random bits
    Column("user_hash", Long, index=True),
    Column("content", LargeBinary, nullable=False),
)

# Each click and credited purchase, so that a later change can take it out of the totals again.
credits = Table(
    "credits",
    metadata,
    Column("seq", Long, primary_key=True, autoincrement=False),
    Column("user_key", Integer, nullable=False, index=True),
    Column("time", Long, nullable=False),
    Column("placement", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("item_key", Integer, nullable=False),
    Column("purchase", Boolean, nullable=False),
    Column("revenue", Double, nullable=False),
)

# Revenue is in whole ten-thousandths, so that adding and taking back leave no rounding error.
daily_results = Table(
    "daily_results",
    metadata,
    Column("dimension", Text, primary_key=True),  # model, position or item
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("placement", Text, primary_key=True),
    Column("name", Text, primary_key=True),  # a version, a position or an item's key
    Column("lists", Long, nullable=False),
    Column("clicks", Long, nullable=False),
    Column("purchases", Long, nullable=False),
    Column("revenue", Double, nullable=False),
    sqlite_with_rowid=False,
)

past_prices = Table(
    "past_prices",
    metadata,
    Column("item_key", Integer, primary_key=True, autoincrement=False),
    Column("until", Long, primary_key=True, autoincrement=False),
    Column("price", Double, nullable=False),
    sqlite_with_rowid=False,
)
