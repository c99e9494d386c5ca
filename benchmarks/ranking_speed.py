"""Time how click models rank a large catalogue in each of some checkouts, and print a Markdown table.

python benchmarks/ranking_speed.py OLD_CHECKOUT .
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from time import process_time

# The catalogues of scale.py's inputs, with few sessions.
INPUTS = {"tenfold": {"articles": 46_000, "length": 2.9}, "wide": {"articles": 500_000, "length": 3.5}}
ALIKE = {"seed": 9, "sessions": 6000, "days": 16, "shown": 0, "readers": 1200}
ROWS = [
    ("FM", "tenfold", 64),
    ("DeepFM", "tenfold", 64),
    ("DIN", "tenfold", 3),
    ("DUMN", "tenfold", 128),
    ("DUMN", "wide", 64),
]


def measure(model: str, dataset: str, cases: int) -> float:
    """CPU milliseconds for a case, with all that the scorer prepares."""
    import numpy as np
    from tqdm import tqdm

    from recbole_newsfb.evaluator.ranking import rank_cases
    from recbole_newsfb.host.run import configure, prepare

    trainer, _, _, test = prepare(configure(model, dataset, {}))
    for count in (1, cases):  # the first compiles kernels
        start = process_time()
        list(rank_cases(trainer.model, test.dataset, np.arange(count), tqdm(disable=True)))
    return (process_time() - start) / cases * 1000


def in_checkout(checkout: Path, row: int, folder: str) -> float:
    env = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "PYTHONPATH": str(checkout.resolve())}
    command = [sys.executable, Path(__file__).resolve(), ".", f"--here={row}"]
    done = subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True)
    return float(done.stdout.splitlines()[-1])


def main() -> None:
    models = list(dict.fromkeys(model for model, _, _ in ROWS))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", nargs="+", type=Path, help="the ratio is of the first to the last")
    parser.add_argument("--models", nargs="+", default=models, choices=models)
    parser.add_argument("--here", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here is not None:
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        print(measure(*ROWS[args.here]))
        return
    from recbole_newsfb.convert.simulate import write_demo

    print("| Model | Articles | Cases |", *(f"{checkout} |" for checkout in args.checkouts), "Times faster |")
    print("|---|" + "--:|" * (len(args.checkouts) + 3))
    with tempfile.TemporaryDirectory() as folder:
        for name, sizes in INPUTS.items():
            write_demo(Path(folder, "atomic_files", name), **ALIKE | sizes)
        for row, (model, dataset, cases) in enumerate(ROWS):
            if model in args.models:
                times = [in_checkout(checkout, row, folder) for checkout in args.checkouts]
                cells = [model, f"{INPUTS[dataset]['articles']:,}", cases, *(f"{time:,.2f}" for time in times)]
                print("|", *(f"{cell} |" for cell in cells), f"{times[0] / times[-1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
