"""Runs trials on this machine's cores."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, cast

from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.study.trials import (
    Backend,
    Chunk,
    Finished,
    Trial,
    chunks_of,
    experiment_of,
    perform,
    perform_chunk,
)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def on_this_machine(experiments: Sequence[Experiment[Any]], jobs: int) -> Iterator[Backend]:
    if multiprocessing.current_process().daemon:  # As a pool's worker is. It may start no others.
        jobs = 1
    with closing(_Workers(experiments, jobs)) as workers:
        yield workers.run


class _Workers:
    """They last for a whole study, since each remembers what it has compiled.

    A library's pool would give a chunk to any idle worker, and not to the one that is ready for it.
    """

    def __init__(self, experiments: Sequence[Experiment[Any]], jobs: int) -> None:
        self._experiments, self._jobs = experiments, jobs
        self._processes: dict[Connection, BaseProcess] = {}

    def run(self, trials: Sequence[Trial]) -> Generator[Finished, None, None]:
        chunks = chunks_of(trials, self._jobs)
        count = min(self._jobs, len(chunks))
        if count > 1 or (count and self._processes):
            yield from self._in_processes(_shares_of(chunks, count))
            return
        for chunk in chunks:
            for place, trial in chunk.items():
                yield [(place, perform(self._experiments[trial.experiment], trial))]

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        while self._processes:
            connection, process = self._processes.popitem()
            process.join()
            connection.close()

    def _in_processes(self, shares: Sequence[deque[Chunk]]) -> Generator[Finished, None, None]:
        try:
            while len(self._processes) < len(shares):
                self._start()
        except OSError as error:
            raise TrinitySimError(
                f"only {len(self._processes)} of {len(shares)} worker processes could be started "
                f"({error.strerror}). Try fewer --jobs."
            ) from None
        busy = dict(zip(self._processes, shares, strict=False))
        try:
            for worker, own in busy.items():
                worker.send(own.popleft())
            while busy:
                worker = cast(Connection, wait(list(busy))[0])
                if isinstance(finished := worker.recv(), Exception):
                    raise finished
                if own := busy[worker]:
                    worker.send(own.popleft())
                elif longest := max(shares, key=len):
                    worker.send(longest.pop())
                else:
                    del busy[worker]
                yield finished
        except (EOFError, ConnectionError):
            raise TrinitySimError(
                "a worker process died, perhaps for lack of memory. Try fewer --jobs; with "
                "--store the sweep goes on from where it was."
            ) from None
        finally:
            if busy:  # Or a later batch would get their answers.
                self.close()

    def _start(self) -> None:
        # A fork starts with the modules imported and the models parsed.
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._experiments, theirs), daemon=True)
        with theirs:
            process.start()
        self._processes[ours] = process


def _shares_of(chunks: Sequence[Chunk], workers: int) -> list[deque[Chunk]]:
    """Neighbouring chunks for each worker, so that few of them compile for the same array.

    Every other share runs backwards: a worker that helps its neighbour then just carries on.
    """
    ends = [len(chunks) * count // workers for count in range(workers + 1)]
    shares = [deque(chunks[start:end]) for start, end in pairwise(ends)]
    for share in shares[1::2]:
        share.reverse()
    return shares


def _serve(experiments: Sequence[Experiment[Any]], parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # The parent has gone.
        while True:
            parent.send(_answer(experiments, parent.recv()))


def _answer(experiments: Sequence[Experiment[Any]], chunk: Chunk) -> Finished | Exception:
    try:
        return perform_chunk(experiments[experiment_of(chunk)], chunk)
    except Exception as error:
        error.add_note(traceback.format_exc())
        return error


def _end_with_parent() -> None:
    """Without this, the workers of a killed sweep would wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
