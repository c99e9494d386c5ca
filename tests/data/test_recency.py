from types import SimpleNamespace

import numpy as np
import pytest

from recbole_newsfb.data.recency import draw_chances, draw_epoch, turnover


class Examples(SimpleNamespace):
    def __len__(self):
        return len(self.target)


def test_turnover_by_hand():
    # Three of the four late targets are new, and one of the five early ones occurs once.
    targets = np.array([1, 1, 2, 2, 3, 1, 4, 4, 5])
    assert turnover(targets, np.arange(9) >= 5) == pytest.approx(3 / 4 - 1 / 5)


def test_news_is_drawn_from_its_last_hours_and_a_shop_evenly():
    random, times = np.random.default_rng(0), np.arange(30_000)
    shop = Examples(target_time=times, target=random.zipf(1.3, len(times)) % 20_000)
    news = Examples(target_time=times, target=times // 200 + random.integers(10, size=len(times)))
    of_shop, of_news = (draw_chances(examples, 10_000, None) for examples in (shop, news))
    assert of_shop is None or of_shop[-3000:].sum() < 0.13
    assert of_news[-3000:].sum() > 0.6
    assert draw_chances(news, 10_000, 0) is None


@pytest.mark.parametrize("seed", range(5))
def test_an_epoch_draws_each_example_as_often_as_its_chance_says(seed):
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.full(200, 0.3))
    assert (np.abs(np.bincount(draw_epoch(chances, random), minlength=200) - 200 * chances) < 1).all()
