import pytest

from recbole_newsfb import Recommender
from recbole_newsfb.host.run import run

QUICK = {"click_memory": 4096, "update_period": None, "metrics": ["Hit"]}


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


@pytest.fixture
def load(exported):
    return lambda model, **settings: Recommender.load(exported(model, **settings)[1])
