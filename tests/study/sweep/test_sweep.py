import itertools

import pytest

from tests.study.sweep.samples import GRID, write_metadata, write_model
from trinity_sim import TrinitySimError, simulate, sweep
from trinity_sim.analysis import models

OPTIONS = ("hardware", "precision", "batch", "schedule")


def run_of(model, settings, **overrides):
    figures = {
        key: f"{value} B" if key == "dram.pool" else value
        for key, value in settings.items()
        if key not in OPTIONS
    }
    options = {key: value for key, value in settings.items() if key in OPTIONS}
    return simulate(model, overrides=figures | overrides, **options).totals


@pytest.mark.parametrize(
    "vary",
    [
        GRID,
        {"hardware": "triv2-2tops,triv2-8tops", "precision": "int8,int16", "batch": "1,2"},
        {"schedule": "fused,layerwise", "energy.mac": "1pJ,2pJ", "dram.pool": "1KiB,1MiB"},
    ],
)
def test_each_point_equals_a_run(model, vary):
    points = sweep(model, vary, overrides={"clock": "700MHz"}, jobs=1).points
    assert len(points) == 8
    for point in points:
        totals = run_of(model, point.settings, clock="700MHz")
        for key in (
            "latency_s",
            "fps",
            "energy_j",
            "area_mm2",
            "dram_footprint_bytes",
            "fits_pool",
        ):
            assert getattr(point, key) == getattr(totals, key)


def test_points_are_in_the_order_of_the_options(model, tmp_path):
    result = sweep([model, write_model(tmp_path, "wide", 64)], GRID, jobs=1)
    expected = itertools.product(["small", "wide"], [16_384, 65_536], [16, 64], [1e9, 8e9])
    assert [(p.model, *p.settings.values()) for p in result.points] == list(expected)
    assert (result.recommended, result.verdict) == (None, None)


def test_processes_give_what_one_gives(model):
    assert sweep(model, GRID, target_fps=9000, jobs=2) == sweep(
        model, GRID, target_fps=9000, jobs=1
    )


def test_a_model_is_parsed_once(model, monkeypatch):
    calls, parse = [], models.parse_model
    monkeypatch.setattr(models, "parse_model", lambda *args: calls.append(1) or parse(*args))
    sweep(model, GRID, jobs=1)
    assert len(calls) == 1


def test_a_design_that_cannot_run_is_a_row_with_a_reason(model):
    vary = {"dram.background_bandwidth": "0,20GB/s", "dla.buffer": "2B,64KiB"}
    result = sweep(model, vary, target_fps=1, check_ranges=False, jobs=1)
    tiny, sound, *contradictory = result.points
    assert "dla.buffer" in tiny.error
    assert (tiny.latency_s, tiny.pareto, tiny.meets_target) == (None, False, False)
    assert all("leaves nothing" in point.error for point in contradictory)
    assert result.recommended == sound.settings


def test_an_override_may_need_the_varied_figure_to_be_valid(model):
    result = sweep(
        model, {"dram.bandwidth": "40GB/s"}, overrides={"dram.background_bandwidth": 2e10}
    )
    assert result.points[0].error is None


def test_the_target_is_met_exactly_and_not_just_above(model):
    vary, options = {"dla.columns": [8, 16, 32]}, {"check_ranges": False, "jobs": 1}
    fps = run_of(model, {"dla.columns": 16}).fps
    assert sweep(model, vary, target_fps=fps, **options).recommended == {"dla.columns": 16}
    assert sweep(model, vary, target_fps=fps + 1, **options).recommended == {"dla.columns": 32}
    beyond = sweep(model, vary, target_fps=fps * 100, **options)
    assert (beyond.recommended, beyond.verdict.settings) == (None, {"dla.columns": 32})


def test_metadata_never_passes(tmp_path):
    result = sweep(write_metadata(tmp_path), {"clock": "1GHz"}, target_fps=1)
    assert result.points[0].headroom > 0
    assert result.recommended is None
    assert "lower bounds" in result.warnings[0]


def test_models_of_one_name_are_told_apart(model, tmp_path):
    (tmp_path / "other").mkdir()
    other = write_model(tmp_path / "other", channels=8)
    assert sweep([model, other], jobs=1).models == (str(model), str(other))


def test_the_dataframe_has_a_row_a_point(model):
    frame = sweep(model, GRID, jobs=1).to_dataframe()
    assert list(frame["settings.dla.buffer"]) == [16_384] * 4 + [65_536] * 4
    assert frame["latency_s"].dtype == float


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"vary": {"dla.rows": "1..400", "dla.columns": "1..400"}}, "400 dla.rows x .* 160,000"),
        ({"vary": {"clock": "1GHz"}, "overrides": {"clock": "2GHz"}}, "both given and varied"),
        ({"vary": {"batch": "1,2"}, "batch": 1}, "both given and varied"),
        ({"vary": {"hardware": "triv2-8tops,triv2-3tops"}}, "no hardware preset"),
        ({"vary": {"dram.background_bandwidth": "99GB/s"}}, "no design of the sweep is valid"),
        ({"overrides": {"clok": 1}}, 'Did you mean "clock"'),
        ({"target_fps": 0}, "not above zero"),
        ({"jobs": 0}, "at least 1"),
        ({"shapes": {"picture": "1x8x8x3"}}, "picture"),
    ],
)
def test_refusals_come_before_any_work(model, request_, message):
    with pytest.raises(TrinitySimError, match=message):
        sweep(model, **request_, progress=lambda _: pytest.fail("work has started"))


def test_devices_that_a_model_cannot_use_are_pointed_out(model):
    (warning,) = sweep(model, {"devices": [1, 2]}, jobs=1).warnings
    assert "on some designs: An inference is assumed to run on one device" in warning


def test_workers_with_unequal_shares_run_every_point_once(model):
    vary, seen = {"dla.columns": "8,16", "clock": "100MHz..500MHz:100MHz"}, []
    points = sweep(model, vary, jobs=3, progress=seen.append).points
    assert points == sweep(model, vary, jobs=1).points
    assert [progress.done for progress in seen] == list(range(11))
