"""The worst alignment: by hand, and against a search that only runs scenarios as written."""

import json
import re

import pytest

import trinity_sim
from tests.generation.samples import TINY
from tests.scenarios.alignments import random_scenario, searched_worst_s
from tests.scenarios.products import Product
from trinity_sim.analysis.options import Options
from trinity_sim.experiments.scenario.reading import ScenarioFile
from trinity_sim.experiments.scenario.requests import Part
from trinity_sim.experiments.scenario.simulation import plans_of
from trinity_sim.experiments.scenario.worst_case.bench import Bench
from trinity_sim.experiments.scenario.worst_case.search import Found
from trinity_sim.experiments.scenario.worst_case.witness import Limit
from trinity_sim.hardware import load_hardware


@pytest.fixture(scope="module")
def unit_s(product):
    """The time of "compute", which is one layer and cannot be interrupted."""
    return product.alone_s("compute")


def every(times, unit_s, model="compute", **keys):
    """A stream with a period of so many units, in which the other times are given too."""
    timed = ("deadline", "offset", "jitter", "timeout")
    own = {key: f"{value * unit_s} s" if key in timed else value for key, value in keys.items()}
    return {"model": model, "rate": 1 / (times * unit_s), **own}


def worst(product, unit_s, *streams, **keys):
    result = product.run(*streams, **{"duration": 40 * unit_s} | keys)
    return [stream.worst_case_s and stream.worst_case_s / unit_s for stream in result.streams]


def test_a_lucky_phase_does_not_pass_and_the_miss_names_its_cause(product, unit_s):
    streams = every(10, unit_s, deadline=1.5), every(10, unit_s)
    result = product.run(*streams, duration=40 * unit_s)
    first = result.streams[0]
    assert (first.missed, result.passed, first.holds) == (0, False, False)
    assert first.worst_case_s == pytest.approx(2 * unit_s, rel=1e-3)
    assert (first.blocked_by.stream, first.blocked_by.layer) == ("b", "layer0")
    assert first.blocked_by.time_s == pytest.approx(unit_s, rel=1e-3)
    assert 'for "b", in its layer "layer0"' in result.verdict
    assert result.headroom == pytest.approx(1.5 / 2 - 1, abs=0.005)
    assert [span.stream for span in result.worst_case_timeline] == [1, 0]


def test_a_miss_says_that_its_excess_is_not_of_the_requests_that_it_counts(product, unit_s):
    """As it is written, "b" waits for one rival. At the worst alignment it waits for both."""
    streams = every(10, unit_s), every(10, unit_s, deadline=1.5), every(10, unit_s)
    result = product.run(*streams, duration=35 * unit_s)
    assert result.streams[1].latency_s.max == pytest.approx(2 * unit_s, rel=1e-3)
    assert re.search(r"in 4 of 4 requests, by up to \S+ \S+ at the worst alignment", result.verdict)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"offset": 0}, {"offset": 5}, 1),  # They never meet.
        ({"offset": 0.5}, {"offset": 0}, 1.5),
        ({"offset": 0}, {"offset": 0}, 2),  # The file's order does not count.
        ({}, {"offset": 5}, 2),  # One offset is no lock.
        ({"offset": 0}, {"offset": 5, "times": 20}, 1),
        ({"offset": 0}, {"offset": 5, "times": 15}, 2),  # Nor is a ratio of 1.5.
        ({"offset": 0}, {"offset": 5, "jitter": 4.5}, 1.5),
        ({"offset": 0, "jitter": 6}, {"offset": 5}, 2),
    ],
)
def test_locked_streams_keep_their_offsets(product, unit_s, first, second, expected):
    streams = (every(**{"times": 10} | keys, unit_s=unit_s) for keys in (first, second))
    assert expected - 0.01 < worst(product, unit_s, *streams)[0] < 1.085 * expected


def test_jitter_brings_a_request_close_to_the_one_before(product, unit_s):
    # One comes 1.6 late and the next on time, 0.4 after it, so that it waits for 0.6.
    assert 1.59 < worst(product, unit_s, every(2, unit_s, jitter=1.6))[0] < 1.085 * 1.6


def test_by_priority_only_one_lesser_request_blocks(product, unit_s):
    streams = (every(20, unit_s, priority=name) for name in ("high", "mid", "low", "low"))
    assert worst(product, unit_s, *streams) == pytest.approx([2, 3, 4, 4], rel=1e-3)


def test_by_deadline_a_later_arrival_goes_first_if_it_is_due_sooner(product, unit_s):
    # The second arrives with the first, whose next request is still due before it.
    streams = every(1.8, unit_s, deadline=2), every(20, unit_s, deadline=9), every(20, unit_s)
    found = worst(product, unit_s, *streams, policy="deadline")
    assert found[:2] == pytest.approx([2, 1 + 2 + 1], rel=1e-3)


