import copy

import pytest
import torch
from torch import nn

from recbole_newsfb.trainer.muon import Muon


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon to compare with")
def test_its_steps_are_those_of_torchs_muon_and_adam_also_after_a_reload():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(6, 12), nn.ReLU(), nn.Linear(12, 4), nn.GELU(), nn.Linear(4, 1))
    theirs, start, inputs = copy.deepcopy(ours), copy.deepcopy(ours), torch.randn(5, 64, 6)
    matrices, rest = [theirs[0].weight, theirs[2].weight], [theirs[0].bias, theirs[2].bias, *theirs[4].parameters()]
    plain = torch.optim.Muon(matrices, 0.01, weight_decay=0, adjust_lr_fn="match_rms_adamw")
    optimizers = [Muon(ours, 0.01, 0.0), plain, torch.optim.Adam(rest, 0.01)]
    for batch in inputs:
        for model in (ours, theirs):
            model.zero_grad()
            (model(batch)[:, 0] - batch.prod(dim=1)).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
        state, optimizers[0] = optimizers[0].state_dict(), Muon(ours, 0.01, 0.0)
        optimizers[0].load_state_dict(state)
    for mine, expected, first in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (mine - expected).norm() < 0.2 * (expected - first).norm()  # torch's works in bfloat16
