"""Runs trials on a dask.distributed cluster."""

import logging
import pkgutil
import queue
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.study.store import code_version
from trinity_sim.study.trials import (
    Backend,
    Chunk,
    Finished,
    Trial,
    chunks_of,
    experiment_of,
    perform_chunk,
)

CONNECT_TIMEOUT_S = 4.0
WORKER_TIMEOUT_S = 20.0
_POLL_S = 2.0

# The compiler's memos are not made for threads, and Python would gain nothing from them.
_one_at_a_time = threading.Lock()


@contextmanager
def on_cluster(experiments: Sequence[Experiment[Any]], address: str) -> Iterator[Backend]:
    with _quietly(), _connect(address) as client:

        @cache  # Not before the workers are known to be able to take them.
        def held() -> list[Any]:
            return [
                client.submit(_hold, experiment, key=_key("model")) for experiment in experiments
            ]

        yield partial(_run, client, address, held)


@contextmanager
def _quietly() -> Iterator[None]:
    """Dask logs a traceback for a lost scheduler, which becomes one clear error here."""
    logger = logging.getLogger("distributed.client")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings():
            # It also advises scattering large data, but what is scattered dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        logger.disabled = was_disabled


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise TrinitySimError(
            '--scheduler needs Dask. Install it with: pip install "dask[distributed]"'
        ) from None
    try:
        connect = partial(Client, address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        return _within(CONNECT_TIMEOUT_S + 1, connect)
    except (OSError, ValueError, TypeError) as error:
        cause = "does not answer" if isinstance(error, OSError) else f"is no address ({error})"
        raise TrinitySimError(
            f'the scheduler "{address}" {cause}. Start one with `dask scheduler`, and give the '
            "address that it prints, as in tcp://HOST:8786."
        ) from None


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    """Dask's own timeouts do not cover a peer that accepts the connection and then says nothing."""
    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer.result(seconds)


def _run(
    client: Any, address: str, held: Callable[[], Sequence[Any]], trials: Sequence[Trial]
) -> Generator[Finished, None, None]:
    from distributed import KilledWorker

    try:
        chunks = chunks_of(trials, _count_workers(client, address)) if trials else []
        if chunks:
            _check_installed(client, address)
        futures = client.map(
            partial(_work, code_version()),
            [held()[experiment_of(chunk)] for chunk in chunks],
            [partial(dict, chunk) for chunk in chunks],  # Opaque, or Dask would search them.
            key=[_key("points") for _ in chunks],
        )
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(done.put)
        for _ in futures:
            yield _result(client, address, done)
    except (KilledWorker, CancelledError, OSError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise TrinitySimError(
            f'the cluster at "{address}" failed: {cause}. Check that '
            "it is up and has this trinity-sim; with --store the sweep goes on from where it was."
        ) from None


def _check_installed(client: Any, address: str) -> None:
    """Asks with a function of Python's own, since one of ours could not even be unpickled."""
    question = (pkgutil.resolve_name, "trinity_sim.version:__version__")
    answers = _within(WORKER_TIMEOUT_S, partial(client.run, *question, on_error="return"))
    lacking = [
        f"the worker {name}" for name, answer in answers.items() if isinstance(answer, ImportError)
    ]
    try:
        _within(WORKER_TIMEOUT_S, partial(client.run_on_scheduler, *question))
    except ImportError:
        lacking.insert(0, "the scheduler")
    if lacking:
        others = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
        raise TrinitySimError(
            f'the cluster at "{address}": trinity-sim is not installed on {lacking[0]}{others}. '
            'Run pip install ".[cluster]" there, in a copy of this project, and start it again.'
        )


def _result(client: Any, address: str, done: queue.SimpleQueue[Any]) -> Finished:
    """The next result. Dask would wait for ever on a cluster that has lost its workers."""
    while True:
        try:
            future = done.get(timeout=_POLL_S)
        except queue.Empty:
            _count_workers(client, address)
            continue
        try:
            finished: Finished = future.result(timeout=_POLL_S)
        except TimeoutError:  # Its worker died with the result, which is being computed again.
            future.add_done_callback(done.put)
            _count_workers(client, address)
        else:
            return finished


def _count_workers(client: Any, address: str) -> int:
    deadline = time.monotonic() + WORKER_TIMEOUT_S
    while not (workers := len(_within(WORKER_TIMEOUT_S, client.nthreads))):
        if time.monotonic() > deadline:
            raise TrinitySimError(
                f'the scheduler "{address}" has had no worker for {WORKER_TIMEOUT_S:g} s. Start '
                f"some with `dask worker {address}`."
            )
        time.sleep(_POLL_S / 10)
    return workers


def _key(kind: str) -> str:
    return f"{kind}-{uuid.uuid4().hex}"


def _hold(experiment: Experiment[Any]) -> Experiment[Any]:
    return experiment


def _work(version: str, experiment: Experiment[Any], chunk: "partial[Chunk]") -> Finished:
    if version != code_version():
        raise TrinitySimError(
            f"a worker has trinity-sim {code_version()}, and this is {version}, so their numbers "
            "could differ. Install the same one everywhere, and start the workers again."
        )
    with _one_at_a_time:
        return perform_chunk(experiment, chunk())
