"""Hand-written programs on a machine with round numbers: 16 bytes a cycle, and no fixed costs."""

import itertools

import pytest
import simpy
from hypothesis import given
from hypothesis import strategies as st

from trinity_sim.hardware import load_hardware, target_of
from trinity_sim.machine import DeadlockError, Dram, run_alone, time_group
from trinity_sim.program import Compute, Fence, Group, Repeat, Ring, Slots, Stripe, Transfer
from trinity_sim.program.verifier import ring_faults
from trinity_sim.work import Unit, Work

ROUND = {
    "dram.bandwidth": "16 GB/s",
    "dram.efficiency": 1,
    "dram.latency": 0,
    "dram.burst": 16,
    "dma.run_cycles": 0,
    "cp.issue_cycles": 0,
    "dla.startup_cycles": 0,
}
IN, OUT = Slots(0), Slots(1)


def load(size, run=None, unit=Unit.DLA, slots=IN):
    return Transfer(unit, True, slots, size, run or size)


def store(size):
    return Transfer(Unit.DLA, False, OUT, size, size)


def compute(cycles, reads=(IN,), writes=()):
    return Compute(Unit.DLA, Work("vector", cycles, 1), reads, writes)


def time(*body, slots=2, exact=False, figures=None):
    hardware = load_hardware(overrides=ROUND | (figures or {}))
    return run_alone(Group(body, (Ring(slots), Ring(slots))), hardware, exact=exact)


def test_load_compute_and_store_follow_each_other():
    timing = time(load(1_600), compute(300, writes=(OUT,)), store(800))
    assert timing.cycles == 100 + 300 + 50
    layer = timing.layers[0]
    assert (layer.input_stall_cycles, layer.compute_cycles, layer.output_stall_cycles) == (
        100,
        300,
        50,
    )
    assert (layer.dram_read_bytes, layer.dram_write_bytes) == (1_600, 800)


def test_the_next_load_overlaps_this_compute():
    assert time(Repeat(4, (load(1_600), compute(300)))).cycles == 100 + 4 * 300


def test_a_reused_slot_stalls_the_next_load():
    timing = time(Repeat(4, (load(1_600), compute(300))), slots=1)
    assert timing.cycles == 4 * (100 + 300)
    assert timing.layers[0].input_stall_cycles == 4 * 100


def test_a_slow_store_stalls_the_compute_that_needs_its_slot():
    timing = time(Repeat(4, (compute(10, (), (OUT,)), store(1_600))))
    assert timing.cycles == 10 + 4 * 100
    assert timing.layers[0].output_stall_cycles == timing.cycles - 4 * 10


def test_a_rolling_window_holds_its_oldest_line():
    # Each compute reads three lines, so with three slots no load can run ahead of it.
    body = (load(3_200, slots=Slots(0, 2)), Repeat(3, (load(1_600), compute(300, (Slots(0, 3),)))))
    assert time(*body, slots=3).cycles == 200 + 3 * (100 + 300)
    assert time(*body, slots=4).cycles == 200 + 100 + 3 * 300


def test_two_transfers_share_the_port_equally():
    timing = time(load(1_600), load(800, unit=Unit.DSP, slots=OUT))
    assert {s.lane: s.end_cycle for s in timing.slices} == {"dsp.in": 100, "dla.in": 150}


def test_one_units_load_and_store_take_turns():
    timing = time(compute(10, (), (OUT,)), store(800), load(1_600))
    assert {s.lane: s.end_cycle for s in timing.slices} == {
        "dla": 10,
        "dla.in": 100,
        "dla.out": 150,
    }


def test_a_quicker_array_never_makes_the_same_commands_slower():
    def cycles(compute_cycles):
        tile = (load(1_600), compute(compute_cycles, writes=(OUT,)), store(1_600))
        return time(Repeat(100, tile), figures={"dram.latency": "100 ns"}).cycles

    times = [cycles(compute_cycles) for compute_cycles in range(0, 300, 10)]
    assert all(quicker <= 1.01 * slower for quicker, slower in itertools.combinations(times, 2))
    assert times[0] == pytest.approx(100 * 200, rel=0.02)  # Each flows in the other's latency.


def test_a_capped_flow_leaves_the_rest_to_others():
    env = simpy.Environment()
    dram, ends = Dram(env, 16), []
    dram.start(lambda: ends.append(env.now), 400, cap_bytes_per_cycle=4)
    dram.start(lambda: ends.append(env.now), 600)
    env.run()
    assert ends == [600 / 12, 400 / 4]


