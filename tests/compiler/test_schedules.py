"""What the schedules save, and that more hardware never costs."""

import itertools

import pytest

from tests.networks import AMPLE, UNPADDED, conv, network, traffic, verified_run
from trinity_sim import TrinitySimError
from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.models import load_model
from trinity_sim.analysis.options import Options, sizes_of
from trinity_sim.hardware import load_hardware
from trinity_sim.readers import builtin_models

KIB = [1, 8, 8, 16]  # 1,024 bytes.


def builtin(name):
    return load_model(name, sizes_of({"image": "1x270x480x1"} if name == "fsrcnn" else None))


def unavoidable(run):
    return sum(port.padded_bytes for port in (*run.inputs, *run.outputs)) + run.totals.weight_bytes


def test_seventeen_channels_cost_thirty_two():
    for channels, dense, padded in ((17, 278_528, 524_288), (16, 262_144, 262_144)):
        run = verified_run(network([1, 128, 128, 8], conv(channels)), {"layout.granularity": 16})
        assert (run.outputs[0].bytes, run.outputs[0].padded_bytes) == (dense, padded)
        assert run.totals.dram_write_bytes == padded


@pytest.mark.parametrize(
    ("shape", "layers", "peak"),
    [
        (KIB, [conv(16), conv(16), conv(16)], 2_048),
        (KIB, [conv(16), conv(16, name="b"), {"op": "add", "inputs": ["b", "x"]}], 3_072),
        (
            [1, 1, 1, 100],
            [
                conv(1_000, name="a", inputs=["x"]),
                conv(1_000, name="b", inputs=["x"]),
                conv(10, inputs=["a"]),
                conv(10, inputs=["b"]),
            ],
            1_110,
        ),
    ],
    ids=["chain", "residual", "branches"],
)
def test_the_activation_peak(shape, layers, peak):
    run = verified_run(network(shape, *layers), UNPADDED, schedule="layerwise")
    assert run.totals.activation_peak_bytes == peak


def test_an_add_works_in_place_only_when_fused():
    layers = [conv(16, name="a"), conv(16, name="b"), {"op": "add", "inputs": ["a", "b"]}, conv(1)]
    model = network([1, 1, 64, 1], *layers)
    peaks = [
        verified_run(model, UNPADDED, schedule=s).totals.activation_peak_bytes
        for s in ("fused", "layerwise")
    ]
    assert peaks == [2_048, 3_072]


def test_shared_weights_count_once():
    layer = conv(8, 3, padding="same", weights="shared")
    run = verified_run(network([1, 8, 8, 8], layer, layer), UNPADDED)
    assert run.totals.weight_bytes == 576
    assert [layer.macs for layer in run.layers] == [36_864, 36_864]


def test_a_tensor_that_fits_stays_on_chip():
    model = network(KIB, conv(16), conv(16))
    fused, layerwise = (verified_run(model, UNPADDED, schedule=s) for s in ("fused", "layerwise"))
    assert traffic(fused) == 1_024 + 2 * 256 + 1_024
    assert traffic(layerwise) == traffic(fused) + 2_048


@pytest.mark.parametrize("width", [40, 2_000], ids=["stripes", "strips"])
def test_a_chain_that_does_not_fit_runs_depth_first(width):
    model = network([1, 400, width, 64], *[conv(64, 3, padding="same")] * 3)
    run = verified_run(model, {"dram.bandwidth": "2 GB/s"})
    assert {layer.group for layer in run.layers} == {0}
    assert run.totals.dram_write_bytes == 400 * width * 64
    assert traffic(run) <= unavoidable(run) * (1 if width == 40 else 1.03)


@pytest.mark.parametrize(("channels", "unit"), [(64, "view"), (60, "dsp")])
def test_concat_and_slice_are_views_where_the_layout_allows(channels, unit):
    model = network(
        KIB,
        conv(channels, name="a", inputs=["x"]),
        conv(70, name="b", inputs=["x"]),
        {"op": "concat", "inputs": ["a", "b"]},
        {"op": "slice", "start": channels},
        conv(8),
    )
    assert [layer.unit for layer in verified_run(model).layers] == ["dla", "dla", unit, unit, "dla"]


