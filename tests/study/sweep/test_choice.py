"""The front and the recommendation against brute force, on values that often tie."""

from hypothesis import given
from hypothesis import strategies as st

from trinity_sim.analysis.options import Options
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.hardware import load_hardware
from trinity_sim.study.sweep.candidates import Candidate
from trinity_sim.study.sweep.choice import choose
from trinity_sim.study.sweep.grid import Design
from trinity_sim.study.sweep.records import chosen_design, point_of, with_pareto_front

POOL_BYTES = 100


def design(number, columns, clock):
    hardware = load_hardware(overrides={"dla.columns": columns, "clock": clock})
    return Design({"number": number}, Options(), hardware)


def outcome(fps, energy_j, size):
    if not fps:
        return Outcome(error="no")
    memory = {"dram_footprint_bytes": size, "pool_bytes": POOL_BYTES}
    return Outcome(latency_s=1 / fps, fps=fps, energy_j=energy_j, **memory)


outcomes = st.builds(
    outcome, st.integers(0, 6), st.integers(1, 3), st.sampled_from([10, 50, 100, 160])
)
rows = st.tuples(st.sampled_from([16, 32, 64]), st.sampled_from([5e8, 1e9]), outcomes, outcomes)


@given(st.lists(rows, min_size=1, max_size=14))
def test_the_front_is_what_nothing_beats(table):
    points = with_pareto_front(
        [point_of("a", design(n, *row[:2]), row[2], Demands()) for n, row in enumerate(table)]
    )
    costs = [(p.latency_s, p.energy_j, p.area_mm2) for p in points if not p.error]
    for point in points:
        own = point.latency_s, point.energy_j, point.area_mm2
        expected = not point.error and not any(
            other != own and other[0] <= own[0] and other[1] <= own[1] and other[2] <= own[2]
            for other in costs
        )
        assert point.pareto == expected


@given(st.lists(rows, min_size=1, max_size=14), st.integers(1, 7))
def test_the_choice_is_the_smallest_that_is_enough_or_else_the_closest(table, target_fps):
    runnable = [row for row in table if not (row[2].error or row[3].error)]
    enough = [row for row in runnable if all(o.fps >= target_fps and o.fits_pool for o in row[2:])]
    if not runnable:
        return
    designs = [design(table.index(row), *row[:2]) for row in runnable]
    candidates = [Candidate(d, row[2:]) for d, row in zip(designs, runnable, strict=True)]
    demands = Demands(speed=target_fps)
    verdict = chosen_design("ab", choose(None, candidates, demands), demands)
    picked = table[verdict.settings["number"]]
    assert verdict.passed == bool(enough)

    def size(row):  # Only the columns change the area here.
        return row[0], row[1], row[2].energy_j + row[3].energy_j

    def nearness(row):
        return min(min(o.fps / target_fps, POOL_BYTES / o.dram_footprint_bytes) for o in row[2:])

    if enough:
        assert picked in enough
        assert size(picked) == min(map(size, enough))
    else:
        assert nearness(picked) == max(map(nearness, runnable))
    assert verdict.summed_load == target_fps / picked[2].fps + target_fps / picked[3].fps
