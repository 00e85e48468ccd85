"""Empty tensors, optional outputs and rarer forms, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.readers.onnx.models import Net, kinds, output_shapes, runtime_shapes
from trinity_sim.errors import ModelError
from trinity_sim.passes import optimize

MICROSOFT = {"domain": "com.microsoft"}
SCALED = 0.1, np.zeros((), "uint8")
LAST = -(2**63)

CASES = {
    "empty rows": ((0, 4), lambda n: n.MatMul("x", n.weights(4, 3))),
    "empty sum": ((2, 0), lambda n: n.MatMul("x", n.weights(0, 3))),
    "empty batch": ((0, 2, 5, 5), lambda n: n.Conv("x", n.weights(3, 2, 3, 3))),
    "empty parts": ((0, 4), lambda n: n.Concat("x", "x", axis=1)),
    "empty reduction": ((2, 0, 4), lambda n: n.ReduceSum("x", [1])),
    "empty slice": ((4, 4), lambda n: n.Relu(n.Slice("x", [9], [12]))),
    "empty split": ((2, 6), lambda n: n.Split("x", [6, 0], axis=-1, outputs=2)),
    "backwards from before the start": ((7,), lambda n: n.Slice("x", [-34], [LAST], [0], [-1])),
    "backwards from past the end": ((7,), lambda n: n.Slice("x", [34], [LAST], [-1], [-2])),
    "backwards to the largest end": ((7,), lambda n: n.Slice("x", [5], [2**63 - 1], [0], [-1])),
    "layer norm": (
        (2, 3, 4),
        lambda n: n.LayerNormalization("x", n.weights(3, 4), axis=1, outputs=3),
    ),
    "training": (
        (2, 3, 4),
        lambda n: n.BatchNormalization("x", *np.ones((4, 3)), training_mode=1, outputs=3),
    ),
    "stft by window": ((1, 128, 1), lambda n: n.STFT("x", 8, n.weights(16))),
    "stft on both sides": ((2, 100, 1), lambda n: n.STFT("x", 7, "", 16, onesided=0)),
}


@pytest.mark.parametrize("case", CASES)
def test_shapes_are_the_runtimes(case):
    shape, add = CASES[case]
    add(net := Net(x=shape))
    graph = optimize(net.read())
    assert output_shapes(graph) == runtime_shapes(net.bytes(), graph)


def test_channels_last_operators_copy_nothing():
    net = Net(dtype="uint8", x=(1, 8, 8, 4))
    filters, options = np.ones((6, 4, 3, 3), "uint8"), {"channels_last": 1, **MICROSOFT}
    y = net.QLinearConv("x", *SCALED, filters, *SCALED, *SCALED, **options)
    y = net.NhwcMaxPool(y, kernel_shape=[2, 2], **MICROSOFT)
    net.QLinearGlobalAveragePool(y, *SCALED, *SCALED, **options)
    graph = optimize(net.read())
    assert output_shapes(graph) == runtime_shapes(net.bytes(), graph) == [(1, 1, 1, 6)]
    assert [kind for kind in kinds(graph) if kind != "relabel"] == ["conv", "max_pool", "mean"]


@pytest.mark.parametrize(("code", "size_bytes"), [(23, 5), (25, 3), (26, 3), (27, 7)])
def test_nine_narrow_elements_are_packed(code, size_bytes):
    net = Net()
    net.inputs.append(helper.make_tensor_value_info("x", code, (9,)))
    net.Cast("x", to=TensorProto.FLOAT)
    assert net.read().tensors["x"].dtype.size_bytes(9) == size_bytes


def test_an_input_of_unknown_rank_takes_any_shape():
    net = Net(x=None)
    net.Relu("x")
    with pytest.raises(ModelError, match='"x" has no shape'):
        net.read()
    for name in ("x", ""):
        assert output_shapes(net.read(shapes={name: (2, 5)})) == [(2, 5)]
