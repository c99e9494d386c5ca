"""Time every command, public call and model on inputs of several shapes, on one thread, and print Markdown tables.

  python benchmarks/scale.py FOLDER                      # all the made-up inputs; they take 6 GB in FOLDER
  python benchmarks/scale.py FOLDER globo --globo RAW    # Globo's download, with its metadata

Figures are kept in FOLDER/figures.jsonl, so a second run measures only what is missing. Needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

# The simulator's arguments, and the settings of every run on its data.
SITE = {"seed": 9, "sessions": 6000, "articles": 400, "days": 8, "length": 3.5, "shown": 0, "readers": 1200}
INPUTS = {
    "small": ({}, {}),
    "globo": (None, {"protocol": "paper", "fold": 2}),
    "tenfold": ({"sessions": 10_000_000, "articles": 46_000, "days": 16, "length": 2.9, "readers": 3_200_000}, {}),
    "wide": ({"sessions": 400_000, "articles": 500_000, "days": 16, "readers": 80_000}, {"train_batch_size": 512}),
    "long": ({"sessions": 5000, "articles": 40_000, "length": 200}, {}),
    "shown": ({"sessions": 30_000, "articles": 20_000, "shown": 300, "readers": 6000}, {"protocol": "impression"}),
}
MODELS = (
    "CARTrend CARFeedback CAR TempRec NRMS TailNet DUMN CPRS SGNNHN Pop SPop RecentPop Markov SessionItemKNN CBCF "
    "VSKNN STAN VSTAN GRU4Rec STAMP NARM SASRec SRGNN BPR FM"
)
BIN, WORKER = Path(sys.executable).parent, Path(__file__).resolve().with_name("scale_worker.py")


def write_csv(site: dict, folder: Path) -> None:
    """A newsroom's two files, with ids as text and ISO times."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    from recbole_newsfb.convert.simulate import simulate
    from recbole_newsfb.files import whole_folder

    log = simulate(**site)
    clicks = log.impressions.drop_columns("clicked") if site["shown"] else log.clicks
    if site["shown"]:
        shown = pc.binary_join(clicks["shown"].cast(pa.list_(pa.string())), " ")
        clicks = log.clicks.drop_columns("impression").append_column("shown", shown)
    clicks = clicks.sort_by("time")
    with whole_folder(folder) as draft:
        for name, table, time in [("clicks", clicks, "time"), ("articles", log.articles, "published")]:
            table = table.set_column(table.column_names.index(time), time, table[time].cast(pa.timestamp("ms", "UTC")))
            with (draft / f"{name}.csv").open("wb") as file:
                file.write(",".join(table.column_names).encode() + b"\n")
                pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))


def commands(name: str, raw: Path, settings: dict) -> Iterator[tuple[str, list]]:
    """In an order in which each finds what it needs. Runs are cut short: the models' table has their rates."""
    own = ["log", raw / "clicks.csv", "--articles", raw / "articles.csv"]
    source = ["globo", raw, "--drop-unlisted"] if name == "globo" else own
    flags = [f"--{key}={value}" for key, value in (settings | {"sample_cases": 2000, "show_progress": False}).items()]
    trend = ["--model=CARTrend", "--track=live", "--max_examples=10000", "--epochs=1", f"--export_dir=saved/{name}"]
    trend.append("--export_at=cut")  # the clicks after it are replayed
    Path(f"{name}.yaml").write_text(f"{{dataset: {name}, models: [Pop, STAN], folds: [{settings.get('fold', 1)}]}}")
    if name == "small":
        yield "newsfb --help", ["newsfb", "convert", "--help"]
        yield "run_recbole --help", ["run_recbole", "--help"]
        yield "error: an unknown flag", ["newsfb", "describe", "x", "--plot_dir=y"]
        yield "error: a missing input", ["newsfb", "convert", "log", "nothing.csv"]
        yield "error: a missing export", ["newsfb", "recommend", "nothing", "--session=1"]
        yield "error: a misspelt model", ["run_recbole", "--model=CARFeedbak", "--dataset=demo"]
        yield "error: a misspelt dataset", ["run_recbole", "--model=Pop", "--dataset=dmeo"]
        yield "error: a misspelt key", ["run_recbole", "--model=Pop", "--dataset=demo", "--epoch=1"]
        yield "error: a wrong value", ["run_recbole", "--model=Pop", "--dataset=demo", "--track=warm"]
        yield "models", ["newsfb", "models"]
    yield "convert", ["newsfb", "convert", *source, "--name", name]
    yield "describe", ["newsfb", "describe", name]
    yield "run_recbole Pop", ["run_recbole", "--model=Pop", f"--dataset={name}", *flags]
    yield "run_recbole CARTrend, exported", ["run_recbole", *trend, f"--dataset={name}", *flags]
    yield "recommend", ["newsfb", "recommend", f"saved/{name}", "--session=11,42"]
    yield "benchmark Pop and STAN", ["newsfb", "benchmark", f"{name}.yaml", *(f for f in flags if "fold" not in f)]


