"""The mechanisms of other chips, from a layer to its cycles, against hand calculation."""

import csv

import pytest

from tests.networks import conv, network, verified_run

# 16 bytes a cycle, a 16 x 16 array, and no fixed costs.
ROUND = {
    "layout.granularity": 1,
    "layout.order": "nhwc",
    "dla.rows": 16,
    "dla.columns": 16,
    "dla.buffer_ports": 100,
    "dla.startup_cycles": 0,
    "cp.issue_cycles": 0,
    "dma.run_cycles": 0,
    "dram.bandwidth": "16 GB/s",
    "dram.efficiency": 1,
    "dram.latency": 0,
    "dram.burst": 16,
}
WHOLE = {"height": 1_000}  # Clipped to the layer, this pins one tile.
LOOK_UP = {"dla.opcodes": "conv,table", "dla.table_rate": 2}


def run(shape, *layers, **figures):
    named = {key.replace("__", "."): value for key, value in figures.items()}
    return verified_run(network(shape, *layers), ROUND | named)


def cycles(shape, *layers, **figures):
    return run(shape, *layers, **figures).totals.cycles


@pytest.mark.parametrize(
    ("dataflow", "overlap", "expected"),
    [  # 100 pixels, K = 3 x 3 x 3 = 27 as one axis, and 40 filters. Filling and draining take 30.
        ("ws", False, 2 * 3 * (16 + 30 + 100)),
        ("os", False, 7 * 3 * (30 + 27)),
        ("is", False, 2 * 7 * (16 + 30 + 40)),
        ("ws", True, 2 * 3 * 100 + 16 + 30),
        ("os", True, 7 * 3 * 27 + 30),
        ("is", True, 2 * 7 * 40 + 16 + 30),
    ],
)
def test_systolic_folds(dataflow, overlap, expected):
    layer = conv(40, 3, tile=WHOLE)
    result = run((1, 12, 12, 3), layer, dla__dataflow=dataflow, dla__fold_overlap=overlap)
    assert result.layers[0].compute_cycles == expected


def test_an_overlapped_fold_lasts_as_long_as_loading_its_weights():
    result = run((1, 1, 2, 32), conv(32, tile=WHOLE), dla__dataflow="ws")
    assert result.layers[0].compute_cycles == 4 * 16 + 16 + 30


def test_compute_cycles_are_those_of_scale_sim_plus_one(reference):
    with (reference / "measurements" / "scalesim_cycles.csv").open() as file:
        rows = list(csv.DictReader(file))
    found = []
    for row in rows:
        m, n, k = (int(row[size]) for size in "MNK")
        kernel = [int(row["filter_h"]), int(row["filter_w"])]
        channels = k // (kernel[0] * kernel[1])
        model = network(
            (1, m + kernel[0] - 1, kernel[1], channels), conv(n, kernel, tile={"height": m})
        )
        figures = {"dla.dataflow": row["dataflow"], "dla.fold_overlap": False}
        figures |= {"dla.rows": row["rows"], "dla.columns": row["cols"], "dla.buffer": "1 GiB"}
        found.append(verified_run(model, figures | {"layout.granularity": 1}).layers[0])
    assert len(rows) == 207
    assert [x.compute_cycles for x in found] == [int(row["compute_cycles"]) + 1 for row in rows]


@pytest.mark.parametrize(("rows_per_tap", "folds"), [(1, 2), (4, 3), (8, 5)])
def test_packed_taps_take_whole_blocks_of_rows(rows_per_tap, folds):
    """Nine taps of three channels go five, four or two at a time."""
    figures = {"dla__pack_taps": True, "dla__rows_per_tap": rows_per_tap}
    result = run((1, 12, 12, 3), conv(16, 3, tile=WHOLE), **figures)
    assert result.layers[0].compute_cycles == folds * 100


def test_depthwise_taps_take_whole_blocks_of_rows():
    layer = {"op": "depthwise", "kernel": 3, "tile": WHOLE}
    result = run((1, 12, 12, 16), layer, dla__depthwise="taps", dla__rows_per_tap=4)
    assert result.layers[0].compute_cycles == 3 * 100


