"""What a file's types and ratings mean."""

import io

import pytest

from app.ingest.export import write_export
from app.schemas.records import Interaction
from app.settings import Settings
from app.store.engine.database import Database
from app.store.event_types import list_types, set_role
from app.store.interactions import add_interactions
from deepcf.errors import DeepCFError

ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def ratings(*values, column="rating", user="u"):
    return f"user,item,{column}\n" + "".join(
        f"{user},{at},{one}\n" for at, one in enumerate(values)
    )


def types(importer):
    with importer.database.read() as transaction:
        return {one.name: (one.role, one.scale) for one in list_types(transaction, {})}


def set_type(importer, name, role, scale=None):
    with importer.database.write() as transaction:
        set_role(transaction, {}, name, role, scale)


def test_a_type_with_no_role_stops_the_import_until_it_has_one(importer):
    content = "user,item,type\nu,a,view\nu,b,lent\nu,c,lent\nu,d,Gave away\n"
    with pytest.raises(DeepCFError, match=r"'lent' \(2\), 'Gave away' \(1\).*types set lent ROLE"):
        importer.events(ratings(9), content)
    assert (importer.stored(), types(importer)) == ([], {})
    set_type(importer, "lent", "consumed")
    set_type(importer, "gave_away", "ignored")
    assert importer.events(content) == (4, 4, 0, 0)


@ON_SQLITE
@pytest.mark.parametrize(
    ("values", "scale"),
    [([1, 1, 2], 5), ([0.5, 5], 5), ([1, 7], 10), (['"8,5"', 3], 10), ([80, 35], 100), ([0, 1], 1)],
)
@pytest.mark.parametrize("column", ["rating", "Stars"])
def test_a_rating_column_gives_the_type_and_its_scale(importer, values, scale, column):
    importer.events(ratings(*values, "", column=column))
    assert types(importer) == {"rating": ("rated", scale), "": ("consumed", None)}
    assert importer.summary.scales == {"rating": scale}


@ON_SQLITE
def test_a_quantity_is_no_rating_and_a_view_stays_a_view(importer):
    importer.events(
        ratings(1, column="quantity"), "user,item,type,rating\nv,a,watch,1\nv,a,view,1\n"
    )
    importer.events(ratings(2), type="purchase")
    assert [row.type for row in importer.stored()] == [None, "rating", "view", "purchase"]


@ON_SQLITE
@pytest.mark.parametrize(
    ("before", "values"),
    [([], [4] * 30 + [55]), ([], [3, 4000]), ([4, 5], [9]), ([9], [4] * 200)],
    ids=["a typo", "play counts", "a higher scale", "a lower scale"],
)
def test_a_scale_in_doubt_stops_the_import_until_it_is_set(importer, before, values):
    importer.events(ratings(*before, "", user="earlier"))
    with pytest.raises(DeepCFError, match="deepcf types set rating rated --scale"):
        importer.events(ratings(*values))
    assert len(importer.stored()) == len(before) + 1
    set_type(importer, "rating", "rated", 5)
    assert importer.events(ratings(*values))[1] == len(values)


def test_ratings_that_the_first_release_stored_with_no_type_are_not_stored_again(importer):
    old = [
        Interaction("u", "a", None, 900_000_000 * 10**6, 1.0),
        Interaction("u", "b", "watch", None, 4.0),
        Interaction("u", "b", "watch", None, 4.0, occurrence=1),
        Interaction("u", "c", None, None, 2.0, "e1"),
    ]
    with importer.database.write() as transaction:
        add_interactions(transaction, [old], all_or_nothing=True)
    content = "user,item,type,time,rating,event_id\nu,a,,900000000,1,\nu,b,watch,,4,\n"
    content += "u,b,watch,,4,\nu,c,,,2,e1\n"
    assert importer.events(content) == (4, 0, 4, 0)
    assert "types set '' rated" in importer.summary.files[0].notes[-1]
    assert importer.events(content + "u,d,,,5,\n") == (5, 1, 4, 0)
    assert importer.events(content + "u,d,,,5,\n") == (5, 0, 5, 0)


def test_an_export_keeps_roles_and_scales_and_the_lack_of_a_role(importer, tmp_path):
    set_type(importer, "lent", "browsed")
    set_type(importer, "", "rated", 20)
    importer.events(ratings(3, 9))
    with importer.database.write() as transaction:
        rows = [Interaction("u", "i", "odd"), Interaction("u", "i", "review", value=8.0)]
        add_interactions(transaction, [rows], all_or_nothing=True)
        write_export(transaction, text := io.StringIO())
    before = types(importer)
    assert importer.events(text.getvalue())[1] == 0
    with Database.open(Settings(home=tmp_path / "other")) as importer.database:
        importer.events(text.getvalue())
        assert types(importer) == before
    assert (before["odd"], before["review"]) == ((None, None), ("rated", 5))


@ON_SQLITE
def test_the_first_releases_export_opens_whole_and_its_types_keep_their_roles(importer):
    lines = [
        '{"deepcf_record":"item","deleted":false,"item_id":"i","title":null,"categories":[],'
        '"available":true,"attributes":{}}',
        '{"user_id":"u","item_id":"i","type":"lent"}',
        '{"user_id":"u","item_id":"i","type":"rating","value":8.0}',
    ]
    assert importer.events("\n".join(lines)) == (3, 3, 0, 0)
    assert types(importer) == {"lent": ("consumed", None), "rating": ("rated", 10)}
