from contextlib import closing

import pytest

from app.registry.checkpoints import Checkpoints
from app.schemas.recommendations import Filters, RecommendQuery
from app.schemas.records import ItemChange
from app.serving.recommender import Recommender
from app.store.items import change_items


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_two_models_serve_one_batch_and_both_follow_the_catalogue(database, settings, activate):
    versions, recommender = [activate("pairs"), activate()], Recommender(database, settings, None)
    with closing(recommender.poller):
        recommender.refresh()
        models = {one: recommender.prepare(Checkpoints(settings).load(one)) for one in versions}
        recommender.use(models, versions[1])
        with database.write() as transaction:
            changes = [ItemChange(item_id=item, categories=["mugs"]) for item in ("g1-0", "new")]
            change_items(transaction, changes, replace=True)
        filters = Filters(category=["mugs"], exclude=["g1-0"])
        lists = recommender.recommend(
            [RecommendQuery(filters, "u1", model_version=one) for one in (*versions, None)]
        )
    assert [one["model_version"] for one in lists] == [*versions, versions[1]]
    first, second, default = (one["items"][0]["score"] for one in lists)
    assert None not in (first, second)
    assert first != second == default
