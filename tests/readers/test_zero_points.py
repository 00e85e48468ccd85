"""The zero points of inputs and outputs, which `pack` pads with."""

import numpy as np

from tests.readers.description.networks import conv, network, tensor
from tests.readers.onnx.models import Net
from tests.readers.tflite.writer import Writer
from trinity_sim.passes import optimize


def zero_points(graph):
    graph = optimize(graph)
    return [graph.tensors[name].zero_point for name in (*graph.inputs, *graph.outputs)]


def scaled(zero_point):
    return 0.1, np.array(zero_point, "uint8")


def test_onnx_floats_take_those_of_their_conversions():
    net = Net(x=(4, 1))
    x = net.QuantizeLinear(net.Transpose("x"), *scaled(3))
    y = net.QLinearMatMul(x, *scaled(3), np.ones((4, 2), "uint8"), *scaled(5), *scaled(7))
    net.DequantizeLinear(y, *scaled(7))
    assert zero_points(net.read()) == [3, 7]


def test_onnx_integers_take_those_of_the_nearest_layer():
    net = Net(dtype="uint8", x=(4, 1))
    weights = np.ones((4, 2), "uint8")
    net.Flatten(net.QLinearMatMul(net.Transpose("x"), *scaled(3), weights, *scaled(5), *scaled(7)))
    assert zero_points(net.read()) == [3, 7]


def test_tflite():
    w = Writer()

    def quantized(zero_point):
        how = w.new("QuantizationParameters", scale=[0.1], zeroPoint=[zero_point])
        return [w.tensor(dtype="int8", quantization=how)]

    w.op("TANH", [w.op("QUANTIZE", [w.input(1, 4)], outputs=quantized(-3))], outputs=quantized(9))
    assert zero_points(w.read()) == [-3, 9]


def test_a_description():
    inputs = [tensor("x", (1, 8, 8, 4), zero_point=128)]
    assert zero_points(network((), conv(), inputs=inputs)) == [128, None]
