import random

import numpy as np
import pytest

import trinity_sim
from trinity_sim.hardware import load_hardware
from trinity_sim.uncertainty.draws import draws_of

HEADER = "name,op,height,width,in_channels,out_channels,kernel,stride,latency_us,family,suspect"
LAYERS = [
    "conv,14,14,128,128,3,1",
    "conv,28,28,64,64,3,1",
    "conv,7,7,64,64,1,1",
    "depthwise,14,14,64,64,3,1",
    "dense,1,1,512,256,1,1",
    "dense,1,1,64,64,1,1",
    "add,28,28,64,64,1,1",
    "add,4,4,64,64,1,1",
]


@pytest.fixture
def measured(tmp_path):
    """Writes what a board with these parameters would measure."""

    def measured(truth, noise=0.0, layers=LAYERS, slowdowns=(), labels=None, board="triv2-8tops"):
        """`labels` are each row's family and whether it is suspect."""
        labels = labels or [","] * len(layers)
        path, rng = tmp_path / "board.csv", random.Random(1)

        def write(times):
            rows = (f"c{i},{layer},{times[i]:.5f},{labels[i]}" for i, layer in enumerate(layers))
            path.write_text("\n".join([HEADER, *rows]))

        write([1] * len(layers))
        cases = sorted(
            trinity_sim.compare(path, board, truth, check_ranges=False).cases, key=lambda c: c.line
        )
        times = [case.predicted_latency_s * 1e6 * rng.gauss(1, noise) for case in cases]
        write([time * dict(slowdowns).get(i, 1) for i, time in enumerate(times)])
        return path

    return measured


def values(result):
    return {figure.key: figure.value for figure in result.figures}


def test_known_parameters_are_recovered_from_noisy_measurements(measured, tmp_path):
    truth = {"clock": 7e8, "dram.bandwidth": 2e10, "cp.layer_overhead": 1.5e-6}
    result = trinity_sim.calibrate(measured(truth, noise=0.03), truth, folds=4)
    assert values(result) == pytest.approx(truth, rel=0.1)
    assert max(result.fitted_error, result.cross_validated_error) < 0.1 < result.error_before
    assert not any("apart" in warning or "determine" in warning for warning in result.warnings)

    (tmp_path / "board.toml").write_text(result.toml)
    written = load_hardware(tmp_path / "board.toml")
    assert {key for key in written.sources if written.provenance(key).origin == "fitted"} == {
        *truth
    }
    assert written.validity.draws.keys() == truth.keys()
    assert {"dram.efficiency"} == {"dram.efficiency", "host.lanes"} & {*written.validity.settled}
    assert written.provenance("dla.buffer").origin == "published"
    again = trinity_sim.compare(tmp_path / "board.csv", tmp_path / "board.toml")
    assert again.mean_absolute_error == result.fitted_error


def test_a_mapping_and_a_whole_number_are_recovered(measured):
    truth = {"dla.depthwise": "taps", "dla.columns": 32}
    result = trinity_sim.calibrate(measured(truth, layers=LAYERS[:4]), truth, folds=2)
    assert values(result) == truth


def test_each_case_is_judged_by_a_fit_that_did_not_see_it(measured):
    """Two equal layers, one 1.5 times as slow: each predicts the other."""
    path = measured({"dram.bandwidth": 16e9}, layers=[LAYERS[6]] * 2, slowdowns={1: 1.5})
    result = trinity_sim.calibrate(path, "dram.bandwidth")
    unseen = {case.name: case.cross_validated_error for case in result.cases}
    assert unseen == pytest.approx({"c0": 0.5, "c1": -1 / 3}, abs=0.02)
    assert result.folds == 2


def test_a_family_is_judged_by_a_fit_that_saw_none_of_it(measured):
    """Each case has a twin in its own family, which would predict it exactly."""
    slowdowns, labels = {2: 1.5, 3: 1.5}, ["a,", "A,", "b,", "b,"]
    path = measured({"dram.bandwidth": 16e9}, 0, [LAYERS[6]] * 4, slowdowns, labels)
    result = trinity_sim.calibrate(path, "dram.bandwidth")
    unseen = {case.name: case.cross_validated_error for case in result.cases}
    assert unseen == pytest.approx({"c0": 0.5, "c1": 0.5, "c2": -1 / 3, "c3": -1 / 3}, abs=0.02)
    assert result.folds == 2


def test_a_single_family_is_split_with_a_warning(measured):
    path = measured({}, layers=[LAYERS[6]] * 3, labels=["a,"] * 3)
    result = trinity_sim.calibrate(path, "dram.bandwidth")
    assert result.folds == 3
    assert any("one family" in warning for warning in result.warnings)


