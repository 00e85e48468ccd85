import csv
import json
from dataclasses import replace

import pytest

from trinity_sim import simulate
from trinity_sim.analysis.energy import energy_breakdown_j
from trinity_sim.analysis.options import AIMS
from trinity_sim.hardware import load_hardware

CONV = {"name": "conv", "op": "conv", "out_channels": 64, "kernel": 1}
CONV_MACS = 8 * 8 * 64 * 64


@pytest.fixture
def run(tmp_path):
    def simulate_layers(*layers, **options):
        inputs = [{"name": "x", "shape": [1, 8, 8, 64], "dtype": "uint8"}]
        path = tmp_path / "model.json"
        path.write_text(json.dumps({"format_version": 1, "inputs": inputs, "layers": layers}))
        return simulate(path, **options, check_ranges=False)

    return simulate_layers


def picojoules(result):
    return {part: joules * 1e12 for part, joules in result.totals.energy_breakdown_j.items()}


def test_one_convolution_by_hand(run):
    result = run(CONV)
    (layer,) = result.layers
    assert picojoules(result) == pytest.approx(
        {
            "compute": CONV_MACS * 0.11,
            "sram": (layer.sram_read_bytes + layer.sram_write_bytes) * 0.74,
            "dram": (result.totals.dram_read_bytes + 4096) * 64,
            "host": 0,
            "idle": result.totals.cycles * 21 * (7.65632 - 1.28),  # 1 mW for 1 ns is 1 pJ.
        }
    )
    assert result.totals.energy_j * 1e12 == pytest.approx(sum(picojoules(result).values()))


def test_two_16_bit_operands_cost_four_times_as_much(run):
    assert picojoules(run(CONV, precision="int16"))["compute"] == pytest.approx(CONV_MACS * 0.44)


def test_a_layer_without_macs_is_not_free(run):
    pool = {"name": "pool", "op": "max_pool", "kernel": 2, "stride": 2}
    assert picojoules(run(pool))["compute"] == pytest.approx(4 * 4 * 64 * 4 * 0.11)


def test_a_layer_on_the_host_costs_the_hosts_power_and_no_macs(run):
    result = run(CONV, overrides={"dla.opcodes": "add"})
    assert picojoules(result)["compute"] == 0
    assert picojoules(result)["host"] == pytest.approx(result.totals.cycles * 500)


def test_a_removed_layer_keeps_its_macs_and_costs_nothing(run):
    removed = replace(run(CONV).layers[0], unit="view", compute_cycles=0)
    assert energy_breakdown_j([removed], [], 0, load_hardware())["compute"] == 0


def test_a_faster_clock_needs_more_voltage_and_a_larger_memory_more_for_each_byte(run):
    usual, fast, large = (
        picojoules(run(CONV, overrides=each))
        for each in ({}, {"clock": 2e9}, {"dla.buffer": "2 MiB"})
    )
    assert fast["compute"] == pytest.approx(usual["compute"] * 1.4**2)
    assert large["sram"] == pytest.approx(usual["sram"] * 2)


def test_resnet_takes_more_energy_at_2_ghz_than_at_600_mhz():
    slow, fast = (
        simulate("resnet-50", overrides={"clock": hz}, check_ranges=False).totals
        for hz in (6e8, 2e9)
    )
    assert fast.energy_j > 1.2 * slow.energy_j
    assert fast.power_w == pytest.approx(fast.energy_j / fast.latency_s)


def test_a_schedule_for_energy_gives_up_time_for_traffic():
    figures = {"dla.pack_taps": True, "dram.bandwidth": "25.6 GB/s"}
    quick, frugal = (
        simulate("fsrcnn", overrides=figures, optimize=aim, check_ranges=False).totals
        for aim in AIMS
    )
    assert frugal.energy_j < 0.9 * quick.energy_j
    assert frugal.latency_s > quick.latency_s


def test_power_is_within_35_percent_of_nvdlas_designs(reference):
    with (reference / "measurements" / "nvdla_estimates.csv").open() as file:
        designs = list(csv.DictReader(file))[::2]
    for row in designs:
        columns = 2 ** ((int(row["macs"]).bit_length() - 1) // 2)
        figures = {
            "dla.columns": columns,
            "dla.rows": int(row["macs"]) // columns,
            "dla.buffer": f"{row['cbuf_kb']}KiB",
            "dram.bandwidth": f"{row['dram_gb_s']}GB/s",
            "dsp.lanes": 0,
        }
        totals = simulate("resnet-50", overrides=figures, check_ranges=False).totals
        core_j = sum(totals.energy_breakdown_j[part] for part in ("compute", "sram", "idle"))
        assert 1e3 * core_j * totals.fps == pytest.approx(float(row["avg_mw_16nm"]), rel=0.35)
