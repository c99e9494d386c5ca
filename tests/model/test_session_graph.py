from types import SimpleNamespace

import pytest
import torch

from recbole_newsfb import register
from recbole_newsfb.model.layers.graph import session_graph


@pytest.mark.parametrize("width", [1, 2, 9])
def test_equals_the_graph_that_gcsan_builds(width):
    register()
    from recbole.model.sequential_recommender import GCSAN

    torch.manual_seed(width)
    lists = torch.randint(1, 6, (200, width)) * (torch.arange(width) < torch.randint(width + 1, (200, 1)))
    torch.testing.assert_close(session_graph(lists), GCSAN._get_slice(SimpleNamespace(device="cpu"), lists))