def test_a_look_up_activation_sets_the_pace_of_its_layer():
    result = run((1, 10, 10, 16), conv(16, activation="swish", tile=WHOLE), **LOOK_UP)
    assert [(layer.unit, layer.compute_cycles) for layer in result.layers] == [("dla", 1_600 / 2)]


def test_a_look_up_alone_goes_at_the_table_rate():
    assert run((1, 1, 1, 16), {"op": "sigmoid"}, **LOOK_UP).layers[0].compute_cycles == 16 / 2


# Four tiles of 16 pixels. Weights load in 16 cycles, and a tile loads, computes and stores in 16.
FOUR_TILES = ((1, 4, 16, 16), conv(16, tile={"height": 1}))
WIDE_PORT = {"dram__bandwidth": "64 GB/s", "dma__bytes_per_cycle": 16}


def test_loads_overlap_the_array_unless_the_buffer_has_one_port():
    assert cycles(*FOUR_TILES, **WIDE_PORT) == 16 + 16 + 4 * 16 + 16
    assert cycles(*FOUR_TILES, **WIDE_PORT, dla__single_port=True) == 16 + 4 * (16 + 16) + 16


def test_fixed_costs_add_once_for_each_layer_and_each_inference():
    model = ((1, 4, 16, 16), conv(16, tile=WHOLE), conv(16, tile=WHOLE))
    with_costs = cycles(*model, cp__layer_overhead="1 us", cp__inference_overhead="5 us")
    assert with_costs - cycles(*model) == 2 * 1_000 + 5_000


def test_a_buffer_that_keeps_nothing_loads_the_weights_for_every_tile():
    assert run(*FOUR_TILES).totals.dram_read_bytes == 1_024 + 256
    assert run(*FOUR_TILES, dla__keeps="nothing").totals.dram_read_bytes == 1_024 + 4 * 256


def test_a_buffer_that_keeps_only_operands_sends_results_through_dram():
    model = ((1, 4, 16, 16), conv(16), conv(16))
    assert run(*model).totals.dram_write_bytes == 1_024
    assert run(*model, dla__keeps="operands").totals.dram_write_bytes == 2 * 1_024


@pytest.mark.parametrize(("size", "hits"), [("256 B", 3), ("255 B", 0)])
def test_a_cache_serves_re_reads_of_what_it_holds_at_its_own_rate(size, hits):
    figures = {"dla__keeps": "nothing", "dla__single_port": True, **WIDE_PORT}
    totals = run(*FOUR_TILES, **figures, cache__size=size, cache__bandwidth="8 GB/s").totals
    assert totals.dram_read_bytes == 1_024 + (4 - hits) * 256
    expected = hits * 32 + (4 - hits) * 16 + 4 * (16 + 16) + 16
    assert totals.cycles == pytest.approx(expected, abs=4)  # Each transfer rounds up.


def test_an_accumulator_bounds_the_tile_and_frees_the_buffer():
    model = ((1, 64, 64, 16), conv(16))
    tile = run(*model, dla__accumulator="4 KiB").layers[0].tile
    assert 2 * tile["height"] * tile["width"] * tile["out_channels"] * 4 <= 4_096
    pinned = run(*FOUR_TILES, dla__accumulator="4 KiB")
    assert pinned.totals.dla_buffer_peak_bytes == 256 + 2 * 256
    assert run(*FOUR_TILES).totals.dla_buffer_peak_bytes == 256 + 2 * 256 + 2 * 256


@pytest.mark.parametrize(("order", "burst_bytes"), [("grouped", 16), ("nhwc", 64)])
def test_a_slice_of_channels_is_contiguous_only_in_the_grouped_order(order, burst_bytes):
    """Each of 2 x 16 pieces of 16 channels either follows the last, or takes a burst."""
    figures = {"layout__granularity": 16, "layout__order": order, "dram__burst": 64}
    result = run((1, 1, 16, 32), conv(16, tile={"in_channels": 16}), **figures)
    loaded = sum(a.dram_bytes for a in result.timeline if a.lane == "dla.in")
    assert loaded == 2 * 256 + 2 * 16 * burst_bytes
