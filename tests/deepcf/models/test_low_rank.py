import numpy as np
import torch

from deepcf.data.events import Events
from deepcf.data.histories import Histories, SeenWindow
from deepcf.models.id_based.low_rank import CHECKED_USERS, FITTED_USERS, LowRankApproximation
from deepcf.models.id_based.ncf import Ncf
from deepcf.ranking.constraints import RankRequest
from tests.support.planted import planted_checkpoint, ranker_of

USERS, ITEMS = FITTED_USERS + CHECKED_USERS + 50, 1200


def test_scores_that_no_few_items_predict_get_no_sketch():
    torch.manual_seed(0)
    assert LowRankApproximation.of(torch.randn(USERS, ITEMS)) is None
    assert LowRankApproximation.of(torch.full((USERS, ITEMS), torch.nan)) is None


@torch.no_grad()
def test_lists_from_a_sketch_are_those_from_scoring_every_item():
    torch.manual_seed(0)
    config = planted_checkpoint("deepcf-a").model.config
    model = Ncf(config, ITEMS, USERS)
    model.users = torch.arange(USERS)
    for embeddings in (model.user_embeddings, model.item_embeddings):
        embeddings.normal_(0, 0.3)
    model.prepare()
    assert not model.score_all_is_exact
    histories = Histories.of(Events.of(np.arange(USERS), np.zeros(USERS)))
    ask = RankRequest(10, np.ones(ITEMS, dtype=bool), "include")
    lists = ranker_of(model, Events.of([], [])).top(histories, [ask] * USERS, SeenWindow(0))
    exact = model.predict(model.users, torch.arange(ITEMS).expand(USERS, -1)).topk(10).values
    np.testing.assert_allclose(np.stack([one.scores for one in lists]), exact, atol=1e-5)
