"""Refuses a model that a runtime has already compiled, or laid out, for one processor."""

from trinity_sim.errors import ModelError
from trinity_sim.readers.onnx.node import Node
from trinity_sim.readers.onnx.schema import Message

_BY_TYPE = {
    ("com.microsoft", "EPContext"): "an execution provider of ONNX Runtime",
    ("com.microsoft", "Snpe"): "Qualcomm's SNPE",
    ("com.xilinx", "super_layer"): "AMD's Vitis AI",
}
_LAYOUTS = {"com.microsoft.nchwc": "NCHWc", "com.ms.internal.nhwc": "internal NHWC"}


def check_not_compiled(source: str, proto: Message) -> None:
    key = proto.domain, proto.op_type
    if key not in _BY_TYPE and proto.domain not in _LAYOUTS:
        return
    node = Node.parse(proto, "", {})
    if key in _BY_TYPE:
        raise ModelError(
            f"{source}: operator {node.place} shows that the model is already compiled for "
            f"{node.word('source') or _BY_TYPE[key]}, which hides its layers. "
            "Give the model as it was before compiling."
        )
    raise ModelError(
        f"{source}: operator {node.place} is one of ONNX Runtime's {_LAYOUTS[node.domain]} "
        "operators: the model is already compiled for one processor, with its channels padded or "
        "reordered. Give the original, or save it at the optimisation level ORT_ENABLE_EXTENDED."
    )
