"""Gives inputs and outputs the depth axes that the user names, in place of a reader's guess."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from trinity_sim.errors import ModelError, suggest
from trinity_sim.graph.inference import canonical_depth_axis
from trinity_sim.graph.model import Graph, Metadata, Op, Port, Tensor
from trinity_sim.graph.names import unused_name
from trinity_sim.graph.rules.common import show_shape


def with_depth_axes(graph: Graph, axes: Mapping[str, int], source: str) -> Graph:
    """The layers keep their layouts, so a "relayout" joins them. A pass may make it free."""
    ports = map(graph.tensors.__getitem__, (*graph.inputs, *graph.outputs))
    changed = _changed(ports, axes, source)
    if not changed:
        return graph
    tensors, inner, first, last = {**graph.tensors, **changed}, {}, [], []
    for name in (name for name in changed if not tensors[name].is_constant):
        inner[name] = copy = unused_name(f"{name}/relayout", tensors)
        tensors[copy] = replace(graph.tensors[name], name=copy, declared_name=None)
        if name in graph.inputs:
            first.append(Op(copy, "relayout", (name,), (copy,), "relayout"))
        else:
            last.append(Op(copy, "relayout", (copy,), (name,), "relayout"))

    def inside(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(inner.get(name, name) for name in names)

    ops = (replace(op, inputs=inside(op.inputs), outputs=inside(op.outputs)) for op in graph.ops)
    return replace(graph, tensors=tensors, ops=(*first, *ops, *last))


def ports_with_depth_axes(metadata: Metadata, axes: Mapping[str, int], source: str) -> Metadata:
    def turned(ports: Iterable[Port]) -> tuple[Port, ...]:
        return tuple(port._replace(tensor=_turned(port.tensor, axes, source)) for port in ports)

    _changed((port.tensor for port in (*metadata.inputs, *metadata.outputs)), axes, source)
    return replace(metadata, inputs=turned(metadata.inputs), outputs=turned(metadata.outputs))


def _changed(ports: Iterable[Tensor], axes: Mapping[str, int], source: str) -> dict[str, Tensor]:
    ports = list(ports)
    names = {port.declared_name or port.name for port in ports}
    for name in (name for name in axes if name not in names):
        raise ModelError(
            f'{source}: --depth-axis names no input or output: "{name}". {suggest(name, names)}'
        )
    return {old.name: new for old in ports if (new := _turned(old, axes, source)) != old}


def _turned(port: Tensor, axes: Mapping[str, int], source: str) -> Tensor:
    name, rank = port.declared_name or port.name, len(port.shape)
    if name not in axes:
        return port
    if not -rank <= axes[name] < rank:
        remedy = f"Give an axis from 0 to {rank - 1}." if rank else "Leave it out."
        raise ModelError(
            f'{source}: --depth-axis gives "{name}" axis {axes[name]}, but it is '
            f"{show_shape(port.shape)}. {remedy}"
        )
    return replace(port, depth_axis=canonical_depth_axis(axes[name], port.shape))
