import numpy as np
import pytest

from tests.networks import conv, network
from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.options import Options
from trinity_sim.hardware import PARAMETERS, load_hardware
from trinity_sim.uncertainty.distribution import Distribution
from trinity_sim.uncertainty.draws import draws_of
from trinity_sim.uncertainty.forecast import distribution_of

pytestmark = pytest.mark.real_presets


def designs(name="triv2-8tops", overrides=None):
    hardware = load_hardware(name, overrides)
    return hardware, [hardware.with_values(draw) for draw in draws_of(hardware)]


@pytest.mark.parametrize("overrides", [None, {"dram.bandwidth": "5 GB/s", "dla.rows": 16}])
def test_only_assumed_parameters_move_and_stay_in_their_ranges(overrides):
    hardware, drawn = designs(overrides=overrides)
    moved = {key for key in PARAMETERS for each in drawn if each.value(key) != hardware.value(key)}
    assert {"dla.keeps", "dla.pack_taps", "dma.bytes_per_cycle"} <= moved
    assert {hardware.provenance(key).origin for key in moved} == {"assumed"}
    for key in moved - {"dla.pixels"}:
        allowed = {hardware.value(key), *hardware.provenance(key).plausible}
        values = {each.value(key) for each in drawn}
        if PARAMETERS[key].is_numeric:
            assert min(allowed) <= min(values) < max(values) <= max(allowed), key
        else:
            assert values == allowed, key


@pytest.mark.parametrize("name", ["triv2-8tops", "triv2-2tops"])
def test_every_draw_has_the_rated_tops(name):
    hardware, drawn = designs(name)
    assert len({each.dla.rows for each in drawn}) > 1
    assert 0.3 < np.mean([each.dla.pixels > 1 for each in drawn]) < 0.6
    rates = {each.peak_macs_per_cycle * each.clock for each in drawn}
    assert rates == {hardware.peak_macs_per_cycle * hardware.clock}


def test_background_traffic_leaves_a_narrow_bus_half():
    _, drawn = designs(overrides={"dram.bandwidth": "1 GB/s"})
    assert max(each.dram.background_bandwidth for each in drawn) == 0.5e9


def test_designs_meet_the_same_draws():
    (_, plain), (_, other) = designs(), designs(overrides={"dram.bandwidth": "20 GB/s"})
    assert [each.dram.latency for each in plain] == [each.dram.latency for each in other]


def test_a_design_of_ones_own_keeps_its_array_and_needs_no_second_compile(monkeypatch):
    hardware = load_hardware(as_designed=True)
    drawn = draws_of(hardware)[0].keys()
    assert {"cp.inference_overhead", "dram.efficiency"} <= drawn
    assert not any(PARAMETERS[key].designed for key in drawn)
    monkeypatch.setattr("trinity_sim.uncertainty.schedules.compile_for", None)
    model = network((1, 56, 56, 64), conv(64, 3), conv(64))
    assert distribution_of(model, hardware, Options()).slowdowns.std() > 0.1


def test_rates_are_drawn_in_proportion_to_the_array(tmp_path):
    widths = []
    for side in (16, 64):
        path = tmp_path / f"{side}.toml"
        path.write_text(f"format_version = 1\ndla.rows = {side}\ndla.columns = {side}")
        widths.append(np.array([each.dma.bytes_per_cycle for each in designs(path)[1]]))
    assert widths[1] == pytest.approx(16 * widths[0])


def test_a_chip_that_is_quick_in_one_way_tends_to_be_so_in_others():
    _, drawn = designs()
    costs = np.log([(each.cp.layer_overhead, each.dma.bytes_per_cycle) for each in drawn])
    assert np.corrcoef(costs.T)[0, 1] == pytest.approx(-(0.6**2), abs=0.15)


def test_the_cheap_range_is_near_that_of_compiling_every_draw():
    model = network((1, 32, 32, 8), conv(32, 3, activation="swish"), conv(96))
    hardware, drawn = designs()
    nominal_s, *times_s = (
        execute(model.content, each, Options()).cycles / each.clock for each in (hardware, *drawn)
    )
    cheap = distribution_of(model, hardware, Options())
    compiled = Distribution(np.array(times_s) / nominal_s, cheap.error)
    assert cheap.range_of(1).to_dict() == pytest.approx(compiled.range_of(1).to_dict(), rel=0.15)


def test_draws_of_several_cores_use_them_where_a_new_compile_would(tmp_path):
    model = network((1, 14, 14, 512), conv(512, 3))
    (chip := tmp_path / "chip.toml").write_text("format_version = 1\ndla.cores = 4")
    hardware = load_hardware(chip, {"dram.bandwidth": "68 GB/s"})
    nominal_s, *times_s = (
        execute(model.content, each, Options()).cycles / each.clock
        for each in (hardware, *map(hardware.with_values, draws_of(hardware)[::4]))
    )
    cheap_s = distribution_of(model, hardware, Options()).slowdowns[::4] * nominal_s
    assert np.mean(cheap_s / times_s) == pytest.approx(1, abs=0.08)
