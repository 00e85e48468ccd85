import itertools
import json
from dataclasses import replace

import pytest

import trinity_sim
from tests.report.samples import conv, write_model
from trinity_sim.report.traces import MAX_SLICES, to_trace, to_tracealloc
from trinity_sim.results.run import Activity

CASES = {
    "fused": ("mobilenet-v2", {}, "fused"),
    "skipped loops at an odd clock": ("espcn", {"clock": "733 MHz"}, "fused"),
    "on the host": ("keyword-spotter", {"dsp.lanes": 0}, "layerwise"),
    "with overheads": ("unet", {"cp.inference_overhead": "20 us"}, "fused"),
}


@pytest.fixture(scope="module", params=CASES.values(), ids=CASES)
def run(request):
    model, overrides, schedule = request.param
    return trinity_sim.simulate(model, overrides=overrides, schedule=schedule, check_ranges=False)


def tracks(run):
    """Each track's slices in whole nanoseconds, as Perfetto reads them."""
    events = json.loads(to_trace(run))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    found = {name: [] for name in names.values()}
    for event in (event for event in events if event["ph"] == "X"):
        start = round(event["ts"] * 1000)
        found[names[event["tid"]]].append((start, start + round(event["dur"] * 1000)))
    return found


def counter(run, name):
    events = json.loads(to_trace(run))["traceEvents"]
    return [(e["ts"], *e["args"].values()) for e in events if e["ph"] == "C" and e["name"] == name]


def check_slices(run):
    lanes = tracks(run)
    assert lanes.pop("Inference") == [(0, pytest.approx(run.totals.latency_s * 1e9, abs=1))]
    for slices in lanes.values():
        times = list(itertools.chain(*slices))
        assert times == sorted(times)
    end = max(end for slices in lanes.values() for _, end in slices)
    assert end == pytest.approx(run.totals.latency_s * 1e9, abs=1)


def check_allocations(run):
    document = json.loads(to_tracealloc(run))
    assert document["schema_version"] == 1 and document["segments"][0]["allocations"]
    for segment in document["segments"]:
        for a in segment["allocations"]:
            assert 0 <= a["offset"] < a["offset"] + a["size"] <= segment["size"]
            assert 0 <= a["alive_from"] < a["alive_till"] <= len(run.groups)
        for a, b in itertools.combinations(segment["allocations"], 2):
            if a["alive_from"] < b["alive_till"] and b["alive_from"] < a["alive_till"]:
                lower, upper = sorted((a, b), key=lambda each: each["offset"])
                assert lower["offset"] + lower["size"] <= upper["offset"], (a, b)


def test_slices_never_overlap_and_end_at_the_latency(run):
    check_slices(run)


def test_allocations_never_overlap_while_alive(run):
    check_allocations(run)


def test_the_bandwidth_counter_adds_up_to_the_traffic(run):
    steps = itertools.pairwise(counter(run, "DRAM bandwidth"))
    moved = sum((end_us - start_us) * rate * 1e3 for (start_us, rate), (end_us, _) in steps)
    traffic = run.totals.dram_read_bytes + run.totals.dram_write_bytes
    assert traffic * 0.995 <= moved <= traffic * 1.2  # Bursts are rounded up.
    assert max(rate for _, rate in counter(run, "DRAM bandwidth")) <= 10.24  # 80% of 12.8 GB/s.


def test_what_host_operators_hand_each_other_is_in_no_memory_of_the_device(tmp_path):
    layers = [conv("a", 8), {"name": "b", "op": "sin"}, {"name": "c", "op": "cos"}, conv("d", 8)]
    run = trinity_sim.simulate(write_model(tmp_path, layers), check_ranges=False)
    assert "host" in {buffer.memory for buffer in run.buffers}
    assert [s["name"] for s in json.loads(to_tracealloc(run))["segments"]] == ["dram", "dla.buffer"]


def test_the_buffer_counter_peaks_where_the_totals_do(run):
    peak = max(value for _, value in counter(run, "dla.buffer in use"))
    assert peak == run.totals.dla_buffer_peak_bytes


def test_a_huge_timeline_is_joined_without_losing_its_ends():
    run, count = trinity_sim.simulate("keyword-spotter", check_ranges=False), 50_000
    timeline = [Activity("dla", 0, 10 * i, 10 * i + 7, 7, 0) for i in range(count)]
    huge = replace(run, timeline=timeline, totals=replace(run.totals, cycles=10 * count))
    slices = tracks(huge)["DLA compute"]
    assert len(slices) <= MAX_SLICES
    assert (slices[0][0], slices[-1][1]) == (0, 10 * count - 3)