def timed(command: list, fails: bool) -> dict:
    start = perf_counter()
    with Path("output.txt").open("a") as output:
        child = subprocess.Popen([BIN / command[0], *command[1:]], stdout=output, stderr=output)
    _, status, usage = os.wait4(child.pid, 0)
    figures = {"s": perf_counter() - start, "GB": usage.ru_maxrss * 1024 / 1e9}
    return figures if bool(status) == fails else {"note": "failed"}


def measure(name: str, args: argparse.Namespace, done: set[tuple]) -> Iterator[tuple[str, str, dict]]:
    """The table, row and figures of whatever is not yet done."""
    site, settings = INPUTS[name]
    raw = args.globo if site is None else Path("raw", name)
    if site is not None and not raw.exists():
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's
            pool.submit(write_csv, SITE | site, raw).result()
    for row, command in commands(name, raw, settings):
        if (name, row) not in done and ("commands" in args.parts or row == "convert"):
            yield "commands", row, timed(command, fails=row.startswith("error"))
    models = [model for model in args.models if (name, model) not in done]
    jobs = {"calls": (name, "load") not in done, "models": models}
    for part in [part for part in args.parts if jobs.get(part)]:
        job = json.dumps({"part": part, "dataset": name, "settings": settings, "models": models, "limit": args.limit})
        with subprocess.Popen([sys.executable, WORKER, job], stdout=subprocess.PIPE, text=True) as worker:
            yield from ((part, *json.loads(line)) for line in worker.stdout or () if line.startswith('["'))


def table(part: str, records: list[dict]) -> str:
    records = [record for record in records if record["table"] == part]
    columns = [name for name in INPUTS if any(record["input"] == name for record in records)]
    rows: dict[str, dict[str, str]] = {}
    for record in records:
        cells = (x if unit == "note" else f"{float(f'{x:.2g}'):,g} {unit}" for unit, x in record["figures"].items())
        rows.setdefault(record["row"], {})[record["input"]] = ", ".join(cells)
    lines = [[part.capitalize(), *columns], ["---", *["--:"] * len(columns)]]
    lines += [[row, *(cells.get(name, "") for name in columns)] for row, cells in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("inputs", nargs="*", help=", ".join(INPUTS))
    parser.add_argument("--globo", type=lambda text: Path(text).resolve(), metavar="RAW")
    parser.add_argument("--parts", nargs="+", default=["commands", "calls", "models"])
    parser.add_argument("--models", nargs="+", default=MODELS.split())
    parser.add_argument("--limit", type=int, default=90, metavar="SECONDS", help="for each model")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(args.folder)
    os.environ["OMP_NUM_THREADS"] = "1"
    with Path("figures.jsonl").open("a+") as store:
        store.seek(0)
        records = [json.loads(line) for line in store]
        for name in args.inputs or [name for name in INPUTS if name != "globo" or args.globo]:
            for part, row, figures in measure(name, args, {(record["input"], record["row"]) for record in records}):
                records.append({"table": part, "input": name, "row": row, "figures": figures})
                print(json.dumps(records[-1]), file=store, flush=True)
                print(name, row, figures, file=sys.stderr)
    print(*(table(part, records) for part in args.parts), sep="\n")


if __name__ == "__main__":
    main()
