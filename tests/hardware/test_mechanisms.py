"""The mechanisms of other chips, from a layer to its cycles, against hand calculation."""

import csv

import pytest

from tests.generation.samples import TINY
from tests.networks import conv, network, verified_run
from trinity_sim import TrinitySimError, generate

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


def test_requests_in_flight_limit_a_transfer():
    """Four bursts of 16 bytes every 100 cycles; the weights, the input and the output each wait."""
    figures = {"dram__latency": "100 ns", "dma__requests": 4}
    assert cycles((1, 1, 16, 16), conv(16, tile=WHOLE), **figures) == 3 * (100 + 400) + 16


@pytest.mark.parametrize(("op", "axes"), [(conv(16), 6), ({"op": "dense", "out_channels": 16}, 3)])
def test_issuing_a_tile_costs_for_each_of_its_axes(op, axes):
    layer = op | {"tile": {"height": 1}}
    assert cycles((1, 4, 16, 16), layer, cp__axis_cycles=100) == 4 * axes * 100 + 16 + 16


def test_folds_by_strip_take_each_tap_and_pay_for_short_strips():
    """Each of 3 rows is a strip of 16 and one of 2, which takes 4; the last also loads weights."""
    result = run((1, 5, 20, 3), conv(16, 3, tile=WHOLE), dla__dataflow="ws", dla__folds="strips")
    assert result.layers[0].compute_cycles == 9 * (3 * (16 + 4) + 12) + 16 + 30


def test_look_ups_run_on_padded_channels():
    layer = conv(3, activation="swish", tile=WHOLE)
    result = run((1, 10, 10, 16), layer, layout__granularity=32, **LOOK_UP)
    assert result.layers[0].compute_cycles == 100 * 32 / 2


def test_weights_in_rows_are_read_in_short_runs():
    layer = conv(16, tile={"out_channels": 4})  # 16 rows of 4 bytes, each a burst of 16.
    result = run((1, 1, 1, 16), layer, layout__tiled_weights=False)
    assert sum(a.dram_bytes for a in result.timeline if a.lane == "dla.in") == 16 + 4 * 16 * 16


@pytest.mark.parametrize(("order", "input_reads", "weight_reads"), [("KHWC", 2, 1), ("hwkc", 1, 4)])
def test_a_pinned_loop_order_decides_what_is_read_again(order, input_reads, weight_reads):
    layer = conv(32, tile={"height": 1, "out_channels": 16, "order": order})
    read_bytes = run((1, 4, 16, 16), layer).totals.dram_read_bytes
    assert read_bytes == input_reads * 1_024 + weight_reads * 512


@pytest.mark.parametrize(("accumulator", "spilled"), [(4_096, 0), (2_048, 4_096)])
def test_sums_wait_for_an_outer_reduction_on_chip_or_else_in_dram(accumulator, spilled):
    layer = conv(16, tile={"height": 1, "in_channels": 16, "order": "CKHW"})
    totals = run((1, 4, 16, 32), layer, dla__accumulator=accumulator).totals
    assert totals.dram_read_bytes == 2_048 + 512 + spilled
    assert totals.dram_write_bytes == 1_024 + spilled


def test_a_loop_order_names_each_axis_once():
    with pytest.raises(TrinitySimError, match="Give H, W, K and C once each"):
        run((1, 4, 16, 16), conv(16, tile={"order": "HWK"}))


@pytest.mark.parametrize(("sum_is_output", "stores"), [(False, 1), (True, 2)])
def test_an_output_stage_adds_and_scales_at_no_further_pass(sum_is_output, stores):
    layers = [
        conv(16, 3, padding="same", name="a", tile=WHOLE),
        {"op": "add", "inputs": ["a", "x"], "name": "sum"},
        {"op": "batch_norm", "name": "scaled"},
    ]
    outputs = [{"name": name} for name in ["scaled", "sum"][: 1 + sum_is_output]]
    figures = ROUND | {"dla.keeps": "operands", "dla.output_stage": True}
    result = verified_run(network((1, 4, 16, 16), *layers, outputs=outputs), figures)
    assert [layer.compute_cycles for layer in result.layers] == [9 * 64, 0, 0]
    assert result.totals.dram_read_bytes == 2 * 1_024 + result.totals.weight_bytes
    assert result.totals.dram_write_bytes == stores * 1_024


# 4,096 bytes of weights, 16 cycles of work, and 4 cycles each for the input and the output.
DENSE = ((1, 1, 1, 64), conv(64, tile=WHOLE))


def test_weights_take_their_own_link_and_leave_dram_alone():
    totals = run(*DENSE, weights__bandwidth="1 GB/s").totals
    assert (totals.cycles, totals.dram_read_bytes) == (4_096 + 4 + 16 + 4, 64)
    assert totals.bound == "weights_link"


def test_compressed_weights_are_smaller_in_dram_but_not_on_chip():
    totals = run(*DENSE, weights__compression=4, layout__page=1).totals
    assert (totals.cycles, totals.dram_read_bytes) == (64 + 4 + 16 + 4, 1_024 + 64)
    assert (totals.weight_bytes, totals.weight_padded_bytes) == (4_096, 1_024)
    assert totals.dla_buffer_peak_bytes == 4_096 + 2 * 64


@pytest.mark.parametrize(("resident", "streamed"), [(1_024, 3_072), (100_000, 0)])
def test_resident_weights_load_only_for_the_first_inference(resident, streamed):
    totals = run(*DENSE, weights__resident=resident).totals
    assert totals.cycles == streamed / 16 + 4 + 16 + 4
    assert totals.first_latency_s == pytest.approx((4_096 / 16 + 4 + 16 + 4) / 1e9)
    assert totals.dla_buffer_peak_bytes == 4_096 + 2 * 64


def test_resident_weights_must_leave_room():
    with pytest.raises(TrinitySimError, match=r"weights\.resident leaves nothing"):
        run(*DENSE, weights__resident="512 KiB")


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


@pytest.mark.parametrize(("rate", "steps"), [(1, 9), (3, 3), (20, 1)])
def test_a_pool_takes_so_many_elements_of_its_window_a_cycle(rate, steps):
    model = network((1, 8, 8, 64), {"op": "max_pool", "kernel": 3, "stride": 1, "padding": "same"})
    (layer,) = verified_run(model, {"dla.pool_rate": rate, "dla.buffer_ports": 16}).layers
    assert layer.compute_cycles == 8 * 8 * steps


def test_a_runtime_copies_the_inputs_and_outputs_without_their_padding():
    model = network((1, 40, 40, 3), conv(7, tile=WHOLE))
    plain, copying = (verified_run(model, {"host.io_overhead": cost}) for cost in (0, "1 ms"))
    assert copying.totals.cycles - plain.totals.cycles == 40 * 40 * (3 + 7)  # 1 ns a byte.


def test_a_runtime_leaves_a_decoder_s_cache_on_the_device():
    plain, copying = (
        generate(TINY, overrides={"host.io_overhead": cost}, check_ranges=False).decode
        for cost in (0, "1 ms")
    )
    assert copying.cycles - plain.cycles == 4 + 2 * 32 + 512  # A token, its angles, the logits.
