"""What the user says about a model reaches its reader, wherever a model is read."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper

import trinity_sim
from trinity_sim.cli import cli

TRIP_MACS = 2 * 8 * 8


@pytest.fixture(autouse=True)
def _loop_of_unknown_count(tmp_path, monkeypatch):
    def value(name, shape=(2, 8), dtype=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, dtype, shape)

    body = helper.make_graph(
        [
            helper.make_node("MatMul", ["state", "w"], ["next"]),
            helper.make_node("Identity", ["go"], ["again"]),
        ],
        "body",
        [value("i", (), TensorProto.INT64), value("go", (), TensorProto.BOOL), value("state")],
        [value("again", (), TensorProto.BOOL), value("next")],
        [numpy_helper.from_array(np.ones((8, 8), np.float32), "w")],
    )
    loop = helper.make_node("Loop", ["count", "", "x"], ["y"], body=body)
    inputs = [value("x"), value("count", (), TensorProto.INT64)]
    monkeypatch.chdir(tmp_path)
    onnx.save(helper.make_model(helper.make_graph([loop], "g", inputs, [value("y")])), "m.onnx")


def answer(command):
    outcome = CliRunner().invoke(cli, [*command.split(), "--json", "-"], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


@pytest.mark.parametrize(("options", "element_bytes"), [("--advise", 1), ("--precision int16", 2)])
def test_a_footprint_needs_only_the_ports(options, element_bytes):
    found = answer(f"footprint m.onnx {options}")
    assert found["outputs"][0]["padded_bytes"] == 2 * 64 * element_bytes
    assert found["totals"]["lower_bound"]
    assert "--trips" in found["warnings"][0]


def test_commands_take_the_trips_and_the_depth_axis():
    given = "--trips 5 --depth-axis y=0"
    run = answer(f"run m.onnx {given}")
    assert (run["totals"]["macs"], run["outputs"][0]["padded_bytes"]) == (5 * TRIP_MACS, 8 * 64)
    assert answer(f"footprint m.onnx {given}")["outputs"] == run["outputs"]
    assert answer(f"diff m.onnx m.onnx {given}")["b"]["totals"] == run["totals"]
    assert answer(f"sensitivity m.onnx {given}")["invariant"]["macs"] == 5 * TRIP_MACS
    assert answer(f"sweep m.onnx {given}")["points"][0]["latency_s"] == run["totals"]["latency_s"]


def test_streams_and_measurements_take_them_too():
    run = trinity_sim.simulate("m.onnx", trips=5, depth_axes={"y": 0})
    stream = {"name": "a", "model": "m.onnx", "rate": 1, "trips": 5, "depth_axes": "y=0"}
    Path("s.json").write_text(json.dumps({"format_version": 1, "duration": 1, "streams": [stream]}))
    Path("t.csv").write_text("name,model,trips,depth_axes,cycles\na,m.onnx,5,y=0,900")
    assert trinity_sim.scenario("s.json").streams[0].alone_s == run.totals.latency_s
    (case,) = trinity_sim.compare("t.csv").cases
    assert (case.predicted_cycles, case.macs) == (run.totals.cycles, 5 * TRIP_MACS)


@pytest.mark.parametrize("command", [["run"], ["run", "--advise"], ["footprint"]])
def test_weights_are_stored_as_asked(command, tmp_path):
    (model := tmp_path / "dense.toml").write_text(
        'format_version = 1\ninputs = [{name = "x", shape = [1, 512], dtype = "int8"}]\n'
        'layers = [{op = "dense", out_channels = 256, bias = false}]\n'
    )
    outcome = CliRunner().invoke(cli, [*command, str(model), "--weights=int4/16", "--json=-"])
    totals = json.loads(outcome.stdout)["totals"]
    assert (totals["weight_bytes"], totals["weight_padded_bytes"]) == (65_536, 65_536 + 16_384)
