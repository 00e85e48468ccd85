"""--depth-axis, in each reader."""

import pytest

from tests.readers.description.networks import conv, network, tensor
from tests.readers.onnx.models import Net, kinds
from tests.readers.tflite.writer import Writer
from trinity_sim.errors import ModelError
from trinity_sim.graph import Sizes, verify
from trinity_sim.passes import optimize
from trinity_sim.readers.description import read_description


def depths(graph):
    verify(graph)
    return [graph.tensors[name].nhwc[3] for name in (*graph.inputs, *graph.outputs)]


def test_a_layer_that_needs_another_axis_gets_a_copy():
    sizes = Sizes(depth_axes={"x": 1, "y": -2})
    graph = optimize(network((1, 9, 7, 4), conv(name="y", kernel=1), sizes=sizes))
    assert (depths(graph), kinds(graph)) == ([9, 7], ["relayout", "conv", "relayout"])


def test_the_transpose_after_a_channels_first_input_becomes_free():
    w = Writer()
    w.conv(w.op("TRANSPOSE", [w.input(1, 3, 8, 9), [0, 2, 3, 1]]), (5, 1, 1, 3))
    assert kinds(optimize(w.read())) == ["transpose", "conv"]
    graph = optimize(w.read(depth_axes={"x": 1}))
    assert (depths(graph), kinds(graph)) == ([3, 5], ["relabel", "conv"])


def test_it_replaces_a_guess_and_its_warning():
    net = Net(x=(1, 3, 8, 9))
    net.Relu("x")
    assert depths(net.read()) == [3, 3]
    graph = optimize(net.read(depth_axes={"x": 3}))
    assert (depths(graph), kinds(graph), graph.warnings) == ([9, 9], ["relu"], ())


def test_metadata_takes_it_too():
    document = {"format_version": 1, "inputs": [tensor("x", (1, 5, 7))]}
    metadata = read_description(document, "net.toml", Sizes(depth_axes={"x": 1}))
    assert metadata.inputs[0].tensor.nhwc == (1, 1, 7, 5)


@pytest.mark.parametrize(
    ("axes", "message"), [({"z": 1}, "names no input or output"), ({"x": 4}, "from 0 to 3")]
)
def test_refused(axes, message):
    with pytest.raises(ModelError, match=message):
        network((1, 9, 7, 4), conv(), sizes=Sizes(depth_axes=axes))
