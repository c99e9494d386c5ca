"""Time NRMS at its paper's sizes beside a plain implementation, or measure its memory. docs/text.md has the method.

python benchmarks/text_speed.py time small
python benchmarks/text_speed.py memory large

`small` and `large` are made up, with the sizes of MINDsmall and of MINDlarge's training and dev sets. Any other name is
a converted dataset.
"""

import argparse
import copy
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from convert_speed import RNG, RUN, STEP, joined, skewed, write_rows

from recbole_newsfb.convert.events import as_lists

# Training impressions, dev impressions, readers and articles.
SIZES = {"small": (156_965, 73_152, 94_057, 65_238), "large": (2_232_748, 376_471, 750_434, 104_151)}
PAPER = {"word_size": 300, "embedding_size": 256, "n_heads": 16, "word_attention_size": 200, "attention_size": 200}
PAPER |= {"train_batch_size": 64, "protocol": "impression", "use_vectors": False, "learning_rate": 0.0001}
TITLE_WORDS = 30
ROUNDS, PLAIN_BATCHES, OUR_BATCHES = 3, 2, 10  # the sides take turns


def lists_of(values: pa.Array, lengths: np.ndarray) -> pa.Array:
    return pc.binary_join(as_lists(values, lengths), " ")


def write_mind(folder: Path, train: int, dev: int, readers: int, articles: int) -> None:
    """As in MIND, a title has 11.5 words, a history 33 clicks, and an impression 37 articles and 1.5 clicks."""
    numbers, old = np.arange(articles), int(0.75 * articles)
    ids, words = joined("N", numbers), RNG.poisson(11.5, articles).clip(1, TITLE_WORDS)
    titles = lists_of(joined("w", skewed(60_000, words.sum())), words)
    lengths = RNG.lognormal(np.log(19), 1.05, readers).astype(int).clip(max=500)
    histories = lists_of(ids.take(skewed(old, lengths.sum())), lengths)
    for split, total, first_day, days in (("train", train, 9, 6), ("dev", dev, 15, 1)):
        (folder / split).mkdir()
        with (folder / split / "news.tsv").open("wb") as file:
            write_rows(file, [ids, joined("c", numbers % 18), joined("s", numbers % 285), titles], "\t")
        with (folder / split / "behaviors.tsv").open("wb") as file:
            for start in range(0, total, STEP):
                size = min(STEP, total - start)
                shown, reader = 1 + RNG.geometric(1 / 36, size), RNG.integers(readers, size=size)
                clicked = RNG.random(shown.sum()) < 0.014
                clicked[np.cumsum(shown) - 1] = True
                cells = joined(ids.take(old + skewed(articles - old, len(clicked))), "-", clicked.astype(int))
                day, hour = first_day + RNG.integers(days, size=size), RNG.integers(1, 13, size)
                minute, second = RNG.integers(10, 60, (2, size))
                times = joined(
                    "11/", day, "/2019 ", hour, ":", minute, ":", second, " ", RNG.choice(["AM", "PM"], size)
                )
                row = [start + 1 + np.arange(size), joined("U", reader), times, histories.take(reader)]
                write_rows(file, [*row, lists_of(cells, shown)], "\t")


def make(name: str, data_path: Path) -> None:
    """In other processes, so that their memory does not count."""
    with tempfile.TemporaryDirectory() as raw:
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_mind, Path(raw), *SIZES[name]).result()
        command = [sys.executable, "-c", RUN, "convert", "mind", raw, "--name", name, "--out", str(data_path)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def plain_loss(model: Any, batch: Any) -> Any:
    """The usual implementation, on the same layers: each of a row's 50 + 5 places is a title of 30 words."""
    import torch

    title, items = model.articles.views["title"], torch.cat([batch["item_id"][:, None], batch["negative_items"]], dim=1)
    history = batch["item_id_list"]
    words = title.words[torch.cat([history, items], dim=1).flatten()]
    words = torch.nn.functional.pad(words, (0, TITLE_WORDS - words.shape[1]))
    vectors = title.pool(title.in_context(words, model.articles.word_embedding), words > 0)
    clicks, candidates = vectors.unflatten(0, (len(items), -1)).tensor_split([history.shape[1]], dim=1)
    reader = model.pool(model.attention(clicks, history > 0), history > 0)
    return -(candidates @ reader[..., None]).squeeze(-1).log_softmax(dim=1)[:, 0].mean()


class Some:
    """The next few batches of a loader."""

    def __init__(self, loader: Any) -> None:
        self.batches, self.count = iter(loader), 0

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Any:
        return islice(self.batches, self.count)

    def seconds_each(self, trainer: Any, count: int, loss: Callable | None = None) -> float:
        """CPU time in the trainer's own loop, with the loader and the optimizer."""
        self.count, start = count, process_time()
        trainer._train_epoch(self, 0, loss)
        return (process_time() - start) / count


def compare(trainer: Any, train: Any) -> None:
    import torch

    batch, model = next(iter(train)), copy.deepcopy(trainer.model).eval()
    batch = batch[(batch["item_id_list"][:, 0] > 0).nonzero()[:8, 0]]  # the sides differ on an empty history
    torch.testing.assert_close(plain_loss(model, batch), model.calculate_loss(batch))
    some = Some(train)
    sides = {"plain": (PLAIN_BATCHES, lambda batch: plain_loss(trainer.model, batch)), "ours": (OUR_BATCHES, None)}
    for _, loss in sides.values():  # to warm up
        some.seconds_each(trainer, 1, loss)
    rounds = np.array([[some.seconds_each(trainer, *side) for side in sides.values()] for _ in range(ROUNDS)])
    for name, seconds in zip(sides, rounds.mean(axis=0), strict=True):
        print(f"{name}: {seconds:.2f} CPU seconds a batch, {seconds * len(train) / 60:.0f} minutes an epoch")
    ratios = ", ".join(f"{ratio:.1f}" for ratio in rounds[:, 0] / rounds[:, 1])
    print(f"{rounds[:, 0].sum() / rounds[:, 1].sum():.1f} times faster; by round {ratios}")


def report_peak(stage: str) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{stage}: peak {peak / 1e9:.2f} GB, {process_time():.0f} CPU seconds so far", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["time", "memory"])
    parser.add_argument("dataset")
    parser.add_argument("--data_path", default="atomic_files", type=Path)
    parser.add_argument("--batches", default=30, type=int, help="to train on before ranking, for memory")
    args = parser.parse_args()
    if args.dataset in SIZES and not (args.data_path / args.dataset).exists():
        make(args.dataset, args.data_path)
    from recbole_newsfb.host.run import configure, prepare

    settings = PAPER | {"data_path": str(args.data_path), "use_gpu": False}
    trainer, train, valid, test = prepare(configure("NRMS", args.dataset, settings))
    print(f"{test.dataset}; {len(train.dataset):,} training examples", flush=True)
    if args.measure == "time":
        compare(trainer, train)
        return
    report_peak("loaded")
    some = Some(train)
    for count in np.diff([0, *np.unique(np.linspace(1, args.batches, 5).astype(int))]):
        some.seconds_each(trainer, int(count))
        report_peak(f"{count} more batches")
    for name, cases in [("validation", valid), ("test", test)]:
        trainer.evaluate(cases, load_best_model=False)
        report_peak(f"{name} ranked")


if __name__ == "__main__":
    main()