def test_each_transfer_pays_the_latency():
    timing = time(load(160), load(160), figures={"dram.latency": "200 ns"})
    assert (timing.cycles, timing.bound) == (2 * (200 + 10), "dma_latency")


def test_short_runs_pay_for_whole_bursts_and_for_each_run():
    assert time(load(1_600, run=4)).cycles == 400
    assert time(load(1_600, run=16), figures={"dma.run_cycles": 3}).cycles == 300


def test_background_traffic_takes_its_share():
    assert time(load(1_600), figures={"dram.background_bandwidth": "8 GB/s"}).cycles == 200


def test_a_slow_control_processor_sets_the_pace():
    timing = time(Repeat(10, (compute(5, ()),)), figures={"cp.issue_cycles": 50})
    assert (timing.cycles, timing.bound) == (10 * 50 + 5, "command_issue")


def test_a_full_queue_holds_up_other_engines():
    body = (compute(100, ()), compute(100, ()), load(3_200))
    assert time(*body).cycles == 200
    assert time(*body, figures={"cp.queue_depth": 1}).cycles == 100 + 200


def test_a_fence_waits_for_every_engine():
    assert time(compute(300, ()), Fence(), load(1_600)).cycles == 400


def test_the_host_moves_its_own_data_after_the_handoff():
    work = Compute(Unit.HOST, Work("vector", 6_000, 1), (IN,))  # 4 lanes at 1.5 GHz.
    timing = time(load(1_600, unit=Unit.HOST), work, figures={"host.handoff": "2 us"})
    assert (timing.cycles, timing.bound) == (2_000 + 100 + 1_000, "host")


@pytest.mark.parametrize(("compute_cycles", "bound"), [(99, "dram_bandwidth"), (101, "compute")])
def test_the_bound_is_the_busiest_resource(compute_cycles, bound):
    assert time(Repeat(9, (load(1_600), compute(compute_cycles)))).bound == bound


def test_a_deadlock_is_reported_with_its_commands():
    body = (load(160), compute(10, (OUT,)))
    with pytest.raises(DeadlockError, match=r"deadlock at cycle 10.*dla: Compute"):
        time(*body)
    assert "where 0 were written" in ring_faults(Group(body, (Ring(2), Ring(2))))[0]


def test_slots_that_skipped_periods_wrote_can_be_read():
    body = Repeat(9, (load(1_600), Fence())), compute(300, reads=(Slots(0, 9),))
    assert time(*body, slots=9).cycles == 9 * 100 + 300


def test_a_billion_tiles_are_skipped_exactly():
    timing = time(Repeat(1_000, (Repeat(1_000_000, (load(1_600), compute(300))),)))
    assert (timing.cycles, timing.extrapolated) == (100 + 300 * 10**9, False)
    assert timing.layers[0].dram_read_bytes == 1_600 * 10**9


def test_a_loop_that_drifts_is_extrapolated_and_says_so():
    # The loads gain one cycle a tile, so the ring takes thousands of tiles to fill.
    timing = time(Repeat(100_000, (load(160_000), compute(10_001))), slots=4)
    assert timing.extrapolated
    assert timing.cycles == pytest.approx(10_000 + 100_000 * 10_001, rel=1e-3)


@given(
    st.tuples(*[st.integers(1, 400)] * 4), st.integers(1, 3), st.integers(1, 25), st.integers(1, 12)
)
def test_skipping_changes_nothing(sizes, slots, inner, outer):
    first, loaded, cycles, stored = sizes
    tile = (load(16 * loaded), compute(cycles, writes=(OUT,)), store(16 * stored))
    body = Repeat(outer, (load(16 * first), Repeat(inner, tile)))
    figures = {"dram.latency": "30 ns", "cp.issue_cycles": 3}
    quick, exact = (
        time(body, slots=slots, exact=exact, figures=figures) for exact in (False, True)
    )
    assert quick.cycles == exact.cycles
    assert (
        quick.layers[0].dram_write_bytes
        == exact.layers[0].dram_write_bytes
        == 16 * stored * inner * outer
    )


def test_a_stripe_drains_when_the_commands_before_it_have_finished():
    # All is issued at once. The loads take 100 cycles, and hide behind the computes of 300.
    group = Group((Stripe(), load(1_600), compute(300)) * 3, (Ring(2),))
    target = target_of(load_hardware(overrides=ROUND))
    assert time_group(group, target).stripe_timings == ((0, 0, 0), (1, 0, 400), (2, 0, 700))
    assert time_group(group, target, stopping=True).cycles == 3 * (100 + 300)
