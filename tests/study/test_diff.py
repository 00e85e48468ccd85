import json
import math
from dataclasses import replace

import pytest

import trinity_sim
from tests.report.samples import conv, write_model
from trinity_sim import TrinitySimError


def test_half_the_clock_doubles_the_time_and_not_the_cycles(tmp_path):
    model = write_model(tmp_path, [conv("a", 64), conv("b", 128)])
    slow = {"clock": "500 MHz", "dram.bandwidth": "6.4 GB/s", "dram.latency": "300 ns"}
    diff = trinity_sim.diff(model, trinity_sim.simulate(model, overrides=slow))
    assert {figure.key: figure.b for figure in diff.figures} == slow
    assert [layer.a_name for layer in diff.layers] == ["b", "a"]
    assert all(layer.b_time_s == pytest.approx(2 * layer.a_time_s) for layer in diff.layers)
    assert "B needs the same DRAM" in " ".join(str(diff).split())


def test_layers_are_paired_by_name_or_by_work_and_explain_the_whole_change(tmp_path):
    a = write_model(tmp_path, [conv("stem", 64), conv("gone", 64, 5), conv("head", 10)])
    b = write_model(
        tmp_path, [conv("renamed", 64), conv("head", 20), {"name": "new", "op": "softmax"}]
    )
    diff = trinity_sim.diff(a, b)
    pairs = {(layer.a_name, layer.b_name) for layer in diff.layers}
    assert pairs == {("stem", "renamed"), ("head", "head"), ("gone", None), (None, "new")}
    assert sum(layer.change_s for layer in diff.layers) == pytest.approx(diff.latency_change_s)
    assert diff.layers[0].a_name == "gone"


def test_a_run_does_not_differ_from_itself():
    text = str(trinity_sim.diff("keyword-spotter", "keyword-spotter"))
    assert "B takes the same time as A. B needs the same DRAM." in text
    assert "No layer's time differs." in text


def test_a_lower_bound_wins_nothing(pytestconfig):
    metadata = pytestconfig.rootpath / "examples/classifier-metadata.toml"
    diff = trinity_sim.diff("keyword-spotter", metadata)
    assert "neither is shown to be better" in str(diff)
    assert any(warning.startswith("B: Only metadata") for warning in diff.warnings)


def test_a_footprint_is_refused():
    with pytest.raises(TrinitySimError, match="no layer times"):
        trinity_sim.diff(trinity_sim.footprint("keyword-spotter"), "keyword-spotter")


def test_the_ratio_has_its_range_on_the_same_draws():
    """Twice the time in every draw, where the two ranges themselves overlap widely."""
    a = trinity_sim.simulate("keyword-spotter")
    layers = [replace(layer, cycles=2 * layer.cycles) for layer in a.layers]
    b = replace(a, layers=layers, totals=replace(a.totals, latency_s=2 * a.totals.latency_s))
    assert a.totals.latency_range_s.high > 2 * a.totals.latency_range_s.low
    found = trinity_sim.diff(a, b)
    # Half of B is new, on which both engines' errors of 12% count: a logistic's 90th percentile.
    factor = math.exp(0.5 * math.hypot(0.12, 0.12) / (2 * math.log(2)) * math.log(9))
    assert found.latency_ratio == pytest.approx(2)
    assert found.latency_ratio_range.to_dict() == pytest.approx(
        {"low": 2 / factor, "high": 2 * factor}
    )


def test_the_parts_of_memory_add_up_and_name_their_largest():
    a, b = (
        trinity_sim.simulate("resnet-18", weights=weights, check_ranges=False)
        for weights in ("int8", "int4")
    )
    found = trinity_sim.diff(a, b)
    assert sum(part.change_bytes for part in found.memory) == found.dram_footprint_change_bytes
    largest = found.memory["weights"].a_largest
    (layer,) = (each for each in found.layers if each.a_name == largest)
    assert layer.a_weight_bytes - layer.b_weight_bytes == 512 * 512 * 9 // 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_saved_run_is_a_baseline(tmp_path, encoding):
    before = trinity_sim.simulate("keyword-spotter")
    (saved := tmp_path / "baseline.json").write_text(json.dumps(before.to_dict()), encoding)
    slower = {"overrides": {"clock": "500MHz"}}
    found, expected = (trinity_sim.diff(a, "keyword-spotter", **slower) for a in (saved, before))
    assert found.to_dict() == expected.to_dict() and found.latency_ratio > 1.5


def test_a_baseline_names_the_options_in_which_it_differs(tmp_path):
    common = {"weights": "int4", "check_ranges": False}
    before = trinity_sim.simulate("keyword-spotter", precision="int16", **common)
    (saved := tmp_path / "baseline.json").write_text(json.dumps(before.to_dict()))
    found = trinity_sim.diff(saved, "keyword-spotter", **common)
    assert found.a.options == {"precision": "int16", "weights": "int4"}
    assert "triv2-8tops, precision int16 (A)" in str(found)
    assert "triv2-8tops (B)" in str(found)


def test_another_kind_of_result_is_no_baseline(tmp_path):
    result = trinity_sim.footprint("keyword-spotter")
    (saved := tmp_path / "sizes.json").write_text(json.dumps(result.to_dict()))
    with pytest.raises(trinity_sim.TrinitySimError, match="not the whole result of a run"):
        trinity_sim.diff(saved, "keyword-spotter")


def test_a_baseline_that_takes_no_time_is_refused(tmp_path):
    run = trinity_sim.simulate("keyword-spotter", check_ranges=False).to_dict()
    run["totals"]["latency_s"] = 0
    (saved := tmp_path / "run.json").write_text(json.dumps(run))
    with pytest.raises(TrinitySimError, match="not the whole result of a run"):
        trinity_sim.diff(saved, "keyword-spotter")