def test_a_second_device_takes_one_rival(product, unit_s):
    two, three = (
        worst(product, unit_s, *[every(10, unit_s)] * count, overrides={"devices": 2})[0]
        for count in (2, 3)
    )
    # Sharing DRAM costs up to 15%, and the allowance 15% more.
    assert 1 <= two < 1.35 and 2 <= three < 2.6


def test_a_trainer_may_be_running_at_any_moment(product, unit_s):
    trainer = {"model": "compute", "epochs": 1, "training_samples": 3, "offset": 5 * unit_s}
    for priority, waits in (("low", 1), ("high", 3)):
        found = worst(product, unit_s, every(30, unit_s), trainer | {"priority": priority})[0]
        assert 0.99 < found / (1 + waits) < 1.085


def test_a_token_may_wait_for_a_whole_request(product, unit_s):
    (product.folder / "language").write_text(json.dumps(TINY))
    talker = {"model": "language", "prompt_tokens": 16, "new_tokens": 4, "rate": 10}
    alone_s = product.run(talker).streams[0].tokens.latency_s.max
    tokens = product.run(talker, {"model": "compute", "rate": 7}).streams[0].tokens
    assert tokens.worst_case_s == pytest.approx(1.08 * (alone_s + unit_s), rel=0.01)
    assert tokens.blocked_by.stream == "b"


def test_poisson_arrivals_leave_no_bound_on_what_they_may_go_before(product, unit_s):
    levels = ("high", "mid", "low")
    streams = [every(30, unit_s, priority=name) for name in levels]
    found = worst(product, unit_s, *streams, every(30, unit_s, arrivals="poisson"))
    assert found == [pytest.approx(2, rel=1e-3), None, None, None]


def test_a_drop_at_another_alignment_fails(product, unit_s):
    result = product.run(every(10, unit_s, queue_limit=0), every(10, unit_s), duration=40 * unit_s)
    assert (result.streams[0].dropped, result.passed) == (0, False)
    assert "can have a request dropped" in result.verdict


def test_what_holds_only_while_a_rival_is_slow_does_not_pass(product, unit_s):
    # The third arrives while the first runs. Were that quicker, the long second would have begun.
    streams = (
        every(20, unit_s, offset=0),
        every(20, unit_s, "layered", offset=0.2, priority="low"),
        every(20, unit_s, "tiny", offset=0.9, deadline=0.5),
    )
    result = product.run(*streams, duration=40 * unit_s)
    assert result.streams[2].worst_case_s < 0.5 * unit_s
    assert not result.passed and "quicker" in result.verdict


def test_locked_rivals_can_jitter_onto_both_devices_at_once(product, unit_s):
    """They are due 0.7 and 0.4 before the victim, and may each start the instant before it."""
    result = product.run(
        every(1, unit_s, "tiny", offset=0.7, priority="high"),
        every(4, unit_s, offset=0, jitter=0.8),
        every(4, unit_s, offset=0.3, jitter=0.5),
        overrides={"devices": 2},
    )
    assert result.streams[0].worst_case_s >= unit_s + product.alone_s("tiny")


def test_jitter_can_choose_which_rival_is_told_to_yield(product, unit_s):
    """The later of two must yield. If that is the one that cannot stop, the victim waits for it."""
    result = product.run(
        every(40, unit_s, "tiny", offset=0, jitter=20, priority="high"),
        every(40, unit_s, "striped", offset=5, jitter=10),
        every(40, unit_s, "bandwidth", offset=11),
        overrides={"devices": 2},
        duration=40 * unit_s,
    )
    assert result.streams[0].worst_case_s >= product.alone_s("bandwidth") + product.alone_s("tiny")


def test_the_time_before_a_locked_stream_has_started_counts(product, unit_s):
    # Once the first runs, the third gets in before the second. Until then, it waits for the second.
    streams = (
        every(20, unit_s, offset=100),
        every(20, unit_s, offset=0.5, priority="low"),
        every(20, unit_s, offset=20.6),
        every(33, unit_s, priority="high"),
    )
    assert worst(product, unit_s, *streams, duration=120 * unit_s)[2] >= 0.9 + 1 + 1


