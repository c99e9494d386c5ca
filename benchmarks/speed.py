"""Time recbole_newsfb beside stock RecBole, and print a Markdown table. docs/speed.md has the method.

python benchmarks/speed.py globo --batches 5
python benchmarks/speed.py long large --batches 3 --cases 5000
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

PARTS = ["load", "epoch", "rank", "stan"]
SHARED = ["GRU4Rec", "STAMP", "NARM", "SASRec", "SRGNN"]
PEERS = {"CARFeedback": "GRU4Rec", "TailNet": "STAMP", "TempRec": "STAMP", "DUMN": "DIN"}  # ours: stock's nearest
# The simulator's arguments, and the settings of both sides. Stock RecBole holds several copies of a batch's logits.
MADE_UP = {
    "long": ({"sessions": 20_000, "articles": 20_000, "length": 40}, {"MAX_ITEM_LIST_LENGTH": 50}),
    "large": ({"sessions": 200_000, "articles": 500_000}, {"train_batch_size": 512, "eval_batch_size": 512}),
}
BOTH = {"MAX_ITEM_LIST_LENGTH": 20, "train_batch_size": 2048, "topk": [20], "show_progress": False}
STOCK = {
    "USER_ID_FIELD": "session_id",
    "load_col": {"inter": ["session_id", "item_id", "timestamp"]},
    "train_neg_sample_args": None,
    "metrics": ["Hit", "Recall", "NDCG", "MRR"],
    "valid_metric": "Hit@20",
}
PRE_SPLIT = {
    "benchmark_filename": ["train", "valid", "test"],
    "alias_of_item_id": ["item_id_list"],
    "load_col": {"inter": ["session_id", "item_id_list", "item_id"], "item": ["item_id"]},
    "eval_args": {"order": "TO", "mode": "full"},
}
SHELL = dict(os.environ)  # from before register() adds to it
MORE_BATCHES = 5  # our side times this many times as many: they are short, and the first ones compile kernels


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", nargs="+", help="converted datasets, or the made-up long and large")
    parser.add_argument("--data_path", default="atomic_files", type=Path)
    parser.add_argument("--protocol", help="default: paper, or news for made-up data")
    parser.add_argument("--fold", default=1, type=int)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--models", nargs="+", default=[*SHARED, *PEERS], choices=[*SHARED, *PEERS])
    parser.add_argument("--batches", default=0, type=int, metavar="N", help="scale an epoch from N; default: run all")
    parser.add_argument("--cases", type=int, metavar="N", help="rank a sample of N test cases; default: all")
    return parser.parse_args()


def write_pre_split(name: str, settings: dict, folder: Path) -> tuple[str, int]:
    """Our examples, cases and catalogue in RecBole's pre-split format. Returns a caption, and the longest list."""
    from recbole_newsfb.host.run import configure

    config = configure("GRU4Rec", name, settings)
    from recbole.data import create_dataset

    train, _, test = create_dataset(config).build()
    folder.mkdir()
    longest = 0
    for part, dataset, rows in [("train", train, slice(None)), ("valid", test, slice(1)), ("test", test, slice(None))]:
        batch = dataset[rows]
        columns = [dataset.requests.session[rows], batch["item_id_list"], batch["item_length"], batch["item_id"]]
        longest = max(longest, int(batch["item_length"].max()))
        with (folder / f"{name}.{part}.inter").open("w") as file:
            file.write("session_id:token\titem_id_list:token_seq\titem_id:token\n")
            for session, items, length, target in zip(*(column.tolist() for column in columns), strict=True):
                file.write(f"{session}\t{' '.join(map(str, items[:length]))}\t{target}\n")
    (folder / f"{name}.item").write_text("\n".join(["item_id:token", *map(str, range(1, train.item_num)), ""]))
    return f"{len(train):,} examples, {len(test):,} cases, {train.item_num - 1:,} articles", longest


def task(name: str, part: str, model: str, **more) -> dict:
    return {"name": name, "part": part, "model": model, **more}


def row(label: str, stock: float | None, ours: float, calm: float | None = None) -> str:
    """`calm` is stock RecBole without autograd's anomaly detection."""
    cells = [f"{stock:.3g}" if stock < 100 else f"{stock:,.0f}" for stock in [stock or 0, ours]]
    ratios = [f"{theirs / ours:.1f}" if theirs else "" for theirs in (stock, calm)]
    return f"| {label} | {cells[0] if stock else ''} | {cells[1]} | {ratios[0]} | {ratios[1]} |"


