"""The typed graph, its operators and their shape rules, and the means to build one.

A reader resolves the user's `Sizes` with `resolve_inputs`, and hands `build_at_sizes` a function
that fills a `GraphBuilder`. That refits reshapes, resizes, global pools and slices by itself.
"""

from trinity_sim.graph.at_sizes import build_at_sizes
from trinity_sim.graph.builder import GraphBuilder
from trinity_sim.graph.depth_axes import with_depth_axes
from trinity_sim.graph.evaluation import can_evaluate, evaluate, numpy_dtype
from trinity_sim.graph.families import Family, Opcode
from trinity_sim.graph.inference import infer_shapes
from trinity_sim.graph.model import Encoding, Graph, Loop, Metadata, Op, Port, Shape, Tensor, Tile
from trinity_sim.graph.operators import OPERATORS, Operator
from trinity_sim.graph.order import running_order
from trinity_sim.graph.ports import InnerShapesUnknown, check_declared_shape, refusal_with_ports
from trinity_sim.graph.rules.common import ShapeError, normalize_axis, show_shape
from trinity_sim.graph.rules.movement import slice_attrs
from trinity_sim.graph.sharing import folded_storage, storage_key
from trinity_sim.graph.sizes import InputShapes, Sizes, resolve_inputs
from trinity_sim.graph.verifier import verify
from trinity_sim.graph.window import Window

__all__ = [
    "OPERATORS",
    "Encoding",
    "Family",
    "Graph",
    "GraphBuilder",
    "InnerShapesUnknown",
    "InputShapes",
    "Loop",
    "Metadata",
    "Op",
    "Opcode",
    "Operator",
    "Port",
    "Shape",
    "ShapeError",
    "Sizes",
    "Tensor",
    "Tile",
    "Window",
    "build_at_sizes",
    "can_evaluate",
    "check_declared_shape",
    "evaluate",
    "folded_storage",
    "infer_shapes",
    "normalize_axis",
    "numpy_dtype",
    "refusal_with_ports",
    "resolve_inputs",
    "running_order",
    "show_shape",
    "slice_attrs",
    "storage_key",
    "verify",
    "with_depth_axes",
]
