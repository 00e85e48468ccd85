import pytest

import trinity_sim
from trinity_sim.hardware import FIGURES

MODEL = """format_version = 1
inputs = [{ name = "x", shape = [1, 16, 16, 3], dtype = "uint8" }]
layers = [
  { op = "conv", out_channels = 8, kernel = 3, padding = "same" },
  { op = "depthwise", kernel = 3, padding = "same" },
]
"""
METADATA = """format_version = 1
macs = 409600000
inputs = [{ name = "x", shape = [1, 1, 1, 64], dtype = "uint8" }]
outputs = [{ name = "y", shape = [1, 1, 1, 64], dtype = "uint8" }]
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("sensitivity") / "net.toml"
    path.write_text(MODEL)
    return path


@pytest.fixture(scope="module")
def result(model):
    return trinity_sim.sensitivity(model)


def test_each_end_of_a_range_is_a_run_that_can_be_repeated(model, result):
    for name in ("latency_s", "dram_footprint_bytes"):
        spread = getattr(result, name)
        assert spread.low <= spread.single_low <= spread.nominal < spread.single_high <= spread.high
        ends = [({}, spread.nominal), (spread.low_settings, spread.low)]
        for settings, expected in [*ends, (spread.high_settings, spread.high)]:
            assert getattr(trinity_sim.simulate(model, overrides=settings).totals, name) == expected


def test_figures_and_mappings_are_ranked(result):
    effects = {figure.key: figure.latency_effect for figure in result.figures}
    assert list(effects.values()) == sorted(effects.values(), reverse=True)
    assert effects["dla.depthwise"] > 0 == effects["host.clock"]
    assert {"dla.buffer", "layout.granularity", "energy.mac"}.isdisjoint(effects)


def test_what_depends_on_no_assumption(result):
    assert result.invariant["macs"] == 256 * 8 * (27 + 9)
    assert result.invariant["input_padded_bytes"] == 256 * 3
    assert result.invariant["output_padded_bytes"] == 256 * 64
    assert "dram_footprint_bytes" not in result.invariant


def test_an_assumed_granularity_makes_padded_sizes_uncertain(model):
    moved = {"layout.granularity", "dma.requests"}
    found = trinity_sim.sensitivity(model, "rk3588", hold=set(FIGURES) - moved)
    assert "output_padded_bytes" not in found.invariant
    assert any("To trust the fit" in warning for warning in found.warnings)


def test_work_at_peak_rate_follows_the_clock_and_held_figures_stay(tmp_path):
    (tmp_path / "m.toml").write_text(METADATA)  # 100,000 cycles.
    found = trinity_sim.sensitivity(
        tmp_path / "m.toml", overrides={"dla.rows": 64}, hold="dla.columns"
    )
    clock = found.figures[0]
    assert (clock.key, clock.fastest_setting, clock.slowest_setting) == (
        "clock",
        "1.2 GHz",
        "600 MHz",
    )
    assert (clock.latency_s.low, clock.latency_s.high) == pytest.approx(
        (1e-4 / 1.2, 1e-4 / 0.6), rel=0.01
    )
    assert found.lower_bound
    assert any("4.92 and 9.83 TOPS" in warning for warning in found.warnings)
