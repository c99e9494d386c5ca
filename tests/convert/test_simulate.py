import pandas as pd

from recbole_newsfb.convert.simulate import simulate, write_demo


def test_the_seed_decides_everything(tmp_path):
    def clicks(place, seed):
        assert write_demo(tmp_path / place / "demo", seed, sessions=200)["made_up"]
        return (tmp_path / place / "demo" / "demo.inter").read_text()

    assert clicks("a", 0) == clicks("b", 0) != clicks("c", 1)


def test_articles_age_and_reading_time_tells_interest():
    log = simulate(0, sessions=3000, articles=400, days=8, length=3.5, shown=0, readers=500)
    clicks = pd.merge(log.clicks.to_pandas(), log.articles.to_pandas(), how="left")
    hours = (clicks.time - clicks.published) / 3_600_000
    assert hours.min() >= 0 and hours.median() < 24 and log.impressions is None
    following = clicks.groupby("session_id").category.shift(-1)
    stays = (following == clicks.category)[following.notna()].groupby(clicks.dwell > 30).mean()
    assert stays[True] > 0.6 and stays[False] < 0.1


def test_sessions_and_lists_can_be_long(tmp_path):
    manifest = write_demo(tmp_path / "long", sessions=5, articles=50_000, length=200, shown=300)
    assert manifest["clicks"] > 5 * 150
    assert pd.read_parquet(tmp_path / "long" / "impressions.parquet").shown.map(len).mean() > 250
