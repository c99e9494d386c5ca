import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional as F

from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import configure
from tests.support import prepared, write_log

SMALL = {"embedding_size": 12, "time_embedding_size": 4}


def clip(vectors):
    return vectors / vectors.norm(dim=-1, keepdim=True).clamp(min=1)


def by_the_authors_rules(model, batch, row):
    """The scores and the negative loss of one example."""
    length, theta = int(batch["item_length"][row]), clip(model.calendar.weight)
    items = batch["item_id_list"][row, :length]
    ids, content = model.item_embedding.weight, model.content(torch.arange(model.n_items))
    published = theta[model.publish_rows].flatten(1)
    x = torch.cat([clip(ids[items]) + model.position_embedding.weight[:length], clip(content[items])], dim=1)
    seconds = batch["reading_time_list"][row, :length]
    g = model.reading_time.weight[[0 if s < 0 else 1 + min(int(s.clamp(min=1).log2()), 10) for s in seconds]]
    weekday, hour = batch["click_calendar_list"][row, length - 1]
    first = model.content_score((model.attend_content(x) + model.attend_reading_time(g)).sigmoid())[:, 0]
    second = x @ model.click_query(torch.cat([theta[43 + weekday], theta[50 + hour]]))
    third = model.publish_score(model.attend_publish(torch.cat([published[items], clip(content[items])], 1)).sigmoid())
    h_c = model.content_output((first.softmax(0) + second.softmax(0)) @ x)
    h_p = model.publish_output(third[:, 0].softmax(0) @ published[items])
    similarity, negatives = torch.cat([ids, content], dim=1) @ h_c, batch["negative_items"][row]
    return similarity + published @ h_p, F.softplus(similarity[negatives[negatives > 0]].sum())


def test_it_follows_the_authors_rules(small):
    trainer, train, _, _ = prepared("TCAR", **small | SMALL)
    model, batch = trainer.model.eval(), train.collate_fn(np.arange(300, 330))
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    scores, negative = map(torch.stack, zip(*(by_the_authors_rules(model, batch, r) for r in range(30)), strict=True))
    torch.testing.assert_close(model.full_sort_predict(batch), scores, atol=1e-4, rtol=1e-4)
    del batch["last_available"]
    expected = F.cross_entropy(scores, batch["item_id"]) + 0.01 * negative.mean()
    torch.testing.assert_close(model.calculate_loss(batch), expected)


def test_it_has_none_of_our_additions(small):
    trainer, train, _, _ = prepared("TCAR", **small | SMALL)
    model = trainer.model
    assert (model.freshness, model.dropout.p, model.id_dropout, train.chances) == (None, 0, 0, None)
    assert trainer.config.lr_schedule == "constant"
    assert not model.content.tables  # this dataset has content


def test_its_calendar_is_on_the_authors_clock_on_globo_alone(small):
    name = write_log("g1", [(1, "a", 0)])
    assert configure("TCAR", name, {})["publish_time_zone"] is None
    manifest = Path("atomic_files", name, "manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"source": "globo"}))
    assert configure("TCAR", name, {})["publish_time_zone"] == "Etc/GMT-5"

    utc, later = (prepared("TCAR", **small | SMALL, publish_time_zone=z)[0].model for z in (None, "Etc/GMT-5"))
    assert ((later.publish_rows - utc.publish_rows)[1:, 3] % 24 == 5).all()
    with pytest.raises(InputError, match="publish_time_zone cannot be"):
        configure("TCAR", name, {"publish_time_zone": "Mars"})


def test_without_content_each_category_has_a_fixed_vector():
    clicks = [(s, f"a{(s + place) % 30}", 1000 * s + place) for s in range(100) for place in range(3)]
    articles = pd.DataFrame({"item_id": [f"a{n}" for n in range(30)], "category": list("xyz") * 10})
    name = write_log("shelves", clicks, articles, category="logged")
    first, second = (prepared("TCAR", name, **SMALL, seed=seed)[0].model.content for seed in (1, 2))
    assert torch.equal(first.vectors, second.vectors)
    assert first.vectors[1:].unique(dim=0).shape == (3, 250)
    assert not list(first.parameters())