def test_suspects_are_judged_and_never_fitted(measured):
    """They are the majority, and take twice as long."""
    slowdowns, labels = {2: 2, 3: 2, 4: 2}, ["a,no", "b,", "a,yes", ",yes", ",yes"]
    path = measured({"dram.bandwidth": 16e9}, 0, [LAYERS[6]] * 5, slowdowns, labels)
    result = trinity_sim.calibrate(path, "dram.bandwidth")
    assert values(result) == pytest.approx({"dram.bandwidth": 16e9}, rel=0.02)
    assert (result.fitted_error, result.cross_validated_error) == pytest.approx((0, 0), abs=0.01)
    assert result.cross_validated_error_with_suspects == pytest.approx(0.5 * 3 / 5, abs=0.01)


def test_a_parameter_that_a_row_sets_stays_fixed_for_it(tmp_path):
    """2 MiB of weights at 80% of 10 GB/s take 262 us, and at 80% of 5 GB/s twice that."""
    (tmp_path / "m.csv").write_text(
        "name,op,height,width,in_channels,out_channels,latency_us,set\n"
        "a,dense,1,1,2048,1024,262\nb,dense,1,1,2048,1024,524,dram.bandwidth=5GB/s"
    )
    result = trinity_sim.calibrate(tmp_path / "m.csv", "dram.bandwidth")
    assert values(result) == pytest.approx({"dram.bandwidth": 10e9}, rel=0.03)
    assert result.fitted_error < 0.02


def drawn(result, tmp_path, key):
    (path := tmp_path / "board.toml").write_text(result.toml)
    return np.array([draw[key] for draw in draws_of(load_hardware(path))])


def test_without_fit_it_narrows_what_the_cases_test_and_no_more(measured, tmp_path):
    truth = {"dla.single_port": True, "cp.inference_overhead": 3e-5, "dram.bandwidth": 8e9}
    steps, path = [], measured(truth, noise=0.01, layers=[*LAYERS, "add,112,112,64,64,1,1"])
    result = trinity_sim.calibrate(path, folds=2, progress=lambda *step: steps.append(step))
    assert result.fitted_error < 0.03
    assert values(result)["cp.inference_overhead"] == pytest.approx(3e-5, rel=0.25)
    assert "host.lanes" not in values(result)
    low, high = np.percentile(drawn(result, tmp_path, "host.lanes"), [10, 90])
    assert high / low > 4  # Its range is 1 to 16.
    assert steps == [(finished, 4) for finished in range(5)]


def test_without_fit_it_leaves_what_is_set_or_published(measured, tmp_path):
    path = measured({"dram.bandwidth": 8e9}, layers=LAYERS[4:])
    result = trinity_sim.calibrate(path, overrides={"dram.bandwidth": 12e9}, folds=2)
    assert result.hardware.number("dram.bandwidth") == 12e9
    assert result.hardware.number("dla.buffer") == 512 * 1024
    with pytest.raises(KeyError):
        drawn(result, tmp_path, "dram.bandwidth")


def one_row(tmp_path, latency_us, at_most=""):
    """4 MiB of weights, which take 410 us at 80% of 12.8 GB/s."""
    (path := tmp_path / "m.csv").write_text(
        "name,op,height,width,in_channels,out_channels,latency_us,at_most\n"
        f"a,dense,1,1,2048,2048,{latency_us},{at_most}"
    )
    result = trinity_sim.calibrate(path)
    (board := tmp_path / "board.toml").write_text(result.toml)
    return result, trinity_sim.compare(path, board).cases[0]


def test_one_row_is_enough(tmp_path):
    result, case = one_row(tmp_path, 700)
    assert result.cross_validated_error is None
    assert abs(case.error) < 0.05
    assert 500e-6 < case.predicted_range_s.low < 700e-6 < case.predicted_range_s.high < 950e-6


def test_a_ceiling_cuts_off_only_the_slow_draws(tmp_path):
    (_, loose), (result, tight) = (one_row(tmp_path, limit, "yes") for limit in (50_000, 500))
    assert loose.predicted_range_s.high > 800e-6 > 600e-6 > tight.predicted_range_s.high
    assert tight.predicted_range_s.low < loose.predicted_range_s.low < 400e-6
    assert (loose.error, tight.error, result.warnings) == (0, 0, ())


@pytest.mark.parametrize("at_most", ["", "yes"])
def test_it_says_where_no_draw_explains_a_case(tmp_path, at_most):
    result, _ = one_row(tmp_path, 5, at_most)
    assert any("No draw explains a" in each and "quicker" in each for each in result.warnings)


