import pytest

from recbole_newsfb import Recommender, from_frames
from recbole_newsfb.host.run import run
from tests.recommend.newsroom import tidy_clicks

QUICK = {"click_memory": 4096, "update_period": None, "metrics": ["Hit"], "export_at": "cut"}


@pytest.fixture(scope="session")
def exported(small, tmp_path_factory):
    """exported(model, **settings) is the trainer and its export's folder. Each is made once."""
    made = {}

    def export(model, **settings):
        key = model, repr(settings)
        if key not in made:
            folder = tmp_path_factory.mktemp("export")
            made[key] = run(model, "small", small | QUICK | settings | {"export_dir": str(folder)}), folder
        return made[key]

    return export


@pytest.fixture(scope="session")
def without_table(tmp_path_factory):
    """without_table(track) is the folder of a RecentPop whose dataset has no table of articles."""
    root = tmp_path_factory.mktemp("without_table")
    from_frames(tidy_clicks(), name="bare", out=root)

    def export(track):
        if not (root / track).exists():
            run("RecentPop", "bare", QUICK | {"data_path": str(root), "track": track, "export_dir": str(root / track)})
        return root / track

    return export


@pytest.fixture
def load(exported):
    return lambda model, **settings: Recommender.load(exported(model, **settings)[1])
