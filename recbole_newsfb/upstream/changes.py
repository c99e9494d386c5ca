"""What a RecBole checkout gains: our files as they are, and the few lines that make it use them."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from recbole_newsfb.errors import InputError
from recbole_newsfb.files import whole_file
from recbole_newsfb.upstream.models import MODELS, PACKAGE, Model, shared_layers, upstream_copy

INDEX_OF_MODELS = "docs/source/user_guide/model_intro.rst"  # an installed RecBole has no docs
REGISTER_METRICS = """\

for metric in NEWS_METRICS:
    if "rec.shown" not in metric.metric_need:  # no data loader yields impressions
        metrics_dict[metric.__name__.lower()] = metric
        metric_information[metric.__name__.lower()] = metric.metric_need
        metric_types[metric.__name__.lower()] = metric.metric_type"""
CHOOSE_SAMPLER = """\
    if train_sampler and train_neg_sample_args.get("news_window"):
        window = train_neg_sample_args["news_window"]
        train_sampler = NewsSampler(built_datasets[0], "window", window, config["seed"])"""
# A file, the text that ends the line after which new ones go, and those lines.
INSERTIONS = [
    ("recbole/evaluator/register.py", "import sys", "\nfrom recbole.evaluator.news_metrics import NEWS_METRICS"),
    ("recbole/evaluator/register.py", "    metric_module_name\n)", REGISTER_METRICS),
    ("recbole/sampler/__init__.py", "SeqSampler", "from recbole.sampler.news_sampler import NewsSampler"),
    ("recbole/data/utils.py", "Sampler, RepeatableSampler", "from recbole.sampler import NewsSampler"),
    ("recbole/data/utils.py", '.set_phase("train") if base_sampler else None', CHOOSE_SAMPLER),
    (
        "recbole/trainer/trainer.py",
        "import Evaluator, Collector",
        "from recbole.evaluator.news_collector import NewsCollector",
    ),
]


def plan(checkout: Path, force: bool = False) -> dict[str, bytes]:
    """The new contents of each file that changes. Nothing is written."""
    if not (checkout / "recbole/model/abstract_recommender.py").is_file():
        raise InputError(f"{checkout} is not a RecBole checkout. Give the folder that holds recbole/.")
    added = dict(_added())
    present = {name: (checkout / name).read_bytes() for name in added if (checkout / name).exists()}
    differing = [name for name in present if present[name].replace(b"\r\n", b"\n") != added[name]]
    if differing and not force:
        more = f" and {len(differing) - 1} more" * (len(differing) > 1)
        raise InputError(f"This would replace {checkout / differing[0]}{more}. To allow that, add --force.")
    return {name: data for name, data in added.items() if name not in present or name in differing} | _edited(checkout)


def apply(checkout: Path, changes: dict[str, bytes]) -> None:
    """Every file is drafted before any takes its place, and ours do so before those that import them."""
    with ExitStack() as drafts:
        for name, data in reversed(changes.items()):
            drafts.enter_context(whole_file(checkout / name)).write_bytes(data)


def _added() -> Iterator[tuple[str, bytes]]:
    models = [Model(name) for name in MODELS]
    for path in [*shared_layers(), *sorted(PACKAGE.glob("evaluator/news_*.py")), *(model.path for model in models)]:
        yield upstream_copy(path)
    yield "recbole/sampler/news_sampler.py", (PACKAGE / "data/sampler.py").read_bytes()
    for model in models:
        yield f"recbole/properties/model/{model.name}.yaml", model.defaults().encode()
        yield f"docs/source/user_guide/{model.page_name}.rst", model.page().encode()
    yield "docs/source/user_guide/usage/news.rst", (PACKAGE / "upstream/news.rst").read_bytes()
    yield "tests/model/test_news_models.py", (PACKAGE / "upstream/tests.py.txt").read_bytes()


def _edited(checkout: Path) -> dict[str, bytes]:
    insertions = list(INSERTIONS)
    for model in map(Model, MODELS):
        line = f"from recbole.model.{model.family}.{model.name.lower()} import {model.name}"
        insertions.append((f"recbole/model/{model.family}/__init__.py", "", line))
        if (checkout / INDEX_OF_MODELS).exists():
            first = {"sequential_recommender": "sequential/fpmc", "context_aware_recommender": "context/lr"}
            insertions.append((INDEX_OF_MODELS, f"model/{first[model.family]}", f"   {model.page_name}"))
    before = {name: (checkout / name).read_bytes().decode() for name, _, _ in insertions}
    texts = {name: text.replace("\r\n", "\n") for name, text in before.items()}
    for name, anchor, lines in insertions:
        texts[name] = _inserted(texts[name], anchor, lines, checkout / name)
    trainer = "recbole/trainer/trainer.py"
    texts[trainer] = texts[trainer].replace("eval_collector = Collector(", "eval_collector = NewsCollector(")
    if "eval_collector = NewsCollector(" not in texts[trainer]:
        raise _unfamiliar(checkout / trainer, "eval_collector = Collector(")
    after = {name: text.replace("\n", "\r\n") if "\r\n" in before[name] else text for name, text in texts.items()}
    return {name: text.encode() for name, text in after.items() if text != before[name]}


def _inserted(text: str, anchor: str, lines: str, path: Path) -> str:
    """With no anchor, the lines go at the end."""
    if f"{lines}\n" in text:
        return text
    if not anchor:
        return f"{text.rstrip()}\n{lines}\n"
    if f"{anchor}\n" not in text:
        raise _unfamiliar(path, anchor)
    return text.replace(f"{anchor}\n", f"{anchor}\n{lines}\n", 1)


def _unfamiliar(path: Path, anchor: str) -> InputError:
    return InputError(f"{path} lacks {anchor.strip()!r}, so nothing was changed. Check out RecBole 1.2.1.")
