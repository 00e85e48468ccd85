"""Each stream's part, the timeline, and how a verdict and its warnings are worded."""

import pytest
from click.testing import CliRunner

from tests.scenarios.products import once
from trinity_sim.cli import cli


def test_load_slack_and_timeline_of_two_that_arrive_together(product):
    unit_s = product.alone_s("compute")
    stream = {"model": "compute", "rate": 0.25 / unit_s, "deadline": 1.5 * unit_s}
    result = product.run(stream, stream, duration=8 * unit_s)
    assert [each.load for each in result.streams] == pytest.approx([0.25, 0.25])
    assert [each.slack_s / unit_s for each in result.streams] == pytest.approx([0.5, -0.5])
    spans = [
        (s.stream, s.request, *(round(t / unit_s) for t in (s.submitted_s, s.start_s, s.end_s)))
        for s in result.timeline
    ]
    assert spans == [(0, 1, 0, 0, 1), (1, 1, 0, 1, 2), (0, 2, 4, 4, 5), (1, 2, 4, 5, 6)]
    assert [span.is_late for span in result.timeline] == [False, True] * 2


def test_a_long_timeline_keeps_its_start_and_what_made_a_request_late(product):
    steady = {"model": "tiny", "rate": 3_000, "deadline": "100 us"}
    result = product.run(steady, {"model": "compute", "rate": 1, "offset": "800.3 ms"})
    assert [span.request for span in result.timeline[:1_000]] == list(range(1, 1_001))
    # The long request is under way when the 2,402nd arrives, at 2,401 / 3,000 s.
    late = next(span for span in result.timeline if span.is_late)
    assert (late.request, late.submitted_s) == (2_402, pytest.approx(2_401 / 3_000))
    assert result.timeline[result.timeline.index(late) - 1].stream == 1
    (_, first_end_s), (start_s, end_s) = result.timeline_windows_s
    assert first_end_s < start_s < late.start_s < end_s and len(result.timeline) < 1_100


def test_power_is_the_work_and_the_idling_over_the_duration(product):
    alone = product.alone("compute", check_ranges=False).totals
    idle_j = alone.energy_breakdown_j["idle"]
    expected_w = 100 * (alone.energy_j - idle_j) + idle_j / alone.latency_s
    assert product.run({"model": "compute", "rate": 100}).power_w == pytest.approx(expected_w)


@pytest.mark.parametrize(("pool", "is_too_small"), [("2 MiB", False), ("64 KiB", True)])
def test_a_backlog_that_fills_the_pool_is_part_of_the_overload(product, pool, is_too_small):
    unit_s = product.alone_s("compute")
    stream = {"model": "compute", "rate": 2 / unit_s}
    result = product.run(stream, duration=50 * unit_s, overrides={"dram.pool": pool})
    assert not result.memory.fits_pool and result.verdict.startswith("The NPU is overloaded")
    assert ("over the pool" in result.verdict) == is_too_small != ("pile up" in result.verdict)


def test_a_warning_of_several_streams_is_given_once(product):
    warnings = product.run(once("hosted"), once("tiny"), once("hosted")).warnings
    assert [text[:5] for text in warnings if "On the host" in text] == ["a, c:"]


def test_the_csv_has_a_chain_s_columns_though_its_first_stream_has_none(product):
    file = product.write(once("tiny"), {"model": "tiny", "after": "a"})
    header = CliRunner().invoke(cli, ["scenario", str(file), "--csv", "-"]).stdout.splitlines()[0]
    assert {"chain_latency_s.max", "slack_s"} <= set(header.split(","))
    assert "percentiles" not in header
