"""One item of a batch as a graph of its own, so that a batch can run item by item."""

from dataclasses import replace

from trinity_sim.graph import OPERATORS, Family, Graph, Op, Tensor


def one_item(graph: Graph) -> Graph | None:
    """None unless the batch stays outermost throughout, and no operator mixes its items."""
    tensors, batch = dict(graph.tensors), graph.batch
    batched = {name for name in graph.inputs if tensors[name].shape[:1] == (batch,)}
    ops = []
    for op in graph.ops:
        if batched.isdisjoint(op.inputs):
            return None  # Its result would be made again for each item.
        if not _keeps_items_apart(op, graph, batched):
            return None
        batched.update(op.outputs)
        attrs = (
            {**op.attrs, "batch": op.attrs["batch"] // batch} if "batch" in op.attrs else op.attrs
        )
        ops.append(replace(op, macs=op.macs // batch, attrs=attrs))
    for name in batched:
        leading, *others = tensors[name].shape
        tensors[name] = replace(tensors[name], shape=(leading // batch, *others))
    return replace(graph, tensors=tensors, ops=tuple(ops), batch=1)


def _keeps_items_apart(op: Op, graph: Graph, batched: set[str]) -> bool:
    sources = [graph.tensors[name] for name in op.inputs if name in batched]
    results = [graph.tensors[name] for name in op.outputs]
    if not all(_leads_with(graph.batch, tensor) for tensor in (*sources, *results)):
        return False
    family, rank = OPERATORS[op.kind].family, len(sources[0].shape)
    if op.kind == "reshape":
        return True
    if op.kind == "dispatch":  # Items share the experts.
        return False
    if family is Family.ATTENTION:
        return batched.issuperset(op.inputs[:3]) and op.attrs["batch"] % graph.batch == 0
    if family is Family.RECURRENT:
        return bool(op.attrs["batch"] == sources[0].shape[0] == results[0].shape[0])
    is_product = family is Family.CONTRACTION and op.inputs[1] in batched
    if is_product and (op.window or len(graph.tensors[op.inputs[1]].shape) < 3):
        return False
    axes = (*op.attrs.get("axes", ()), op.attrs.get("axis", 1), *op.attrs.get("perm", (0,))[1:])
    same_leading = len({tensor.shape[0] for tensor in (*sources, *results)}) == 1
    return same_leading and all(axis % rank for axis in axes)


def _leads_with(batch: int, tensor: Tensor) -> bool:
    rank = len(tensor.shape)
    return rank > 1 and tensor.shape[0] % batch == 0 and tensor.depth_axis % rank > 0
