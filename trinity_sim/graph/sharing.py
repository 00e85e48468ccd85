"""Which constants are one weight, so that it counts once however many forms it is read in."""

import hashlib
from collections.abc import Sequence

from trinity_sim.graph.model import Op, Tensor

_SAME_WEIGHT = ("identity", "relabel", "relayout", "reshape", "reverse", "transpose")
_SAME_WEIGHT_RETYPED = ("cast", "dequantize", "quantize")


def storage_key(*origin: object) -> str:
    """A `Tensor.storage` for a place in a file, or for a recipe and the tensors that go into it."""
    parts = [part.stored_as if isinstance(part, Tensor) else part for part in origin]
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


def folded_storage(op: Op, inputs: Sequence[Tensor], output: int) -> str:
    """The storage of a result that is computed from constants."""
    if op.kind in (*_SAME_WEIGHT, *_SAME_WEIGHT_RETYPED):
        return inputs[0].stored_as
    shapes = [tensor.shape for tensor in inputs]
    return storage_key(op.kind, op.attrs, op.window, op.activation, output, shapes, *inputs)
