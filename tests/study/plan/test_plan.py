from dataclasses import replace

import pytest

from tests.study.plan.samples import SPACE, write_product
from tests.study.sweep.test_cluster import local_cluster
from trinity_sim import TrinitySimError, plan, scenario
from trinity_sim.experiments.inference import Inference
from trinity_sim.hardware import load_hardware
from trinity_sim.study.plan.lpddr import dram_choices

QUICK = {"target_fps": 600, "check_ranges": False, "jobs": 1}


def write_base(folder, text):
    path = folder / "base.toml"
    path.write_text(f'format_version = 1\nbase = "triv2-8tops"\n{text}\n')
    return path


def test_dram_is_a_rate_times_a_width():
    names = {bandwidth: each.name for bandwidth, each in dram_choices().items()}
    assert names[6.4e9] == "16-bit LPDDR4-3200"
    assert names[34.128e9] == "64-bit LPDDR4X-4266"
    assert names[51.2e9] == "64-bit LPDDR5-6400"
    assert names[68.264e9] == "64-bit LPDDR5X-8533"


def test_what_the_user_wrote_stays(model, tmp_path):
    base = write_base(tmp_path, 'dla.buffer = "3 MiB"')
    planned = plan(
        model, base, {"clock": "650 MHz", "dram.background_bandwidth": "20 GB/s"}, **QUICK
    )
    assert planned.fixed == {
        "clock": "650 MHz",
        "dla.buffer": "3 MiB",
        "dram.background_bandwidth": "20 GB/s",
    }
    assert planned.recommended.keys().isdisjoint(planned.fixed)
    assert planned.hardware.number("dla.buffer") == 3 * 2**20
    assert planned.verdict.dram.name == "64-bit LPDDR4-3200"  # The least above 20 GB/s.
    assert planned.recommended["dsp.scratchpad"] < 256 * 1024  # The published one is only a start.


@pytest.mark.usefixtures("real_presets")
def test_the_hardware_file_gives_the_same_verdict(product, tmp_path):
    planned = plan(product, jobs=1)
    (chip := tmp_path / "chip.toml").write_text(planned.toml)
    again = scenario(product, chip, as_designed=True)
    assert again.passed
    assert (again.pass_probability, again.area_mm2, again.peak_power_w) == (
        planned.pass_probability,
        planned.verdict.area_mm2,
        planned.verdict.peak_power_w,
    )
    assert [(each.name, each.taken_s) for each in planned.verdict.needs] == [
        (each.name, each.worst_case_s) for each in again.streams
    ]
    assert load_hardware(chip).provenance("dla.rows").origin != "user"


def test_the_pool_grows_unless_the_user_gave_it(tmp_path):
    layers = [{"name": "fc", "op": "fully_connected", "out_channels": 2048, "bias": False}]
    inputs = [{"name": "x", "shape": [1, 2048], "dtype": "uint8"}]
    model = {"format_version": 1, "inputs": inputs, "layers": layers}  # 4 MiB of weights.
    asked = QUICK | {"target_fps": 10, "vary": {"dla.pixels": [1, 2]}}
    base = write_base(tmp_path, 'dram.pool = { value = "1 MiB", origin = "published" }')
    assert plan(model, base, **asked).recommended == {"dla.pixels": 1, "dram.pool": 5 * 2**20}
    fixed = plan(model, overrides={"dram.pool": "1 MiB"}, **asked)
    assert (fixed.passed, fixed.binding, fixed.toml) == (False, "dram.pool", None)
    assert fixed.verdict.dram_footprint_bytes > 4 * 2**20


def test_past_the_area_cap_the_smallest_that_works_is_the_closest(model):
    free = plan(model, vary=SPACE, **QUICK).verdict
    assert plan(model, vary=SPACE, max_area=free.area_mm2, **QUICK).passed
    capped = plan(model, vary=SPACE, max_area=0.99 * free.area_mm2, **QUICK)
    assert (capped.passed, capped.recommended, capped.binding) == (False, None, "max_area")
    assert capped.verdict.settings == free.settings


def test_past_the_power_cap_the_coolest_that_works_is_the_closest(model):
    coolest = plan(model, vary=SPACE, minimize="power", **QUICK).verdict
    capped = plan(model, vary=SPACE, max_power="1 mW", **QUICK)
    assert (capped.binding, capped.verdict.settings) == ("max_power", coolest.settings)
    assert "the power cap of 0.001 W binds" in capped.failures[0]


