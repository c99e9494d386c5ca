"""Where jobs are carried out: in this process, in processes on this machine, or on a Dask cluster."""

import logging
import pickle
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from recbole_newsfb.benchmark.workers import Command, carry_out, dismiss
from recbole_newsfb.errors import InputError

if TYPE_CHECKING:
    from recbole_newsfb.benchmark.jobs import Failure, Job
    from recbole_newsfb.benchmark.runs import Record


class Engine:
    """Carries out each job at once, in this process."""

    def slots(self) -> int:
        """How many jobs it can work on now."""
        return 1

    def submit(self, job: "Job") -> Future:
        future: Future = Future()
        future.set_result(job.attempt())
        return future

    def answer(self, future: Future) -> "Record | Failure":
        """Of a finished job. Raises ChildProcessError if its process died."""
        return future.result()

    def close(self) -> None:
        """Stop the jobs that are under way."""


class Processes(Engine):
    def __init__(self, count: int, threads: int) -> None:
        self.count, self.command = count, _command(threads)
        self.executor = ThreadPoolExecutor(count)

    def slots(self) -> int:
        return self.count

    def submit(self, job: "Job") -> Future:
        return self.executor.submit(carry_out, self.command, pickle.dumps(job))

    def answer(self, future: Future) -> "Record | Failure":
        return pickle.loads(future.result())

    def close(self) -> None:
        dismiss(self.command)
        self.executor.shutdown()


class Cluster(Engine):
    """Each thread of a Dask worker takes one job. Dask itself gives a lost worker's job to another."""

    def __init__(self, address: str, threads: int) -> None:
        if find_spec("distributed") is None:
            raise InputError("--cluster needs Dask. Install it with: pip install 'recbole_newsfb[cluster]'")
        from distributed import Client

        logging.getLogger("distributed.client").disabled = True  # it logs tracebacks for what we report in a line
        try:
            self.client = Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Give the address that `dask scheduler` prints."
            ) from None
        self.address, self.command = address, _command(threads)
        self.executor: Executor = self.client.get_executor(pure=False)

    def slots(self) -> int:
        if self.client.status != "running":
            raise self._lost()
        try:
            return sum(self.client.nthreads().values())
        except OSError:
            raise self._lost() from None

    def submit(self, job: "Job") -> Future:
        return self.executor.submit(_on_worker("carry_out"), self.command, pickle.dumps(job))

    def answer(self, future: Future) -> "Record | Failure":
        from distributed import KilledWorker

        try:
            return pickle.loads(future.result())
        except CancelledError:
            raise self._lost() from None
        except KilledWorker:
            raise ChildProcessError("Every Dask worker that took it died. Their logs may say why.") from None
        except ImportError as error:
            raise InputError(f"A worker of the cluster lacks a package ({error}). Install the same as here.") from None

    def close(self) -> None:
        with closing(self.client), suppress(OSError):  # a scheduler that is gone by now must not cost the report
            if self.client.status == "running":
                self.client.run(_on_worker("dismiss"), self.command, on_error="ignore")

    def _lost(self) -> InputError:
        return InputError(f"Lost the Dask scheduler at {self.address}. Finished runs are kept: run the command again.")


def engine_for(jobs: int | None, cluster: str | None, threads: int | None) -> Engine:
    if cluster is not None:
        return Cluster(cluster, threads or 1)
    return Processes(jobs or 1, threads or 1) if jobs or threads else Engine()


def _command(threads: int) -> Command:
    return Command(id=uuid4().hex, folder=str(Path.cwd()), threads=threads)


def _on_worker(name: str) -> Any:
    """A function of workers.py. A closure is sent as code, so the scheduler does not need this package."""

    def newsfb(*args: Any) -> Any:
        from recbole_newsfb.benchmark import workers

        return getattr(workers, name)(*args)

    return newsfb