@pytest.mark.parametrize(
    ("seed", "stream"),
    [
        (4114, 3),  # Jitter ends its leader just after a rival has arrived.
        (4172, 0),  # Two preemptions last until a third can strike.
        (4174, 3),  # A trainer's last sample meets a request that its training held up.
        (6068, 0),  # A queue builds up behind tokens.
        (6138, 0),  # A sample is preempted until it is due soonest.
    ],
)
def test_narrow_worst_cases_are_found_without_the_allowance(real_presets, tmp_path, seed, stream):
    file, overrides = random_scenario(Product(tmp_path), seed)
    scenario, hardware = ScenarioFile(str(file), {}).scenario(), load_hardware(overrides=overrides)
    bench = Bench(scenario, plans_of(scenario, hardware, Options()), hardware)
    found = Found.at_critical_instants(bench, limit := Limit(stream, Part.FIRST))
    found.improve(bench, limit)
    searched_s = searched_worst_s(file, overrides, runs=300)[scenario.streams[stream].name]
    assert found.slowest.span.cycles / hardware.clock >= searched_s / 1.03


@pytest.mark.parametrize("seed", [1, 7, 12, 39])
def test_no_alignment_is_worse_and_one_is_nearly_as_bad(product, seed):
    file, overrides = random_scenario(product, seed)
    result = trinity_sim.scenario(file, overrides=overrides, check_ranges=False)
    for name, found_s in searched_worst_s(file, overrides, runs=60).items():
        assert found_s / 1.03 <= result.streams[name].worst_case_s <= 1.3 * found_s


def test_the_duration_the_seed_and_the_order_do_not_count(product, unit_s):
    streams = [
        every(9, unit_s, name="x", deadline=5, jitter=2),
        every(23, unit_s, "layered", name="y", priority="low"),
        {"model": "tiny", "name": "z", "after": "y", "priority": "high"},
    ]
    results = [
        product.run(*streams, duration=unit_s),
        product.run(*reversed(streams), duration=300 * unit_s, seed=5),
    ]
    first, second = ({s.name: s.worst_case_s for s in result.streams} for result in results)
    assert first == second and results[0].passed == results[1].passed


def test_the_advice_finds_the_priority_and_the_split_before_any_hardware(product, unit_s):
    streams = every(40, unit_s, "tiny", deadline=0.5), every(40, unit_s, priority="low")
    file = product.write(*streams, duration=40 * unit_s)
    advice = trinity_sim.scenario(file, check_ranges=False, advise=True).advice
    passing = [each for each in advice if each.meets_target]
    assert list(advice[: len(passing)]) == passing
    both = next(each for each in passing if each.kind == "split")
    assert both.settings.keys() == {"streams.a.priority", "streams.b.split"}
    assert not next(each for each in advice if each.kind == "priority").meets_target
    assert passing[0].area_share == 0 < passing[-1].area_share
    swept = trinity_sim.sweep(file, both.settings, check_ranges=False, jobs=1)
    assert swept.passed and swept.points[0].headroom == pytest.approx(both.headroom)


def test_a_sweep_varies_a_streams_settings(product, unit_s):
    file = product.write(every(10, unit_s), every(10, unit_s), duration=40 * unit_s)
    vary = {
        "streams.a.deadline": [1.5 * unit_s, 2.5 * unit_s],
        "policy": "deadline",
        "seed": "1..2",
    }
    points = trinity_sim.sweep(file, vary, check_ranges=False, jobs=1).points
    assert [point.passed for point in points] == [False, False, True, True]
    for key, message in (("streams.c.rate", "no such stream"), ("streams.a.rat", '"rate"')):
        with pytest.raises(trinity_sim.TrinitySimError, match=message):
            trinity_sim.sweep(file, {key: "1Hz"})


def test_peaks_are_the_most_over_a_tenth_of_a_second(product):
    alone = product.alone("compute", check_ranges=False).totals
    size_bytes = alone.dram_read_bytes + alone.dram_write_bytes
    idle_w = alone.energy_breakdown_j["idle"] / alone.latency_s
    burst = {"model": "compute", "epochs": 1, "training_samples": 20, "offset": "320 ms"}
    result = product.run(burst, {"model": "compute", "rate": 10, "offset": "50 ms"})
    assert result.dram_bytes_per_s == pytest.approx(30 * size_bytes)
    assert result.peak_dram_bytes_per_s == pytest.approx(21 * size_bytes / 0.1)
    own = [each.peak_dram_bytes_per_s / size_bytes for each in result.streams]
    assert own == pytest.approx([200, 10])
    work_j = alone.energy_j - alone.energy_breakdown_j["idle"]
    assert result.peak_power_w == pytest.approx(idle_w + 21 * work_j / 0.1)
    assert result.area_mm2 == alone.area_mm2


def test_of_two_that_hold_a_device_the_cause_is_the_one_that_was_told_to_yield(product, unit_s):
    # "b" could stop at any stripe, but the driver asks the least urgent, which cannot.
    streams = (
        every(50, unit_s, "tiny", priority="high"),
        every(50, unit_s, "striped", priority="mid"),
        every(50, unit_s, priority="low"),
    )
    result = product.run(*streams, duration=50 * unit_s, overrides={"devices": 2})
    assert result.streams[0].blocked_by.stream == "c"
