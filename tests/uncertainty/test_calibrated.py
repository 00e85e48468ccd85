"""From a run's measurement file, through a simulated board, to a narrower range."""

import csv
import re

import pytest
from click.testing import CliRunner

import trinity_sim
from tests.networks import conv
from trinity_sim.cli import cli
from trinity_sim.hardware import load_hardware
from trinity_sim.uncertainty.draws import draws_of

pytestmark = pytest.mark.real_presets

BOARD = {"dma.bytes_per_cycle": 20, "dla.pack_taps": True, "cp.inference_overhead": "20 us"}
MODEL = {
    "format_version": 1,
    "inputs": [{"name": "x", "shape": [1, 112, 112, 8], "dtype": "uint8"}],
    "layers": [conv(64, 3), conv(64, 3)],
}


def width(run):
    return run.totals.latency_range_s.high / run.totals.latency_range_s.low


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    timings, board = folder / "timings.csv", folder / "board.toml"
    rows = list(csv.DictReader(trinity_sim.simulate(MODEL).uncertainty.measurements_csv.split()))

    def fill_in(times_s):
        with timings.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(row | {"latency_us": 1e6 * times_s(row["name"])} for row in rows)

    fill_in(lambda name: 1)
    cases = trinity_sim.compare(timings, overrides=BOARD, check_ranges=False).cases
    fill_in({case.name: case.predicted_latency_s for case in cases}.get)
    board.write_text(trinity_sim.calibrate(timings, folds=2).toml)
    return board


def test_measuring_narrows_the_range_around_the_truth(board):
    before, after = trinity_sim.simulate(MODEL), trinity_sim.simulate(MODEL, board)
    true_s = trinity_sim.simulate(MODEL, overrides=BOARD, check_ranges=False).totals.latency_s
    assert (before.uncertainty.basis, after.uncertainty.basis) == ("assumed", "calibrated")
    assert width(after) < 1.5 < 2 < width(before)
    assert after.totals.latency_range_s.low < true_s < after.totals.latency_range_s.high


def test_another_design_has_a_wider_range_and_keeps_what_is_set(board):
    same, other = (
        trinity_sim.simulate(MODEL, board, {"dla.buffer": s}) for s in ("512KiB", "2MiB")
    )
    assert width(same) < width(other)
    assert other.uncertainty.basis == "extrapolated"
    assert "dla.buffer is 2 MiB and was 512 KiB" in other.uncertainty.explanation
    drawn = draws_of(load_hardware(board, {"dram.latency": "1 us", "dla.rows": 8}))[0]
    assert "dram.efficiency" in drawn
    assert not drawn.keys() & {"dram.latency", "dla.rows"}


def test_a_value_that_is_edited_is_no_longer_drawn(board, tmp_path):
    edited = tmp_path / "edited.toml"
    edited.write_text(re.sub('(handoff = { value = )"[^"]*"', r'\1"7 us"', board.read_text()))
    assert "host.handoff" in draws_of(load_hardware(board))[0]
    assert "host.handoff" not in draws_of(load_hardware(edited))[0]


def test_a_file_that_builds_on_it_is_judged_by_what_it_changes(board, tmp_path):
    child = tmp_path / "child.toml"
    child.write_text(f"format_version = 1\nbase = '{board}'\nclock = '500 MHz'\n")
    assert "clock is 500 MHz" in trinity_sim.simulate(MODEL, child).uncertainty.explanation


def test_the_range_stays_wide_in_what_the_cases_did_not_test(board):
    """No probe runs on the host."""
    other = trinity_sim.simulate(MODEL | {"layers": [{"op": "softmax"}]}, board, {"dsp.lanes": 0})
    assert other.uncertainty.unknowns[0].key in ("host.lanes", "host.handoff")
    assert width(other) > 1.4 * width(trinity_sim.simulate(MODEL, board))


def test_a_printed_file_keeps_its_calibration(board, tmp_path):
    printed = tmp_path / "printed.toml"
    printed.write_text(CliRunner().invoke(cli, ["hardware", str(board), "--toml"]).stdout)
    ranges = [trinity_sim.simulate(MODEL, each).totals.latency_range_s for each in (board, printed)]
    assert ranges[0] == ranges[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [("error = 25", "calibration: error: 25 is not allowed"), ("eror = 0.1", 'unknown key "eror"')],
)
def test_a_damaged_table_is_refused(board, tmp_path, line, message):
    damaged = tmp_path / "damaged.toml"
    damaged.write_text(re.sub("(?m)^error = .*", line, board.read_text()))
    with pytest.raises(trinity_sim.TrinitySimError, match=message):
        trinity_sim.simulate(MODEL, damaged)
