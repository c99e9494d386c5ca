"""Time CARTrend's first compilation and a live fold in two checkouts, one after the other. Run it on an idle machine.

python benchmarks/cartrend_speed.py PATH/TO/RELEASE . --data_path atomic_files
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(dataset: str, settings: dict) -> None:
    """One run in this process. Prints its seconds, and those of compiling apart."""
    from numba.core import event

    from recbole_newsfb.host.run import run

    start = time.perf_counter()
    with event.install_listener("numba:compile", compiling := event.TimingListener()):
        result = run("CARTrend", dataset, settings).result
    compiled = compiling.duration if compiling.done else 0.0
    print(f"| {compiled:.1f} | {time.perf_counter() - start - compiled:.1f} | {result['test']['hit@20']:.4f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--data_path", default="atomic_files", type=Path)
    parser.add_argument("--dataset", default="globo")
    parser.add_argument("--fold", default=4, type=int)
    parser.add_argument("--threads", default="2")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        measure(
            args.dataset, {"data_path": str(args.data_path), "protocol": "paper", "track": "live", "fold": args.fold}
        )
        return
    print("| Checkout | Compiling, s | The fold without that, s | Hit@20 |\n|---|--:|--:|--:|")
    for checkout in args.checkouts:
        with tempfile.TemporaryDirectory() as folder:
            threads = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], args.threads)
            env = os.environ | threads | {"PYTHONPATH": str(checkout.resolve()), "NUMBA_CACHE_DIR": folder}
            options = [f"--data_path={args.data_path.resolve()}", f"--dataset={args.dataset}", f"--fold={args.fold}"]
            print(f"| {checkout} ", end="", flush=True)
            command = [sys.executable, Path(__file__).resolve(), ".", "--here", *options]
            subprocess.run(command, cwd=folder, env=env, check=True)


if __name__ == "__main__":
    main()
