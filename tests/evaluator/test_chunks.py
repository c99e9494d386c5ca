import pytest
import torch

from recbole_newsfb.evaluator.scoring import Scorer
from tests.support import prepared


@pytest.mark.parametrize(
    ("name", "method", "numbers_per_row", "rows"),
    [
        ("ENMF", "full_sort_predict", lambda articles: articles * 64, 5),
        ("TransRec", "full_sort_predict", lambda articles: articles * 64, 5),
        ("ConvNCF", "predict", lambda articles: 32 * 16 * 16, 100),  # its first layer's channels, height and width
    ],
)
@torch.no_grad()
def test_a_model_gets_as_many_rows_as_fit_and_gives_the_same_scores(
    name, method, numbers_per_row, rows, small, monkeypatch
):
    trainer, _, _, test = prepared(name, "tiny", **small, MAX_ITEM_LIST_LENGTH=5)
    model, dataset = trainer.model.eval(), test.dataset
    batch, sizes, score = dataset.gather(dataset.requests), [], getattr(model, method)
    monkeypatch.setattr(model, method, lambda batch: sizes.append(len(batch)) or score(batch))
    whole = list(Scorer(model, dataset).catalogue(batch))
    assert max(sizes) > rows
    sizes.clear()
    monkeypatch.setattr("recbole_newsfb.evaluator.chunks.MOST_NUMBERS", rows * numbers_per_row(dataset.item_num))
    torch.testing.assert_close(list(Scorer(model, dataset).catalogue(batch)), whole)
    assert max(sizes) == rows