def test_a_board_may_have_half_the_array_that_was_assumed(measured):
    layers = ["conv,28,28,256,256,3,1", "conv,14,14,128,128,5,1", "conv,28,28,128,256,3,1"]
    path = measured({"dla.columns": 16}, layers=layers, board="rk3588")
    mapping = {"dla.dataflow": "dot-product", "dla.buffer_ports": 4, "dma.requests": 23}
    mapping["host.io_overhead"] = 0
    result = trinity_sim.calibrate(path, hardware="rk3588", overrides=mapping, folds=2)
    assert result.hardware.peak_macs_per_cycle == 512


def test_a_runtime_that_copies_its_ports_is_told_from_a_slow_chip(measured):
    slow = {"host.io_overhead": "5 ms"}
    result = trinity_sim.calibrate(measured(slow), folds=2)
    assert values(result)["host.io_overhead"] == pytest.approx(5e-3, rel=0.15)


def test_named_parameters_get_the_best_fit_at_the_end_of_a_range_too(measured):
    path = measured({"dram.bandwidth": "40 GB/s"})
    fitted = values(trinity_sim.calibrate(path, "dram.bandwidth", folds=2))
    assert fitted["dram.bandwidth"] == pytest.approx(25.6e9, rel=0.01)


def test_what_an_earlier_fit_found_is_open_again(measured):
    layers = ["conv,56,56,128,128,3,1", "add,112,112,64,64,1,1", "add,56,56,64,64,1,1"]
    path = measured({"dma.requests": 8}, layers=layers, board="rk3588")
    result = trinity_sim.calibrate(path, hardware="rk3588", folds=2)
    assert result.fitted_error < 0.05 < 0.3 < result.error_before
    assert result.hardware.parameters["dla.table_rate"].origin == "assumed"


def test_parameters_that_the_data_cannot_tell_apart_are_named(measured):
    path = measured({"cp.layer_overhead": 1e-6}, layers=LAYERS[2:])
    keys = ["cp.layer_overhead", "cp.inference_overhead", "dram.bandwidth"]
    warnings = trinity_sim.calibrate(path, keys, folds=2).warnings
    (warning,) = (warning for warning in warnings if "apart" in warning)
    assert "cp.layer_overhead and cp.inference_overhead" in warning
    assert "dram.bandwidth" not in warning


def test_a_parameter_without_effect_keeps_its_value(measured):
    keys = ["dla.int16_passes", "dla.fold_overlap"]
    result = trinity_sim.calibrate(measured({}, layers=LAYERS[5:]), keys, folds=2)
    assert values(result) == {"dla.int16_passes": 2, "dla.fold_overlap": True}
    assert any(f"does not determine {', '.join(keys)}" in warning for warning in result.warnings)


def test_a_parameter_stays_in_its_range_and_says_so(measured):
    path = measured({"dram.bandwidth": "3 GB/s"}, layers=[LAYERS[6]])
    result = trinity_sim.calibrate(path, "dram.bandwidth")
    assert values(result) == pytest.approx({"dram.bandwidth": 6.4e9}, rel=0.1)
    assert any("bottom of its range" in warning for warning in result.warnings)
    assert (result.cross_validated_error, result.folds) == (None, 0)


@pytest.mark.parametrize(
    ("fit", "folds", "words"),
    [
        ([], 5, "nothing to fit"),
        ("dram.bandwith", 5, 'Did you mean "dram.bandwidth"'),
        ("energy.mac", 5, "does not affect time"),
        ("dla.opcodes", 5, "has no range"),
        ("clock", 1, "Give 2 or more"),
    ],
)
def test_refusals(fit, folds, words):
    with pytest.raises(trinity_sim.TrinitySimError, match=words):
        trinity_sim.calibrate("unread.csv", fit, folds=folds)


def test_the_part_of_a_range_that_contradicts_another_parameter_is_avoided(tmp_path):
    """2 MiB of weights in 699 us is 3 GB/s: 80% of what 10.75 GB/s leaves beside 7 GB/s."""
    path = tmp_path / "m.csv"
    path.write_text("name,op,height,width,in_channels,out_channels,latency_us\n")
    path.write_text(path.read_text() + "a,dense,1,1,2048,1024,699")
    fit = trinity_sim.calibrate(
        path, "dram.bandwidth", overrides={"dram.background_bandwidth": "7 GB/s"}
    )
    assert fit.figures[0].value == pytest.approx(10.75e9, rel=0.02)
