"""Any network on any design gives a plan that the verifier accepts, and the verifier can fail."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.networks import conv, network, random_networks, random_overrides, traffic, verified_run
from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.options import Options
from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.memory.allocation import Lifetime, fit, pack
from trinity_sim.compiler.verify import plan_faults
from trinity_sim.hardware import load_hardware
from trinity_sim.program import Compute, Program, Transfer


@settings(max_examples=120)
@given(random_networks(), random_overrides, st.sampled_from(["fused", "fused", "layerwise"]))
def test_random_networks_give_sound_plans(model, overrides, schedule):
    run = verified_run(model, overrides, schedule=schedule)
    assert (
        run.totals.dram_write_bytes >= max(port.padded_bytes for port in run.outputs) - 4
    )  # Misses round.


@settings(max_examples=25)
@given(random_networks(), st.sampled_from(["64 KiB", "512 KiB"]))
def test_the_shortcut_matches_the_exact_run(model, buffer):
    quick, exact = (
        verified_run(model, {"dla.buffer": buffer}, exact=exact) for exact in (False, True)
    )
    assert quick.totals.cycles == pytest.approx(exact.totals.cycles, rel=0.01)
    assert traffic(quick) == traffic(exact)


@given(*[st.integers(1, high) for high in (60, 4, 7, 12)], st.integers(0, 8), st.integers(0, 8))
def test_tiles_cover_an_axis_once_and_fetch_their_halos(size, stride, span, tile, before, after):
    outputs = max(1, (size + before + after - span) // stride + 1)
    axis = WindowAxis(outputs, size, outputs, stride, span, before)
    tiles = [cut for cut in axis.cut(tile) for _ in range(cut.times)]
    assert [cut.size for cut in tiles] == [
        len(range(outputs)[i : i + tile]) for i in range(0, outputs, tile)
    ]
    assert sum(cut.fresh for cut in tiles) == size
    assert sum(cut.stored for cut in tiles) == outputs
    for index, cut in enumerate(tiles):
        first = index * tile * stride - before
        reached = range(first, first + (cut.size - 1) * stride + span)
        assert cut.fetched == len(set(reached) & set(range(size)))


@given(
    st.lists(
        st.tuples(st.integers(1, 50), st.integers(0, 6), st.integers(0, 4)), min_size=1, max_size=14
    )
)
def test_live_buffers_never_share_a_byte_and_their_sum_is_enough(triples):
    requests = [Lifetime(size, first, first + more) for size, first, more in triples]
    live = [
        [i for i, r in enumerate(requests) if r.first_group <= t <= r.last_group] for t in range(11)
    ]
    peak = max(sum(requests[i].size_bytes for i in indices) for indices in live)
    on_chip = fit(requests, peak)
    in_dram = [
        ((offset, r.size_bytes),) for offset, r in zip(pack(requests), requests, strict=True)
    ]
    assert max(sum(extent) for extents in on_chip for extent in extents) <= peak
    for placed in (on_chip, in_dram):
        for indices in live:
            used = {at + byte for i in indices for at, size in placed[i] for byte in range(size)}
            assert len(used) == sum(requests[i].size_bytes for i in indices)


@pytest.fixture
def compilation():
    model = network([1, 4, 4, 64], conv(64), conv(64), conv(64))
    return execute(model.content, load_hardware(), Options(schedule="layerwise")).compilation


def damaged(compilation, change):
    first, *others = compilation.program.groups
    body = tuple(command for old in first.body for command in change(old))
    return replace(compilation, program=Program((first._replace(body=body), *others)))


def test_the_verifier_finds_a_missing_store(compilation):
    broken = damaged(
        compilation, lambda c: [] if isinstance(c, Transfer) and not c.inbound else [c]
    )
    assert any("from DRAM, where it is not" in fault for fault in plan_faults(broken))


def test_the_verifier_finds_work_done_twice(compilation):
    broken = damaged(compilation, lambda c: [c, c] if isinstance(c, Compute) else [c])
    assert any("131072 steps" in fault for fault in plan_faults(broken))


def test_the_verifier_finds_an_overlap(compilation):
    first, second = (b for b in compilation.memory.buffers if b.role == "intermediate")
    second.extents = first.extents
    assert any("overlap in dram" in fault for fault in plan_faults(compilation))
