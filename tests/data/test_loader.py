import numpy as np
import pytest
from torch.testing import assert_close

from recbole_newsfb.data import loader
from tests.support import prepared


@pytest.mark.parametrize("settings", [{}, {"freshness": True, "history": "reader"}])
def test_batches_made_together_equal_those_made_one_by_one(settings, small, monkeypatch):
    _, train, _, _ = prepared("GRU4Rec", **small | settings | {"train_batch_size": 100})
    epochs = []
    for rows in (1, 350):
        monkeypatch.setattr(loader, "ROWS_AT_ONCE", rows)
        train.random, train.staleness = np.random.default_rng(0), np.random.default_rng(1)
        epochs.append([batch.interaction for batch in train])
    assert len(epochs[0]) == len(train) > 3
    assert_close(*epochs, atol=0, rtol=0)
