from dataclasses import replace

import pytest
import torch

from deepcf.checkpoint import Checkpoint
from deepcf.data.histories import Histories
from tests.support import described
from tests.support.planted import (
    ITEMS,
    all_scores,
    planted_checkpoint,
    planted_events,
    planted_snapshot,
    ranker_of,
)
from training.engine.context import RunContext, choose_device
from training.engine.loop import FitConfig, Objective, fit
from training.evaluation.results import Evaluation
from training.hyperparams.options import Options
from training.pipeline import train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
LIVE = "deepcf-a-live"


@pytest.fixture
def run():
    return RunContext(device=choose_device("cuda"))


def lead(checkpoint):
    return Evaluation.model_validate(checkpoint.scores).ndcg_delta(checkpoint.name)


@pytest.mark.parametrize("name", [LIVE, "deepcf-a", "neumf", "bpr"])
def test_it_learns_the_planted_groups_as_well_as_a_cpu(run, name):
    on_gpu = lead(train(planted_snapshot(), name, Options(), run))
    assert on_gpu.low > 0
    assert on_gpu.value > lead(planted_checkpoint(name)).low


def test_it_learns_a_catalogues_text(run):
    checkpoint = train(described.snapshot(), LIVE, Options(), run)
    text = torch.nn.functional.normalize(checkpoint.model.encoder.described)
    printer, other_printer, mower = (
        text[checkpoint.item_ids.index(one)] for one in ("office-red", "office-navy", "garden-red")
    )
    assert printer @ other_printer > printer @ mower + 0.3
    assert lead(checkpoint).low > 0


def test_its_checkpoint_gives_the_same_scores_on_a_cpu(run, tmp_path):
    train(planted_snapshot(), "deepcf-a", Options(), run).save(tmp_path / "saved")
    model, histories = Checkpoint.load(tmp_path / "saved").model, Histories.of(planted_events())
    on_cpu, users = all_scores(ranker_of(model), histories), model.encode(histories)
    model.cuda().prepare()
    on_gpu = model.predict(users.cuda(), torch.arange(ITEMS).cuda().expand(len(users), -1))
    torch.testing.assert_close(on_gpu.cpu(), on_cpu, atol=1e-3, rtol=1e-3)


class Chase(Objective):
    """Each batch pulls the weights somewhere else, so they depend on every batch and rate."""

    def __init__(self):
        super().__init__(torch.nn.ParameterList([torch.zeros(4)]), steps=20)

    def batches(self, epoch):
        points = (torch.arange(80.0) + epoch).sin().view(20, 4) + 1
        yield from points.to(self.network[0].device)

    def forward(self, batch):
        return (self.network[0] - batch).square().sum()


def test_its_steps_equal_a_cpus_even_after_an_interruption(run, tmp_path):
    def stop_in_the_second_epoch(progress):
        if progress.share > 0.5:
            raise KeyboardInterrupt

    config, run = FitConfig("chase", 3, 0.05), replace(run, resume_folder=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        fit(Chase(), config, replace(run, report=stop_in_the_second_epoch))
    curve = fit(on_gpu := Chase(), config, run)
    expected = fit(on_cpu := Chase(), config, RunContext())
    assert [one.loss for one in curve] == pytest.approx([one.loss for one in expected], rel=1e-4)
    torch.testing.assert_close(on_gpu.network[0], on_cpu.network[0], atol=1e-4, rtol=1e-4)
