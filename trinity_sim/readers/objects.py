"""Models in memory. Each becomes the bytes of a file, so the caller's object is only read."""

import json
import reprlib
from collections.abc import Mapping
from typing import Any

from trinity_sim.errors import ModelError


def object_bytes(model: Any) -> tuple[str, bytes]:
    """A file's name and content, for a dict or an ONNX ModelProto."""
    if isinstance(model, Mapping):
        try:
            return "model.json", json.dumps(model, default=_plain).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise ModelError(
                f"the model's dict cannot be read ({error}). Use text, numbers, lists and dicts."
            ) from None
    try:
        return "model.onnx", model.SerializeToString()
    except Exception as error:  # Each of protobuf's back ends has its own.
        raise ModelError(
            f"the ONNX model cannot be copied ({error}), as happens above 2 GiB. Load it with "
            "load_external_data=False; the values of its weights are not needed."
        ) from None


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy's arrays and numbers.
        return value.tolist()
    raise TypeError(f"it holds {reprlib.repr(value)}")
