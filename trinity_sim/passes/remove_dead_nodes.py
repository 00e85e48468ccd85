"""Removes operators that no output depends on."""

from trinity_sim.graph import Graph
from trinity_sim.passes.editor import Editor


def remove_dead_nodes(graph: Graph) -> Graph:
    needed, dead = set(graph.outputs), []
    for op in reversed(graph.ops):
        # The next trip reads what is carried. Outside ONNX, an unknown operator may keep state too.
        keeps_state = op.kind == "carry" or (op.kind == "unknown" and graph.format != "onnx")
        if keeps_state or not needed.isdisjoint(op.outputs):
            needed.update(op.inputs)
        else:
            dead.append(op)
    if not dead:
        return graph
    editor = Editor(graph)
    for op in reversed(dead):
        editor.discard(op)
    return editor.finish("no output depends on them")