def epoch_rows(models: list[str], stock: dict, ours: dict) -> list[str]:
    rows, shared = [], [model for model in models if model in SHARED]
    for loss, words in [("full", "same loss"), ("sampled", "sampled")]:
        figures = [(stock[model], ours[f"{model} {loss}"], stock[f"{model} calm"]) for model in shared]
        rows += [row(f"{model} epoch, {words}", *three) for model, three in zip(shared, figures, strict=True)]
        if len(shared) > 1:
            rows.append(row(f"**Geometric mean, {words}**", *map(geometric_mean, zip(*figures, strict=True))))
    for model in [model for model in models if model in PEERS]:
        peer = PEERS[model]
        rows.append(row(f"{model} epoch, against {peer}", stock[peer], ours[model], stock[f"{peer} calm"]))
    return rows


def compare(name: str, args: argparse.Namespace, scratch: Path) -> list[str]:
    simulated, extra = MADE_UP.get(name, (None, {}))
    data_path = scratch / "made_up" if simulated else args.data_path.resolve()
    if simulated:
        from recbole_newsfb.convert.simulate import write_demo

        write_demo(data_path / name, shown=0, **simulated)
    both = BOTH | extra | {"data_path": str(data_path)}
    protocol = args.protocol or ("news" if simulated else "paper")
    fold = both | {
        "protocol": protocol,
        "fold": args.fold,
        "valid_share": 0,
        "recent_share": 0,
        "sample_cases": args.cases,
    }
    caption, longest = write_pre_split(name, fold, scratch / name)
    pre_split = both | STOCK | PRE_SPLIT | {"data_path": str(scratch), "MAX_ITEM_LIST_LENGTH": longest}

    def side(stock: bool, settings: dict, tasks: list[dict]) -> dict[str, float]:
        batches = args.batches * (1 if stock else MORE_BATCHES)
        job = json.dumps({"stock": stock, "dataset": name, "settings": settings, "tasks": tasks, "batches": batches})
        command = [sys.executable, Path(__file__).resolve().with_name("speed_worker.py")]
        done = subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, cwd=scratch, check=True, env=SHELL)
        return json.loads(done.stdout.splitlines()[-1])

    rows, theirs, mine = [], [], []
    if "load" in args.parts:
        load = [task("load", "load", "GRU4Rec")]
        stock, ours = side(True, both | STOCK, load), side(False, both | {"protocol": "news"}, load)
        rows.append(row("Load and split all the data", stock["load"], ours["load"]))
        rows.append(row("Peak memory of that, GB", stock["memory"], ours["memory"]))
    if "epoch" in args.parts:
        for model in dict.fromkeys(PEERS.get(model, model) for model in args.models):
            own = {"train_neg_sample_args": {"distribution": "uniform", "sample_num": 1}} if model == "DIN" else {}
            theirs += [task(model, "epoch", model, settings=own)]
            theirs += [task(f"{model} calm", "epoch", model, settings=own, anomaly=False)]
        for model in args.models:
            losses = {f"{model} {loss}": {"softmax": loss} for loss in ("full", "sampled")}
            for label, own in (losses if model in SHARED else {model: {}}).items():
                mine.append(task(label, "epoch", model, settings=own))
    if "rank" in args.parts:
        theirs.append(task("rank", "rank", "GRU4Rec"))
        mine.append(task("rank", "rank", "GRU4Rec"))
    if mine:
        stock, ours = side(True, pre_split, theirs), side(False, fold, mine)
        rows += epoch_rows(args.models, stock, ours) if "epoch" in args.parts else []
        rows += [row("Rank the test set with GRU4Rec", stock["rank"], ours["rank"])] if "rank" in args.parts else []
        rows.append(row("Peak memory of training and ranking, GB", stock["memory"], ours["memory"]))
    if "stan" in args.parts:
        rows.append(row("Rank the test set with STAN", None, side(False, fold, [task("STAN", "rank", "STAN")])["STAN"]))

    scaled = f"; epochs scaled from {args.batches} batches" if args.batches else ""
    return [
        f"{name}{' (made-up data)' * bool(simulated)}, protocol {protocol}, fold {args.fold}: {caption}; "
        f"{os.cpu_count()} cores{scaled}.",
        "",
        "| Seconds | Stock RecBole | Ours | Ratio | Ratio, anomaly detection off |",
        "|---|--:|--:|--:|--:|",
        *rows,
        "",
    ]


if __name__ == "__main__":
    arguments = parse()
    for dataset in arguments.datasets:
        with tempfile.TemporaryDirectory() as folder:
            print(*compare(dataset, arguments, Path(folder)), sep="\n", flush=True)
