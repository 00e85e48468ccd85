import errno
import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from tests.study.sweep.samples import GRID, write_model
from trinity_sim import TrinitySimError, sweep
from trinity_sim.study import store as storage


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def resume(model, store, vary=GRID, **options):
    """The result, and how many points the store held."""
    seen = []
    result = sweep(model, vary, store=store, jobs=1, progress=seen.append, **options)
    return result, seen[0].stored


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupted_sweep_goes_on(model, store, jobs):
    def interrupt(progress):
        if progress.done >= 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(model, GRID, store=store, jobs=jobs, progress=interrupt)
    assert resume(model, store) == (sweep(model, GRID, jobs=1), 4)


def test_a_verdict_is_stored_too(model, store):
    first, _ = resume(model, store, target_fps=9000)
    seen = []
    assert sweep(model, GRID, target_fps=9000, store=store, progress=seen.append) == first
    assert {progress.stage for progress in seen} == {"points", "probabilities", "break-even"}
    assert all(progress.stored == progress.total for progress in seen)


def test_damaged_entries_are_computed_again(model, store):
    first, _ = resume(model, store)
    entries = sorted(store.iterdir())
    text = entries[0].read_text()
    entries[0].write_text(text.replace('"fps": ', '"fps": 1'))
    for entry, damage in zip(entries[1:], (text, text[:40], "", "[]", "\0\xff"), strict=False):
        entry.write_text(damage, encoding="latin-1")
    assert resume(model, store) == (first, 2)
    assert resume(model, store) == (first, 8)


def test_the_key_is_the_content_the_hardware_the_options_and_the_version(model, store, monkeypatch):
    vary = {"dla.buffer": "16KiB"}
    assert resume(model, store, vary)[1] == 0
    assert resume(model, store, {"dla.buffer": [16_384], "clock": "1GHz,2GHz"})[1] == 1
    for change in (
        {"overrides": {"energy.mac": "1pJ"}},
        {"hardware": "triv2-2tops"},
        {"precision": "int16"},
        {"schedule": "layerwise"},
        {"exact": True},
        {"batch": 2},
        {"shapes": {"image": "1x8x8x3"}},
        {"skip_passes": ["fuse_bias"]},
    ):
        assert resume(model, store, vary, **change)[1] == 0
    assert resume(write_model(model.parent, channels=8), store, vary)[1] == 0
    monkeypatch.setattr(storage, "code_version", lambda: "next")
    assert resume(model, store, vary)[1] == 0


def test_a_full_disk_costs_only_the_entries(model, store, monkeypatch):
    write, room = Path.write_bytes, iter(range(3))

    def write_until_full(path, data):
        if next(room, None) is None:
            write(path, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        cramped, _ = resume(model, store)
    assert "could not be saved" in cramped.warnings[-1]
    result, stored = resume(model, store)
    assert (result.points, stored) == (cramped.points, 3)


def test_two_sweeps_share_a_store(model, store):
    with ProcessPoolExecutor(2) as pool:
        futures = [pool.submit(sweep, model, GRID, store=store, jobs=1) for _ in range(2)]
    assert futures[0].result() == futures[1].result() == resume(model, store)[0]
    assert len(list(store.iterdir())) == 8


def test_a_dead_worker_is_a_clear_error(model):
    before = set(multiprocessing.active_children())

    def kill_a_worker(progress):
        if progress.done == 1:
            os.kill((set(multiprocessing.active_children()) - before).pop().pid, signal.SIGKILL)

    with pytest.raises(TrinitySimError, match="a worker process died"):
        sweep(model, {"dla.columns": "1..200"}, jobs=2, progress=kill_a_worker)


def test_a_file_is_no_store(model):
    with pytest.raises(TrinitySimError, match="folder cannot be made"):
        sweep(model, store=model)


def test_the_same_workers_serve_every_stage_and_end_with_the_sweep(model):
    before, seen = set(multiprocessing.active_children()), {}

    def note_workers(progress):
        if progress.done:
            seen[progress.stage] = set(multiprocessing.active_children()) - before

    sweep(model, GRID, target_fps=60, jobs=2, progress=note_workers)
    assert len(seen["points"]) == 2
    assert seen["probabilities"] == seen["break-even"] == seen["points"]
    assert set(multiprocessing.active_children()) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker has the patch")
def test_a_fault_in_a_worker_reaches_the_caller_with_its_place(model, monkeypatch):
    monkeypatch.setattr("trinity_sim.study.trials.perform", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as fault:
        sweep(model, GRID, jobs=2)
    assert "perform_chunk" in fault.value.__notes__[0]


def test_a_sweep_runs_in_a_worker_of_the_callers_own_pool(model):
    with multiprocessing.Pool(1) as pool:
        assert pool.apply(sweep, (model, GRID), {"jobs": 2}) == sweep(model, GRID, jobs=1)


def test_more_jobs_than_the_system_allows_are_a_clear_error(model, monkeypatch):
    before = set(multiprocessing.active_children())
    start, room = multiprocessing.process.BaseProcess.start, iter(range(2))

    def start_until_full(process):
        if next(room, None) is None:
            raise OSError(errno.EMFILE, "Too many open files")
        start(process)

    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", start_until_full)
    with pytest.raises(TrinitySimError, match=r"only 2 of 4 .*open files\). Try fewer --jobs"):
        sweep(model, GRID, jobs=4)
    assert set(multiprocessing.active_children()) == before
