import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deepcf.models.layers.dropout import dropout
from deepcf.models.layers.tower import Tower


def plain(tower, p, q):
    """The paper's form: softmax(x) * x over the joined embeddings, through every layer."""
    x = torch.cat([p.expand(-1, q.shape[1], -1), q], -1)
    if tower.attention:
        x = torch.softmax(x, -1) * x * x.shape[-1]
    for layer in (tower.first, *tower.rest):
        x = layer(x).relu()
    return x


@given(st.integers(0, 1000), st.sampled_from([0.01, 1.0, 30.0, 1000.0]), st.booleans())
def test_the_factorised_first_layer_equals_the_plain_form(seed, scale, attention):
    torch.manual_seed(seed)
    tower = Tower(8, (16, 8, 4), attention=attention).double()
    p = (torch.randn(3, 1, 8).double() * scale).requires_grad_()
    q = torch.randn(3, 5, 8).double() * scale
    ours, theirs = tower(tower.project_user(p), tower.project_item(q)), plain(tower, p, q)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), p) for one in (ours, theirs)))


def test_huge_embeddings_stay_finite():
    tower, x = Tower(8, (16,), attention=True), torch.randn(4, 8) * 1e4
    assert tower(tower.project_user(x), tower.project_item(-x)).isfinite().all()


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(301, 333), 0.25)
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("attention", [True, False])
def test_the_one_pass_layer_has_the_values_and_gradients_of_the_plain_one(attention, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    tower, index = Tower(6, (12, 5), attention=attention), torch.randint(7, (4, 9))
    p, q = torch.randn(4, 1, 6, requires_grad=True), torch.randn(7, 6, requires_grad=True)
    results, extra = [], torch.randn(4, 9, 12, requires_grad=True)
    for run in (tower.at, lambda user, items, index, extra: tower(user, items.at(index), extra)):
        hidden = run(tower.project_user(p), tower.project_item(q), index, extra)
        slopes = torch.autograd.grad(hidden.square().sum(), [p, q, extra, *tower.parameters()])
        results.append([hidden, *slopes])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
