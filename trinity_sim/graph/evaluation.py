"""Computes small operators with numpy, for shape arithmetic and constant folding."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trinity_sim.dtypes import DType
from trinity_sim.graph.model import Op, Tensor
from trinity_sim.graph.rules.common import ShapeError
from trinity_sim.graph.rules.movement import slice_ranges

Array = NDArray[Any]
_Function = Callable[[Op, Sequence[Array]], Any]

_STAND_INS = {
    DType.INT2: "int8",
    DType.UINT2: "uint8",
    DType.INT4: "int8",
    DType.UINT4: "uint8",
    DType.FLOAT4: "float32",
    DType.FLOAT6: "float32",
    DType.FLOAT8: "float32",
    DType.BFLOAT16: "float32",
    DType.STRING: "uint8",
}


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    """The numpy type that holds values of `dtype`."""
    return np.dtype(_STAND_INS.get(dtype, dtype.value))


def convert(values: Array, dtype: DType) -> Array:
    """As a runtime's cast: it drops an imaginary part, and lets a value overflow."""
    target = numpy_dtype(dtype)
    with np.errstate(all="ignore"):
        return (values if target.kind == "c" else values.real).astype(target)


def can_evaluate(op: Op) -> bool:
    is_known = op.kind != "trilu" or op.attrs.get("diagonal") is not None
    return op.kind in _FUNCTIONS and op.activation is None and is_known


def evaluate(op: Op, arrays: Sequence[Array], outputs: Sequence[Tensor]) -> list[Array]:
    """The values of `outputs`. Their shapes say beforehand how much memory this takes."""
    try:
        with np.errstate(all="ignore"):
            result = _FUNCTIONS[op.kind](op, arrays)
            results = result if op.kind == "split" else [result]
            return [
                convert(np.asarray(values), tensor.dtype).reshape(tensor.shape)
                for values, tensor in zip(results, outputs, strict=False)
            ]
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise ShapeError(f"its constants cannot be computed ({error})") from error


def _unary(function: Callable[[Array], Any]) -> _Function:
    return lambda op, arrays: function(arrays[0])


def _chain(function: Callable[[Any, Any], Any]) -> _Function:
    return lambda op, arrays: functools.reduce(function, arrays)


def _reduce(function: Callable[..., Any]) -> _Function:
    return lambda op, arrays: function(arrays[0], axis=tuple(op.attrs["axes"]))


def _mean(x: Array, axis: tuple[int, ...]) -> Any:
    """Unlike numpy's own, this prints no warning for an empty array."""
    return np.sum(x, axis) / np.prod([x.shape[index] for index in axis])


def _divide(a: Array, b: Array) -> Any:
    """Integers round towards zero, in both TFLite and ONNX."""
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _slice(op: Op, arrays: Sequence[Array]) -> Array:
    ranges = [taken or range(0) for taken in slice_ranges(op)]
    return arrays[0][tuple(slice(r.start, r.stop if r.stop >= 0 else None, r.step) for r in ranges)]


def _split(op: Op, arrays: Sequence[Array]) -> list[Array]:
    sizes = op.attrs.get("sizes")
    cuts = np.cumsum(sizes[:-1], dtype=int) if sizes else len(op.outputs)
    return np.split(arrays[0], cuts, op.attrs["axis"])


def _pad(op: Op, arrays: Sequence[Array]) -> Any:
    mode = op.attrs.get("mode", "constant")
    fill = {"constant_values": op.attrs.get("value", 0)} if mode == "constant" else {}
    return np.pad(arrays[0], op.attrs["pads"], mode, **fill)


def _triangle(op: Op, arrays: Sequence[Array]) -> Array:
    return (np.triu if op.attrs["upper"] else np.tril)(arrays[0], int(op.attrs["diagonal"]))


def _gather_nd(op: Op, arrays: Sequence[Array]) -> Any:
    data, indices = arrays
    batch = np.indices(indices.shape[:-1], sparse=True)[: op.attrs.get("batch_dims", 0)]
    return data[(*batch, *np.moveaxis(indices, -1, 0))]


_FUNCTIONS: dict[str, _Function] = {
    **dict.fromkeys(("identity", "reshape", "cast", "relayout"), _unary(np.asarray)),
    "add": _chain(np.add),
    "sub": _chain(np.subtract),
    "mul": _chain(np.multiply),
    "div": _chain(_divide),
    "floor_div": _chain(np.floor_divide),
    "mod": lambda op, arrays: (np.fmod if op.attrs.get("fmod") else np.mod)(arrays[0], arrays[1]),
    "pow": _chain(np.float_power),
    "maximum": _chain(np.maximum),
    "minimum": _chain(np.minimum),
    "equal": _chain(np.equal),
    "not_equal": _chain(np.not_equal),
    "less": _chain(np.less),
    "less_equal": _chain(np.less_equal),
    "greater": _chain(np.greater),
    "greater_equal": _chain(np.greater_equal),
    "and": _chain(np.logical_and),
    "or": _chain(np.logical_or),
    "xor": _chain(np.logical_xor),
    "not": _unary(np.logical_not),
    "neg": _unary(np.negative),
    "abs": _unary(np.abs),
    "sign": _unary(np.sign),
    "floor": _unary(np.floor),
    "ceil": _unary(np.ceil),
    "round": _unary(np.round),
    "square": _unary(np.square),
    "sqrt": _unary(np.sqrt),
    "rsqrt": _unary(lambda x: 1 / np.sqrt(x)),
    "reciprocal": _unary(lambda x: 1 / x),
    "exp": _unary(np.exp),
    "log": _unary(np.log),
    "sin": _unary(np.sin),
    "cos": _unary(np.cos),
    "relu": _unary(lambda x: np.maximum(x, 0)),
    "where": lambda op, arrays: np.where(arrays[0], arrays[1], arrays[2]),
    "sum": _reduce(np.sum),
    "mean": _reduce(_mean),
    "reduce_max": _reduce(np.max),
    "reduce_min": _reduce(np.min),
    "reduce_prod": _reduce(np.prod),
    "reduce_any": _reduce(np.any),
    "reduce_all": _reduce(np.all),
    "concat": lambda op, arrays: np.concatenate(arrays, op.attrs["axis"]),
    "split": _split,
    "slice": _slice,
    "pad": _pad,
    "trilu": _triangle,
    "gather_nd": _gather_nd,
    "transpose": lambda op, arrays: arrays[0].transpose(op.attrs["perm"]),
    "relabel": lambda op, arrays: arrays[0].transpose(op.attrs["perm"]),
    "reverse": lambda op, arrays: np.flip(arrays[0], op.attrs["axes"]),
    "expand": lambda op, arrays: arrays[0] * np.ones(op.attrs["shape"], arrays[0].dtype),
    "tile": lambda op, arrays: np.tile(arrays[0], op.attrs["repeats"]),
    "gather": lambda op, arrays: np.take(arrays[0], arrays[1], op.attrs.get("axis", 0)),
}
