"""CARFeedback's times under protocol `recbole`, where they come from the atomic files' columns."""

import numpy as np
import pandas as pd
import pytest
import torch

from tests.support import DAY, prepared, write_log

COLUMNS = {"inter": ["session_id", "item_id", "timestamp", "dwell"], "item": ["item_id", "published"]}
PLAIN = {"protocol": "recbole", "load_col": COLUMNS}


def scores(name, model="CARFeedback", changed=None, dwell="derived", **settings):
    session, place = np.divmod(np.arange(150), 5)
    clicks = {"session_id": session, "item_id": session + place, "timestamp": DAY + 5000 * session + 60 * place}
    tables = pd.DataFrame(clicks | {"dwell": 60}), pd.DataFrame({"item_id": range(34), "published": np.arange(34) ** 2})
    for table in tables:
        if changed in table:
            table[changed] += 3600
    trainer, _, _, test = prepared(model, write_log(name, *tables, dwell=dwell), **PLAIN | settings)
    return trainer.model.eval().full_sort_predict(test.dataset[:])


@pytest.mark.parametrize("model", ["CARFeedback", "TCAR"])
def test_each_column_changes_the_scores(model):
    usual = scores("usual", model)
    assert torch.equal(scores("again", model), usual)
    for column in ("dwell", "timestamp", "published"):
        assert not torch.equal(scores(column, model, column), usual)


def test_the_last_reading_time_counts_only_if_it_was_logged():
    assert not torch.equal(scores("logged", dwell="logged"), scores("derived"))


def test_the_times_are_those_of_our_protocols(small):
    settings = small | {"time_zone": "Asia/Kathmandu"}
    trainer, _, _, test = prepared("CARFeedback", **settings, protocol="recbole")
    assert trainer.model.use_reading_time  # a converted dataset needs no load_col
    ours = prepared("CARFeedback", **settings)[1].dataset
    feedback, dataset = trainer.model.feedback, test.dataset
    items = dataset.token2id("item_id", ours.id2token("item_id", np.arange(1, ours.item_num)))
    assert torch.equal(feedback.publish_calendar(dataset)[items], ours.catalogue.feature("publish_calendar")[1:])

    batch = dataset[:]
    seconds = batch["timestamp_list"][:, 0].double().numpy() + ours.fold.log.manifest["time_origin"]
    local = pd.to_datetime(seconds, unit="s") + pd.Timedelta("5h45min")
    assert feedback.click_calendar(batch)[:, 0].tolist() == [[time.weekday() + 1, time.hour + 1] for time in local]
