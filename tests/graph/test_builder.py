from dataclasses import replace

import numpy as np
import pytest

from trinity_sim.dtypes import DType
from trinity_sim.errors import ModelError
from trinity_sim.graph import GraphBuilder, Window, limits, running_order, verify

SAME_3X3 = Window((3, 3), (1, 1), (1, 1), "same")


@pytest.fixture
def b():
    builder = GraphBuilder("net.toml", "description")
    builder.add_input("x", (1, 8, 8, 4), DType.INT8)
    return builder


def test_taken_names_get_a_number_that_is_not_taken_either(b):
    names = [b.add_op("relu", ["x"], name)[0] for name in ("x#2", "x", "x")]
    assert names == ["x#2", "x#3", "x#4"]


def test_constants_are_not_decoded_and_unread_ones_are_dropped(b):
    def decode():
        raise AssertionError("nothing needs the values")

    b.add_constant("w", (8, 3, 3, 4), DType.INT8, decode)
    b.add_constant("spare", (5,), DType.INT8, decode)
    graph = b.build(b.add_op("conv", ["x", "w"], "y", window=SAME_3X3, fold=True))
    assert set(graph.tensors) == {"x", "w", "y"}


def test_a_result_takes_the_type_and_layout_of_the_data_and_not_of_a_constant(b):
    b.add_input("planes", (1, 4, 8, 8), DType.INT16, depth_axis=1)
    b.add_constant("scale", (1, 4, 1, 1), DType.FLOAT32)
    (y,) = b.add_op("mul", ["scale", "planes"], "y")
    (flags,) = b.add_op("less", [y, y], "flags")
    assert (b[y].dtype, b[y].depth_axis, b[flags].dtype) == (DType.INT16, 1, DType.BOOL)


def test_a_relabel_moves_the_depth_axis(b):
    (y,) = b.add_op("relabel", ["x"], "y", attrs={"perm": (0, 3, 1, 2)})
    assert (b[y].depth_axis, b[y].nhwc) == (1, b["x"].nhwc)


def test_axes_are_made_non_negative(b):
    graph = b.build(b.add_op("mean", ["x"], "y", attrs={"axes": (-2, 1)}))
    assert graph.ops[0].attrs["axes"] == (1, 2)


def test_only_small_results_fold(b):
    b.add_array("one", np.ones(1, np.int32))
    (small,) = b.add_op("tile", ["one"], "small", attrs={"repeats": (3,)}, fold=True)
    (huge,) = b.add_op("tile", ["one"], "huge", attrs={"repeats": (10**9,)}, fold=True)
    assert b.value(small).tolist() == [1, 1, 1]
    assert [op.name for op in b.build([small, huge]).ops] == ["huge"]


def test_folding_stops_at_its_total(b, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FOLDED_TOTAL", 25)
    b.add_array("ten", np.ones(10, np.int32))
    results = [b.add_op("neg", ["ten"], "y", fold=True)[0] for _ in range(3)]
    assert [b[name].is_constant for name in results] == [True, True, False]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((1, -4), "negative"),
        ((1,) * 13, "rank 13; the limit is 12"),
        ((2**31,), "a size above the limit"),
        ((2**20,) * 3, "more elements than the limit"),
    ],
)
def test_impossible_sizes(b, shape, cause):
    with pytest.raises(ModelError, match=f'net.toml: tensor "bad" .*{cause}'):
        b.add_input("bad", shape, DType.INT8)


def test_the_operator_count_is_limited(b, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPERATORS", 1)
    b.add_op("relu", ["x"], "a")
    with pytest.raises(ModelError, match="more operators than the limit of 1"):
        b.add_op("relu", ["x"], "b")


@pytest.mark.parametrize(
    ("kind", "inputs", "options", "cause"),
    [
        ("conv", ["x", "w"], {"window": SAME_3X3}, "its input has 4 channels, its weights 5"),
        ("conv", ["x"], {}, "needs 2 inputs"),
        ("max_pool", ["x"], {"window": replace(SAME_3X3, stride=(0, 1))}, "zero or negative"),
        ("max_pool", ["x"], {"window": Window((9, 1), (1, 1), (1, 1), ((0, 0),) * 2)}, "larger"),
        ("add", ["x", "w"], {}, "1x8x8x4 and 8x3x3x5 do not broadcast"),
        ("relu", ["nothing"], {}, 'reads "nothing"'),
        ("rellu", ["x"], {}, 'Did you mean "relu"'),
        ("reshape", ["x"], {"attrs": {"shape": (7, -1)}}, "cannot reshape 1x8x8x4 to 7x-1"),
        ("transpose", ["x"], {"attrs": {"perm": (0, 1, 1, 2)}}, "no permutation"),
        ("softmax", ["x"], {"attrs": {"axes": (4,)}}, "axis 4 does not exist"),
        ("concat", ["x"], {}, "lacks the attribute 'axis'"),
        ("tile", ["x"], {"attrs": {"repeats": (2,)}}, "attributes do not fit"),
    ],
)
def test_a_fault_names_the_file_the_operator_and_the_cause(b, kind, inputs, options, cause):
    b.add_constant("w", (8, 3, 3, 5), DType.INT8)
    with pytest.raises(ModelError, match=f'net.toml: operator "y" .*{cause}'):
        b.add_op(kind, inputs, "y", **options)


def test_the_verifier_finds_what_a_faulty_rewrite_would_leave(b):
    graph = b.build(b.add_op("tanh", b.add_op("relu", ["x"], "a"), "b"))
    first, second = graph.ops
    faults = {
        "nothing before it produces": {"ops": (second, first)},
        "both write": {"ops": (first, first, second)},
        "cycle": {"ops": (replace(first, inputs=("b",)), second)},
        '"c" is unknown': {"ops": (first, replace(second, inputs=("c",)))},
        "no outputs": {"outputs": ()},
        "nothing produces": {"ops": (first,)},
        "is 2, not 1x8x8x4": {"tensors": {**graph.tensors, "a": replace(b["a"], shape=(2,))}},
    }
    for cause, changes in faults.items():
        with pytest.raises(ModelError, match=cause):
            verify(replace(graph, **changes))


def test_a_cycle_is_reported_at_an_operator_on_it():
    nodes = [("after", ["q"], ["r"]), ("loop", ["q"], ["q"])]
    with pytest.raises(ModelError, match='"loop" depends on its own result'):
        running_order("net", nodes)
