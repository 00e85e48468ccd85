"""Runs trials on this machine's cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from itertools import pairwise
from multiprocessing.connection import Connection, wait
from typing import Any

from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.study.trials import (
    Chunk,
    Finished,
    Trial,
    chunks_of,
    experiment_of,
    perform,
    perform_chunk,
)

_worker_experiments: list[Experiment[Any]] = []


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_locally(
    experiments: Sequence[Experiment[Any]], workers: int, trials: Sequence[Trial]
) -> Generator[Finished, None, None]:
    chunks = chunks_of(trials, workers)
    if min(workers, len(chunks)) > 1:
        yield from _in_processes(experiments, min(workers, len(chunks)), chunks)
        return
    for chunk in chunks:
        for place, trial in chunk.items():
            yield [(place, perform(experiments[trial.experiment], trial))]


def _in_processes(
    experiments: Sequence[Experiment[Any]], workers: int, chunks: Sequence[Chunk]
) -> Generator[Finished, None, None]:
    # A fork starts with the modules imported and the models parsed.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    stopped, stop = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (experiments, stopped))
    shares = _shares_of(chunks, workers)
    with stopped, stop, pool:
        try:
            # One chunk at a time from each share, so the next goes to the worker that is free.
            running = {pool.submit(_work, share.popleft()): share for share in shares}
            while running:
                future = next(as_completed(running))
                finished, own = future.result(), running.pop(future)
                if any(shares):
                    chunk = own.popleft() if own else max(shares, key=len).pop()
                    running[pool.submit(_work, chunk)] = own
                yield finished
        except BrokenProcessPool:
            raise TrinitySimError(
                "a worker process died, perhaps for lack of memory. Try fewer --jobs; with "
                "--store the sweep goes on from where it was."
            ) from None
        except BaseException:
            stop.send(None)
            raise


def _shares_of(chunks: Sequence[Chunk], workers: int) -> list[deque[Chunk]]:
    """Neighbouring chunks for each worker, so that few of them compile for the same array.

    Every other share runs backwards: a worker that helps its neighbour then just carries on.
    """
    ends = [len(chunks) * count // workers for count in range(workers + 1)]
    shares = [deque(chunks[start:end]) for start, end in pairwise(ends)]
    for share in shares[1::2]:
        share.reverse()
    return shares


def _start_worker(experiments: Sequence[Experiment[Any]], stopped: Connection) -> None:
    _worker_experiments[:] = experiments
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, args=(stopped,), daemon=True).start()


def _end_with_parent(stopped: Connection) -> None:
    """Without this, the workers of a killed sweep would wait for work for ever."""
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel, stopped])
        os._exit(1)


def _work(chunk: Chunk) -> Finished:
    return perform_chunk(_worker_experiments[experiment_of(chunk)], chunk)
