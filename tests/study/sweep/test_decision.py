"""Chances against those of `run`, the choice against all designs, and break-even by real runs."""

import json

import pytest

import trinity_sim
from tests.generation.samples import TINY
from tests.study.sweep.samples import write_metadata, write_model
from trinity_sim import TrinitySimError, sweep
from trinity_sim.diagnostics import sentences, warning
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.hardware import PARAMETERS
from trinity_sim.study.sweep.records import diagnostics_of

COLUMNS = [32, 1, 16, 2, 8, 4]
VARY = {"dla.columns": COLUMNS}


def totals(model, overrides=None, **options):
    return trinity_sim.simulate(model, overrides=overrides, **options).totals


def fps(model, **figures):
    return totals(model, figures, check_ranges=False).fps


def prose(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A model, a target that two columns just meet, and each design's chance according to `run`."""
    model = write_model(tmp_path_factory.mktemp("case"))
    target = 0.95 * fps(model, **{"dla.columns": 2})
    runs = {n: totals(model, {"dla.columns": n}, rate=target) for n in sorted(COLUMNS)}
    return model, target, runs


@pytest.mark.parametrize(("confidence", "least"), [(None, 0.9), (0.75, 0.75), ("20%", 0.2)])
def test_the_smallest_that_is_sure_enough_is_recommended(case, confidence, least):
    model, target, runs = case
    result = sweep(model, VARY, target_fps=target, confidence=confidence, jobs=1)
    chosen = min(n for n, run in runs.items() if run.pass_probability >= least)
    assert result.recommended == {"dla.columns": chosen}
    assert result.verdict.pass_probability == pytest.approx(runs[chosen].pass_probability)
    assert result.verdict.latency_range_s == runs[chosen].latency_range_s
    for point in result.points:
        run = runs[columns := point.settings["dla.columns"]]
        if columns <= chosen or point.passed is not None:
            assert point.passed == (run.pass_probability >= least)
        assert point.meets_target == (run.fps >= target)
        assert point.pass_probability in (None, pytest.approx(run.pass_probability))


def test_where_none_is_sure_the_likeliest_is_named(case):
    model, target, runs = case
    result = sweep(model, {"dla.columns": [4, 2, 1]}, target_fps=target, confidence=0.9999, jobs=1)
    assert (result.recommended, result.verdict.settings) == (None, {"dla.columns": 4})
    assert result.verdict.pass_probability == pytest.approx(runs[4].pass_probability)
    assert "a chance of at least 99.99%. The likeliest is dla.columns=4" in prose(result)


def test_models_meet_the_same_draws(model, tmp_path):
    """Were they drawn apart, two copies would pass with the square of one's chance."""
    twins, target = [model, write_model(tmp_path, "twin")], fps(model) / 3
    alone = totals(model, rate=target).pass_probability
    assert 0.1 < alone < 0.9
    assert sweep(twins, target_fps=target, jobs=1).verdict.pass_probability == pytest.approx(alone)


@pytest.mark.parametrize("share", [0.3, 0.9, 1.15])
def test_the_verdict_turns_at_each_break_even_value(model, share):
    target, seen = share * fps(model), []
    verdict = sweep(model, target_fps=target, jobs=1, progress=seen.append).verdict
    assert "clock" in [turn.key for turn in verdict.break_even]
    for turn in verdict.break_even:
        passes = fps(model, **{turn.key: turn.text}) >= target
        if not PARAMETERS[turn.key].is_numeric:
            assert passes != verdict.met
            continue
        is_floor = "down" in turn.sentence or "raised" in turn.sentence
        beyond = turn.value * (0.975 if is_floor else 1.025)
        assert passes and fps(model, **{turn.key: beyond}) < target
    assert sum(each.stage == "break-even" and each.done > 0 for each in seen) < 35


def test_break_even_of_the_clock_by_hand(model):
    """With a DRAM that costs nothing, time goes with the clock alone."""
    free = {"dram.bandwidth": "1000GB/s", "dram.latency": 0}
    verdict = sweep(model, overrides=free, target_fps=fps(model, **free) / 4, jobs=1).verdict
    (clock,) = (turn for turn in verdict.break_even if turn.key == "clock")
    assert clock.value == pytest.approx(250e6, rel=0.02)


def test_a_design_over_its_pool_has_no_chance_and_is_told_the_pool_it_needs(model):
    verdict = sweep(model, overrides={"dram.pool": "16KiB"}, target_fps=1, jobs=1).verdict
    (turn,) = verdict.break_even
    assert (verdict.pass_probability, turn.key) == (0, "dram.pool")
    assert 1 <= turn.value / totals(model).dram_footprint_bytes < 1.025


def test_a_token_target_has_the_ranges_of_generate(tmp_path):
    (file := tmp_path / "tiny.json").write_text(json.dumps(TINY))
    tokens = {"prompt_tokens": 16, "new_tokens": 4}
    generation = trinity_sim.generate(file, **tokens)
    request = {"target_tokens": generation.tokens_per_s_range.low, "store": tmp_path, **tokens}
    verdict, stored = (sweep(file, **request, jobs=1).verdict for _ in range(2))
    assert verdict == stored
    assert verdict.pass_probability == pytest.approx(0.9, abs=1e-3)
    assert verdict.latency_range_s == generation.first_token_range_s
    assert verdict.tokens_per_s_range == generation.tokens_per_s_range


def test_stored_chances_are_not_lent_to_another_target_or_to_a_set_figure(model, tmp_path):
    target = fps(model) / 3
    requests = [
        {"target_fps": target},
        {"target_fps": target / 2},
        {"target_fps": target, "overrides": {"cp.inference_overhead": 0}},
    ]
    found = [sweep(model, **each, store=tmp_path, jobs=1).verdict for each in requests]
    assert found[0].pass_probability < min(each.pass_probability for each in found[1:])


def test_a_lower_bound_and_no_ranges_have_no_chances(model, tmp_path):
    for subject, check_ranges in ((model, False), (write_metadata(tmp_path), True)):
        verdict = sweep(subject, target_fps=1, check_ranges=check_ranges, jobs=1).verdict
        assert (verdict.pass_probability, verdict.break_even) == (None, ())


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        *(({"confidence": bad}, "above 0 and below 1") for bad in (0, 1, 90, "nan", "sure", "")),
        ({"confidence": 0.9, "target_fps": None}, "needs a target"),
        ({"confidence": 0.9, "check_ranges": False}, "Leave out --no-ranges"),
    ],
)
def test_a_confidence_is_refused_before_any_work(model, request_, message):
    with pytest.raises(TrinitySimError, match=message):
        sweep(model, **{"target_fps": 1} | request_, progress=lambda _: pytest.fail("it started"))


def test_like_warnings_are_merged_over_designs_and_models():
    floats = warning("Floats.")
    small, large = (warning("It needs {size}.", size=size) for size in ("3 MiB", "1.5 GiB"))
    tiles = [warning("In {subject} only.", name) for name in ("conv1", "conv2")]
    a = [Outcome(diagnostics=(floats, small, *tiles)), Outcome(diagnostics=(floats, large))]
    b = [Outcome(diagnostics=(floats,)), Outcome(error="It cannot run.")]
    assert sentences([*diagnostics_of("a", a), *diagnostics_of("b", b)]) == (
        "a, b: Floats.",
        "a: It needs 3 MiB. The values differ between designs.",
        "a on some designs: In conv1, conv2 only.",
    )