def test_weights_arrive_while_the_layer_before_computes():
    model = network([1, 1, 2_000, 64], conv(64, [1, 9]), conv(256), {"op": "global_avg_pool"})
    second = verified_run(model, {"dla.buffer": "2 MiB"}).layers[1]
    assert second.dram_read_bytes == 64 * 256
    assert second.stall_cycles["input"] == 0


def test_spatial_padding_is_not_fetched():
    run = verified_run(network([1, 8, 8, 1], conv(1, 3, stride=2, padding="same")), UNPADDED)
    assert run.totals.dram_read_bytes == 64 + 9


def test_a_dense_layer_is_a_pointwise_convolution():
    dense = verified_run(network([1, 256], {"op": "dense", "out_channels": 128, "bias": False}))
    pointwise = verified_run(network([1, 1, 1, 256], conv(128)))
    assert (dense.totals.cycles, traffic(dense)) == (pointwise.totals.cycles, traffic(pointwise))


def test_an_operand_that_a_batched_product_shares_is_read_once():
    table = {"name": "table", "shape": [512, 512], "dtype": "uint8"}
    model = network([16, 512, 64], {"op": "matmul", "inputs": ["table", "x"]}, constants=[table])
    assert verified_run(model).totals.dram_read_bytes == 512 * 512 + 16 * 512 * 64


def test_recurrent_steps_run_one_after_another():
    short, long = (
        verified_run(network([1, steps, 64], {"op": "lstm", "hidden": 64}), {"dsp.link": False})
        for steps in (100, 200)
    )
    assert short.totals.macs == 3_276_800
    # A step waits for DRAM four times: the state and the products each go out and come back.
    assert long.totals.cycles - short.totals.cycles >= 100 * 4 * 150


