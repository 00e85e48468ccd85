"""Dicts and ONNX models in memory."""

import copy
import sys

import numpy as np
import onnx.parser
import pytest

import trinity_sim
from trinity_sim import TrinitySimError

DESCRIPTION = {
    "format_version": 1,
    "name": "edges",
    "inputs": [{"name": "x", "shape": (1, 8, 8, np.int64(3)), "dtype": "uint8"}],
    "layers": [{"op": "conv", "out_channels": 4, "kernel": 3, "padding": "same"}],
}


def test_a_dict_is_a_description_and_is_left_as_it_was():
    given = copy.deepcopy(DESCRIPTION)
    run = trinity_sim.simulate(given, batch=2)
    assert (run.model.name, run.totals.macs) == ("edges", 2 * 8 * 8 * 27 * 4)
    assert given == DESCRIPTION


def test_an_onnx_model_runs_like_its_file_and_is_left_as_it_was(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20]>
        product (float[n, 6] a, float[6, 5] b) => (float[n, 5] c) { c = MatMul(a, b) }
    """)
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    run = trinity_sim.simulate(model, dims={"n": 7})
    assert run.totals.macs == 7 * 6 * 5
    assert run == trinity_sim.simulate(path, dims={"n": 7})
    assert model.SerializeToString() == path.read_bytes()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (DESCRIPTION | {"layers": [{"op": {1}}]}, {}, "it holds {1}"),
        (DESCRIPTION | {"layer": []}, {}, 'unknown key "layer"'),
        (onnx.ModelProto(), {}, "not a whole ONNX model"),
        ("espcn", {"example_inputs": ()}, "example_inputs are for a PyTorch module"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(TrinitySimError) as refusal:
        trinity_sim.simulate(model, **options)
    assert message in str(refusal.value)


def test_without_pytorch_the_extra_is_named(monkeypatch):
    class Module:
        def named_buffers(self):
            return []

    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(TrinitySimError, match=r"trinity-sim\[torch]"):
        trinity_sim.simulate(Module(), example_inputs=())