@pytest.mark.parametrize("vary", [SPACE, None])
def test_an_impossible_deadline_is_named(tmp_path, vary):
    product = write_product(tmp_path, deadline="1 us")
    planned = plan(product, vary=vary, check_ranges=False, jobs=1)
    assert planned.binding == "camera"
    assert 'the deadline of 1 us for "camera" binds' in planned.failures[0]
    assert all(each.headroom < planned.verdict.headroom + 0.01 for each in planned.alternatives)


def test_only_the_stream_that_binds_costs_area(product):
    space = {"dla.pixels": [1, 2, 4, 6, 8, 12], "dla.rows+dla.columns": [4]}
    planned = plan(product, overrides={"area.mac": "0.1 mm2"}, vary=space, jobs=1)
    camera, idler = planned.relaxations["camera"], planned.relaxations["idler"]
    assert (camera.change, idler.saving) == ("rate 30 Hz, deadline 32 ms", 0)
    assert camera.saving == pytest.approx(1 - camera.area_mm2 / planned.verdict.area_mm2)
    assert camera.settings["dla.pixels"] < planned.recommended["dla.pixels"]


def test_a_design_that_cannot_run_loses_with_its_reason(model):
    space = {"dla.buffer": "2B,64KiB", "dram.bandwidth": "1GB/s,8GB/s"}
    planned = plan(model, overrides={"dram.background_bandwidth": "2GB/s"}, vary=space, **QUICK)
    assert planned.recommended == {"dla.buffer": 65_536, "dram.bandwidth": 8e9}
    assert any("leaves nothing for the NPU" in each.reason for each in planned.alternatives)


def test_a_store_spares_every_trial_of_a_second_plan(model, tmp_path):
    steps, asked = [], {"target_fps": 600, "jobs": 1, "store": tmp_path / "store"}
    first = plan(model, **asked)
    assert plan(model, progress=steps.append, **asked).to_dict() == first.to_dict()
    assert steps[-1].stored == steps[-1].done >= first.simulated


def test_a_cluster_gives_the_same_plan(model):
    with local_cluster(1, processes=False) as cluster:
        remote = plan(model, vary=SPACE, scheduler=cluster.scheduler_address, **QUICK)
    assert remote == plan(model, vary=SPACE, **QUICK)


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"target_fps": None}, "nothing to plan for"),
        ({"max_power": "2.5 mm2"}, "--max-power: .* unknown power unit"),
        ({"max_area": 0}, "--max-area: .* not above zero"),
        ({"minimize": "cost"}, "--minimize .* unknown"),
        ({"vary": {"dla.pixels": ""}}, "has no values"),
        ({"vary": {"dla.pixels": "8..2"}}, "runs backwards"),
        ({"vary": {"clock": "1GHz"}, "overrides": {"clock": "1GHz"}}, "both given and varied"),
        ({"overrides": {"dram.background_bandwidth": "1TB/s"}}, "there is no design to try"),
        ({"vary": {"dla.buffer": "2B,3B"}}, "no design that was tried can run it"),
    ],
)
def test_refusals(model, asked, said):
    with pytest.raises(TrinitySimError, match=said):
        plan(model, **QUICK | asked)


def test_a_language_model_is_planned_for_its_later_tokens():
    space = {"dram.bandwidth": "0.5GB/s,32GB/s"}
    planned = plan("assistant", vary=space, target_tokens=30, check_ranges=False, jobs=1)
    assert planned.recommended == {"dram.bandwidth": 32e9}
    assert any("no limit on the first token" in each for each in planned.warnings)


def test_a_winner_that_fails_in_full_gives_way(model, monkeypatch):
    first, run = plan(model, vary=SPACE, **QUICK).verdict, Inference.run

    def slower_in_full(self, hardware, *, ranges, brief):
        result, outcome = run(self, hardware, ranges=ranges, brief=brief)
        is_first = all(hardware.value(key) == value for key, value in first.settings.items())
        return result, replace(outcome, fps=1) if is_first and not brief else outcome

    monkeypatch.setattr(Inference, "run", slower_in_full)
    second = plan(model, vary=SPACE, **QUICK)
    assert second.passed
    assert second.recommended != first.settings


def test_of_several_bases_it_names_the_one_that_was_chosen(model):
    vary = {"hardware": ["triv2-8tops", "triv2-2tops"]}
    result = plan(model, vary=vary, target_fps=1, check_ranges=False, jobs=1)
    assert result.base == result.recommended["hardware"] == "triv2-2tops"
