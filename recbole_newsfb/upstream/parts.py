"""What each part adds to a RecBole checkout: files, and a few lines in RecBole's own."""

from typing import NamedTuple

from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.upstream.models import HERE, MODELS, Model
from recbole_newsfb.upstream.source import copies

PARTS = ("metrics", "sampler", *MODELS)
GUIDE, API = "docs/source/user_guide", "docs/source/recbole"
WORKFLOW = ".github/workflows/python-package.yml"
MODEL_TESTS = "tests/model/test_news_models.py"
# The first entries of a family's lists in the guide and in the API reference.
FIRST_MODELS = {"sequential_recommender": ("fpmc", "bert4rec"), "context_aware_recommender": ("lr", "afm")}

API_PAGE = """\
.. automodule:: {module}
   :members:
   :undoc-members:
   :show-inheritance:
"""
REGISTER_METRICS = """
for metric in NEWS_METRICS:
    metrics_dict[metric.__name__.lower()] = metric
    metric_information[metric.__name__.lower()] = metric.metric_need
    metric_types[metric.__name__.lower()] = metric.metric_type"""
IMPORT_COLLECTORS = "from recbole.evaluator.news_collector import collect_articles, collect_read"
COLLECT_READ = """
        if self.register.need("rec.read"):
            collect_read(self, interaction, len(scores_tensor))"""
FORGET_READ = """\
        if "rec.read" in self.data_struct:
            del self.data_struct["rec.read"]"""
CHOOSE_SAMPLER = """\
    if train_sampler and train_neg_sample_args.get("news_window"):
        window = train_neg_sample_args["news_window"]
        train_sampler = NewsSampler(built_datasets[0], "window", window, config["seed"])"""


class Insertion(NamedTuple):
    file: str
    after: str  # the text that ends a line; "" is the end of the file
    lines: str
    at_paragraph_end: bool = False  # whether they go further down, before the next blank line


class Part(NamedTuple):
    files: dict[str, str]
    insertions: list[Insertion]
    tests: str  # the file that holds them


def chosen_parts(names: list[str] | None) -> list[Part]:
    """Those named in any letter case, or else all. A model brings the one that it extends."""
    known, wanted = {name.lower(): name for name in PARTS}, set[str]()
    for name in names or PARTS:
        if name.lower() not in known:
            raise InputError(f"There is no part '{name}'. {suggest(name, PARTS, 'Choose from: ' + ', '.join(PARTS))}")
        name = known[name.lower()]
        wanted.update(Model(name).lineage if name in MODELS else [name])
    others = {"metrics": _metrics, "sampler": _sampler}
    return [others[name]() if name in others else _model(Model(name)) for name in PARTS if name in wanted]


def seeds() -> dict[str, str]:
    """Files that several parts add lines to, as they begin."""
    return {MODEL_TESTS: _text("tests/models.py.txt")}


def _metrics() -> Part:
    module, tests = "recbole.evaluator.news_metrics", "tests/metrics/test_news_metrics.py"
    register, collector = "recbole/evaluator/register.py", "recbole/evaluator/collector.py"
    files = copies("evaluator.news_metrics") | copies("evaluator.news_collector") | _fixture()
    files |= {
        f"{GUIDE}/usage/news_metrics.rst": _text("pages/metrics.rst"),
        f"{API}/{module}.rst": API_PAGE.format(module=module),
        tests: _text("tests/metrics.py.txt"),
    }
    insertions = [
        Insertion(register, "import sys", f"\nfrom {module} import NEWS_METRICS"),
        Insertion(register, "    metric_module_name\n)", REGISTER_METRICS),
        Insertion(collector, "import Register", IMPORT_COLLECTORS),
        Insertion(collector, ".user_counter)", "        collect_articles(self, train_data.dataset)"),
        Insertion(collector, '.update_tensor("rec.score", scores_tensor)', COLLECT_READ),
        Insertion(collector, "del self.data_struct[key]", FORGET_READ),
        Insertion(f"{GUIDE}/usage.rst", "usage/run_recbole", "   usage/news_metrics", True),
        Insertion(
            f"{GUIDE}/train_eval_intro.rst",
            "recbole.evaluator.metrics`.",
            "For diversity and the long tail, see also :doc:`usage/news_metrics`.",
        ),
        Insertion(f"{API}/recbole.evaluator.rst", "recbole.evaluator.metrics", f"   {module}"),
    ]
    return Part(files, insertions, tests)


def _sampler() -> Part:
    tests, utils = "tests/data/test_news_sampler.py", "recbole/data/utils.py"
    files = copies("data.sampler") | _fixture()
    files |= {f"{GUIDE}/usage/news_sampler.rst": _text("pages/sampler.rst"), tests: _text("tests/sampler.py.txt")}
    insertions = [
        Insertion("recbole/sampler/__init__.py", "", "from recbole.sampler.news_sampler import NewsSampler"),
        Insertion(utils, "Sampler, RepeatableSampler", "from recbole.sampler import NewsSampler"),
        Insertion(utils, '.set_phase("train") if base_sampler else None', CHOOSE_SAMPLER),
        Insertion(f"{GUIDE}/usage.rst", "usage/run_recbole", "   usage/news_sampler", True),
    ]
    return Part(files, insertions, tests)


def _model(model: Model) -> Part:
    package, name = f"recbole.model.{model.family}", model.name.lower()
    module, pages = f"{package}.{name}", f"model/{model.family.split('_')[0]}"
    in_guide, in_api = FIRST_MODELS[model.family]
    files = copies(model.module) | _fixture()
    files |= {
        f"recbole/properties/model/{model.name}.yaml": model.defaults(),
        f"{GUIDE}/{pages}/{name}.rst": model.page(),
        f"{API}/{module}.rst": API_PAGE.format(module=module),
    }
    insertions = [
        Insertion(f"recbole/model/{model.family}/__init__.py", "", f"from {module} import {model.name}"),
        Insertion(f"{GUIDE}/model_intro.rst", f"{pages}/{in_guide}", f"   {pages}/{name}", True),
        Insertion(f"{API}/{package}.rst", f"{package}.{in_api}", f"   {module}", True),
        Insertion(MODEL_TESTS, "", "\n\n" + _text(f"tests/{model.name}.py.txt").rstrip()),
        Insertion(WORKFLOW, "tests/model/test_model_auto.py", f"        python -m pytest -v {MODEL_TESTS}"),
    ]
    return Part(files, insertions, MODEL_TESTS)


def _fixture() -> dict[str, str]:
    return {"tests/conftest.py": _text("tests/conftest.py.txt")}


def _text(name: str) -> str:
    return (HERE / name).read_text(encoding="utf-8")
