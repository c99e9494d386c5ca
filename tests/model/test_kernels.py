import pytest
import torch
from torch import nn
from torch.testing import assert_close

from recbole_newsfb.fastpath import kernels, products
from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.fastpath.products import product


@pytest.fixture(autouse=True)
def always_quick(monkeypatch):
    monkeypatch.setattr(products, "LEAST_PRODUCT", 1)
    monkeypatch.setattr(kernels, "LEAST_TANH", 1)
    monkeypatch.setattr(kernels, "LEAST_TABLE", 1)
    torch.manual_seed(0)


def assert_same_route(module, call, *inputs):
    def results(output):
        wanted = [*module.parameters(), *(x for x in inputs if x.requires_grad)]
        return output, *torch.autograd.grad(output.sin().sum(), wanted)

    with QuickKernels():
        quick = call(*inputs)
    assert_close(results(quick), results(call(*inputs)), atol=1e-4, rtol=1e-4)


def test_product_keeps_float32_precision_for_any_layout():
    left, right, bias = torch.randn(70, 130), torch.randn(130, 90), torch.randn(90)
    exact = (left.double() @ right.double() + bias).float()
    for a in (left, left.T.contiguous().T):
        for b in (right, right.T.contiguous().T, right.repeat(1, 2)[:, :90]):
            assert_close(product(a, b, bias), exact, atol=5e-5, rtol=0)


@pytest.mark.parametrize(("size", "bias"), [(1, True), (8, True), (40, False)])
def test_linear(size, bias):
    layer = nn.Linear(16, size, bias)
    assert_same_route(layer, lambda x: layer(x).relu_(), torch.randn(5, 3, 16, requires_grad=True))


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize("options", [{}, {"bias": False}, {"num_layers": 2}, {"bidirectional": True}])
def test_gru(steps, options):
    gru = nn.GRU(6, 10, batch_first=True, **options)
    for part in (0, 1):
        assert_same_route(gru, lambda x, part=part: gru(x)[part], torch.randn(7, steps, 6, requires_grad=True))


@pytest.mark.parametrize("bias", [True, False])
def test_gru_on_packed_lists(bias):
    gru, lengths = nn.GRU(6, 10, bias=bias), torch.randint(1, 6, (37,))

    def results(clicks):
        states, last = gru(nn.utils.rnn.pack_padded_sequence(clicks, lengths, enforce_sorted=False))
        return torch.cat([states.data, last[0]])

    assert_same_route(gru, results, torch.randn(5, 37, 6, requires_grad=True))


def test_gru_keeps_float32_precision_where_its_gates_saturate_and_passes_nan_on():
    gru, clicks = nn.GRU(1, 40, batch_first=True), torch.randn(500, 3, 1) * torch.logspace(-3, 4, 500).view(-1, 1, 1)
    clicks[0, 1], clicks[1, 0] = torch.nan, torch.inf
    with QuickKernels():
        states = gru(clicks)[0]
    assert_close(states, gru.double()(clicks.double())[0].float(), atol=1e-6, rtol=0, equal_nan=True)


def test_tanh():
    values = torch.linspace(-30, 30, 999, requires_grad=True)
    assert_same_route(nn.Tanh(), nn.Tanh(), values)


def test_look_ups_share_one_dense_gradient():
    table = nn.Embedding(50, 4, padding_idx=0)
    few, many = torch.tensor([[3, 3, 0], [7, 0, 0]]), torch.randint(50, (20, 3))
    assert_same_route(table, lambda a: torch.cat([table(a), table(a + 1)]), few)
    assert_same_route(table, lambda a, b: torch.cat([table(a), table(b)]) * table.weight.norm(), few, many)


def test_dropout_keeps_its_rate_and_its_mean():
    layer, ones = nn.Dropout(0.3), torch.ones(100_001, 3)
    with QuickKernels():
        kept = layer(ones)
        assert torch.equal(layer.eval()(ones), ones)
    assert_close(kept.unique(), torch.tensor([0, 1 / 0.7]), atol=1e-4, rtol=0)
    for lane in kept.flatten()[:300_000].view(-1, 4).T:  # each quarter of a random number
        assert (lane == 0).float().mean() == pytest.approx(0.3, abs=0.007)