def test_a_recurrent_batch_too_large_for_the_buffer_runs_in_parts():
    run = verified_run(network([512, 3, 64], {"op": "lstm", "hidden": 512}))  # 1 MiB of gates.
    assert run.layers[0].compute_cycles >= 3 * 512 * (576 // 64) * (2_048 // 64)


def test_a_pinned_tile_is_clipped_and_pays_for_its_halos():
    tile = {"height": 4, "width": 99, "out_channels": 10}
    run = verified_run(
        network([1, 8, 8, 64], conv(10, 3, padding="same", tile=tile)), {"dla.buffer": 14_000}
    )
    assert run.layers[0].tile == {"height": 4, "width": 8, "in_channels": 64, "out_channels": 10}
    assert run.warnings == ()


def test_a_pinned_tile_may_run_single_buffered():
    model = network([1, 64, 64, 64], conv(64, tile={"height": 32}))
    roomy, tight = (verified_run(model, {"dla.buffer": size}) for size in ("1 MiB", "300 KiB"))
    assert "single-buffered" in tight.warnings[0]
    assert not roomy.warnings
    assert tight.totals.cycles > roomy.totals.cycles


def test_a_reduction_that_does_not_fit_is_split():
    run = verified_run(network([1, 8, 8, 4_096], conv(64, 3)), {"dla.buffer": "256 KiB"})
    assert run.layers[0].tile["in_channels"] < 4_096
    assert traffic(run) == unavoidable(run)


def test_a_buffer_too_small_is_refused_with_both_sizes():
    # 9 inputs, 9 weights, 1 result and its 4-byte sum.
    with pytest.raises(
        TrinitySimError, match=r'layer "wide".* needs 23 bytes, and dla.buffer has 22'
    ):
        verified_run(network(KIB, conv(16, 3, name="wide")), UNPADDED | {"dla.buffer": "22 B"})


def crossing_bytes(workload):
    """Tensors that one unit reads, and that another made wholly or in part."""
    makers, crossing = {}, set()
    for layer in workload.layers:
        sources = {unit for name in layer.op.inputs for unit in makers.get(name, ())}
        makers |= dict.fromkeys(layer.op.outputs, {layer.unit} if layer.unit else sources)
        if layer.unit:
            crossing |= {name for name in layer.op.inputs if makers.get(name, set()) - {layer.unit}}
    return sum(workload.device_tensors[name].size_bytes for name in crossing)


def assert_ample_traffic(model):
    run = verified_run(model, AMPLE)
    workload = execute(
        model.content, load_hardware(overrides=AMPLE), Options()
    ).compilation.workload
    assert traffic(run) <= 1.05 * (unavoidable(run) + 2 * crossing_bytes(workload))


@pytest.mark.parametrize("name", builtin_models())
def test_with_ample_buffers_only_the_unavoidable_moves(name):
    assert_ample_traffic(builtin(name))


@pytest.mark.parametrize(
    "file",
    [
        "onnx/light_densenet121.onnx",
        "onnx/stream_swiglu_4096.onnx",
        "tflite/litert_conformer_float.tflite",
    ],
)
def test_that_holds_for_real_files_too(reference, file):
    assert_ample_traffic(load_model(reference / "models" / file, sizes_of()))


def test_mobilenet_moves_no_more_than_under_vela(reference):
    model = load_model(reference / "models/tflite/coral_mobilenet_v2_224_uint8.tflite", sizes_of())
    figures = {"layout.granularity": 16, "dla.rows": 16, "dla.columns": 16, "dla.buffer": "384 KiB"}
    assert traffic(verified_run(model, figures)) <= 10.5e6


def test_fusion_saves_three_quarters_of_fsrcnns_traffic(reference):
    model = load_model(reference / "models/onnx/stream_fsrcnn.onnx", sizes_of())
    fused, layerwise = (
        verified_run(model, {"dla.buffer": "2 MiB"}, schedule=s) for s in ("fused", "layerwise")
    )
    assert traffic(fused) - unavoidable(fused) <= (traffic(layerwise) - unavoidable(layerwise)) / 4


@pytest.mark.parametrize("name", ["mobilenet-v2", "resnet-18", "fsrcnn"])
@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("dla.buffer", [f"{kib} KiB" for kib in (128, 192, 256, 384, 512, 1024, 2048, 8192)]),
        ("dram.bandwidth", [f"{rate} GB/s" for rate in (1, 3, 6.4, 12.8, 25.6, 50)]),
    ],
    ids=["buffer", "bandwidth"],
)
def test_more_hardware_and_fusion_never_cost_over_two_percent(name, key, values):
    graph, designs = (
        builtin(name).content,
        [load_hardware(overrides={key: value}) for value in values],
    )
    fused, layerwise = (
        [execute(graph, design, Options(schedule=schedule)).cycles for design in designs]
        for schedule in ("fused", "layerwise")
    )
    for cycles in (fused, layerwise):
        assert max(more / less for less, more in itertools.combinations(cycles, 2)) <= 1.02
    assert max(ours / base for ours, base in zip(fused, layerwise, strict=True)) <= 1.02


@pytest.mark.parametrize("name", ["mobilenet-v2", "fsrcnn", "unet"])
def test_the_shortcut_is_within_a_percent_on_real_networks(name):
    quick, exact = (verified_run(builtin(name), exact=exact) for exact in (False, True))
    assert quick.totals.cycles == pytest.approx(exact.totals.cycles, rel=0.01)
    assert traffic(quick) == traffic(exact)


def test_a_schedule_does_not_depend_on_the_lowerings_that_came_before():
    switches = [{"dla.keeps": keeps} for keeps in ("results", "operands", "nothing")]
    switches += [{"dla.output_stage": True}, {"dsp.link": True}]
    designs = [load_hardware(overrides={"dla.buffer": "128 KiB"} | each) for each in switches]

    def cycles(designs):
        graph = builtin("resnet-18").content  # Read anew, so that nothing is known of it.
        return [execute(graph, design, Options()).cycles for design in designs]

    forwards = cycles(designs)
    assert forwards == cycles(designs[::-1])[::-1]
    assert forwards[0] < forwards[1] < forwards[2]
