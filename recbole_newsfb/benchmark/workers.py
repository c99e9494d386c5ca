"""Worker processes, which carry out one job at a time for `--jobs` and `--cluster`.

Runs seed the global random generators, so they cannot share a process. A Dask worker therefore only passes jobs on
to these, and needs no torch itself: jobs and answers go through as bytes.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO, TypedDict

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
SEARCH_PATH = list(sys.path)  # before any model_dir is added
START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


class Command(TypedDict):
    """The benchmark command that a process works for. Each gets new processes, and so the code as it is now."""

    id: str
    folder: str  # where it was started
    threads: int  # for each run


class Worker:
    def __init__(self, number: int) -> None:
        self.number, self.busy = number, False
        self.command: Command | None = None
        self.process: subprocess.Popen | None = None

    def start(self, command: Command) -> subprocess.Popen:
        if not (self.process and self.process.poll() is None and self.command == command):
            self.stop()
            self.command = command
            self.process = subprocess.Popen(
                [sys.executable, "-c", START, str(self.number), *SEARCH_PATH],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=command["folder"] if Path(command["folder"]).is_dir() else None,
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(command["threads"])),
            )
        return self.process

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


_workers: list[Worker] = []
_ended: set[str] = set()  # the ids of commands that want no more work
_lock = threading.Lock()


def carry_out(command: Command, job: bytes) -> bytes:
    """The answer of a free worker. Raises ChildProcessError if it dies first."""
    with _lock:
        if command["id"] in _ended:
            raise ChildProcessError("The benchmark has ended.")
        if all(worker.busy for worker in _workers):
            _workers.append(Worker(len(_workers)))
        worker = next(worker for worker in _workers if not worker.busy)
        process, worker.busy = worker.start(command), True
    assert process.stdin and process.stdout
    try:
        pickle.dump(job, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        process.kill()
        status = process.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        raise ChildProcessError(f"Its process {how}. If memory ran out, run fewer jobs on a machine.") from None
    finally:
        worker.busy = False


def dismiss(command: Command) -> None:
    """Stop a command's processes, even in the middle of a run."""
    with _lock:
        _ended.add(command["id"])
        for worker in _workers:
            if worker.command == command:
                worker.stop()


def serve(number: int) -> None:
    """The life of a worker process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # its parent answers Ctrl-C
    # The pipes are set aside, so that a model may print.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()

    from recbole_newsfb.host import install

    install()
    gc.freeze()
    while True:
        answer = pickle.loads(jobs.get()).attempt(worker=number)
        sys.stdout.flush()
        pickle.dump(pickle.dumps(answer), answers)
        answers.flush()


def _listen(requests: BinaryIO, jobs: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent ends, however it ends. Nobody is then left to take the answer."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(requests))
    os._exit(0)
