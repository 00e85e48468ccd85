"""A weight counts once, however it is shared. Each float takes four bytes here."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.readers.onnx.models import Net, weight_bytes
from trinity_sim.passes import optimize


def stored_bytes(net):
    return weight_bytes(optimize(net.read()))


@pytest.mark.parametrize("n", [4, 64])  # Small constants fold while reading, large ones in a pass.
@pytest.mark.parametrize(
    "form",
    [
        lambda net, w, n: net.Transpose(w),
        lambda net, w, n: net.Reshape(w, [1, n, n]),
        lambda net, w, n: net.Cast(net.Cast(net.Transpose(w), to=10), to=1),
    ],
)
def test_another_form_of_a_weight(n, form):
    net = Net(x=(1, n))
    w = net.weights(n, n)
    net.MatMul(net.MatMul("x", w), form(net, w, n))
    assert stored_bytes(net) == 4 * n * n


@pytest.mark.parametrize("n", [4, 64])
def test_the_parts_of_a_weight_add_up(n):
    net = Net(x=(1, n))
    a, b = net.Split(net.weights(2 * n, n), outputs=2)
    net.MatMul(net.MatMul("x", a), b)
    assert stored_bytes(net) == 4 * 2 * n * n


def test_a_batch_norm_is_not_folded_into_a_copy_of_a_shared_weight():
    net = Net(x=(1, 64))
    w = net.weights(64, 64)
    net.MatMul(net.batch_norm(net.MatMul("x", w), 64), net.Transpose(w))
    assert stored_bytes(net) == 4 * (64 * 64 + 2 * 64)


def test_packed_weights():
    net, x = Net(x=(1, 32)), "x"
    packed, scales = net.constant(np.zeros((32, 1, 16), "uint8")), net.weights(32)
    for _ in range(2):
        x = net.MatMulNBits(x, packed, scales, K=32, N=32, block_size=32, domain="com.microsoft")
    assert stored_bytes(net) == 32 * 32 // 2


@pytest.mark.parametrize("n", [4, 64])
def test_what_a_function_stores_and_computes(n):
    f = Net(prefix="f")
    w, bias = (
        f.Constant(value=numpy_helper.from_array(np.ones(s, "float32"))) for s in ((n, n), n)
    )
    f.Add(f.MatMul("in", f.Mul(w, w)), bias, name="out")
    net = Net(x=(1, n))
    opsets = [helper.make_opsetid("", 17)]
    net.functions.append(helper.make_function("local", "Layer", ["in"], ["out"], f.nodes, opsets))
    net.Layer(net.Layer("x", domain="local"), domain="local")
    assert stored_bytes(net) == 4 * (n * n + n)


@pytest.mark.parametrize(("second_offset", "copies"), [(0, 1), (64, 2)])
def test_external_data_at_one_offset(second_offset, copies):
    net, x = Net(x=(1, 4)), "x"
    for offset in (0, second_offset):
        x = net.MatMul(x, net.weights(4, 4))
        weights = net.initializers[-1]
        weights.data_location = TensorProto.EXTERNAL
        for key, entry in {"location": "weights.bin", "offset": offset, "length": 64}.items():
            weights.external_data.add(key=key, value=str(entry))
    assert stored_bytes(net) == 64 * copies
