"""A PyTorch module or exported program, as the bytes of an ONNX model without its large weights."""

import contextlib
import io
import itertools
import logging
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from trinity_sim.errors import ModelError
from trinity_sim.graph.limits import MAX_FOLDED_ELEMENTS

_OPSET = 23  # The first with Attention.


def export(model: Any, example_inputs: object) -> tuple[str, bytes]:
    """A file's name and content. `example_inputs` are a tensor, a tuple, or a dict of keywords."""
    try:
        torch, ir, _ = map(import_module, ("torch", "onnx_ir", "onnxscript"))
    except ImportError as error:
        raise ModelError(
            f'a PyTorch model needs the package {error.name}. Install "trinity-sim[torch]".'
        ) from None
    is_module = isinstance(model, torch.nn.Module)
    name = type(model).__name__
    if not is_module and not isinstance(model, torch.export.ExportedProgram):
        raise ModelError(f"a {name} is not a model. Give an instance of torch.nn.Module.")
    if is_module and example_inputs is None:
        raise ModelError(
            f"{name}: a module has no shapes of its own. Give simulate() its example_inputs, as "
            "in (torch.zeros(1, 3, 224, 224),), or give torch.export.export(module, inputs)."
        )
    if not is_module and example_inputs is not None:
        raise ModelError(
            f"{name}: it has its inputs already. Leave out example_inputs; shapes resizes them."
        )
    has_values = not any(t.is_meta for t in itertools.chain(model.parameters(), model.buffers()))
    try:
        with _quiet(), _evaluating(model) if is_module else contextlib.nullcontext():
            exported = torch.onnx.export(
                model,
                **_arguments(model, example_inputs),
                dynamo=True,
                opset_version=_OPSET,
                optimize=has_values,
                verbose=False,
            ).model
    except Exception as error:  # The model's own code runs here, and may raise anything.
        raise ModelError(
            f"{name}: PyTorch cannot export it ({_cause(error)}). Check that it runs on these "
            "inputs, and that torch.onnx.export takes it."
        ) from error
    for key, weight in exported.graph.initializers.items():
        tensor = weight.const_value
        if tensor.size > MAX_FOLDED_ELEMENTS or getattr(tensor.raw, "is_meta", False):
            weight.const_value = ir.ExternalTensor(
                "weights", None, None, tensor.dtype, shape=tensor.shape, name=key
            )
    return f"{name}.onnx", ir.to_proto(exported).SerializeToString()


def _arguments(model: Any, example_inputs: Any) -> dict[str, Any]:
    if example_inputs is None:
        return {}
    # The models of transformers would return their cache as an object, which cannot be exported.
    returns_cache = getattr(getattr(model, "config", None), "use_cache", False)
    is_of_transformers = any(k.__module__.startswith("transformers.") for k in type(model).__mro__)
    keywords = {"use_cache": False} if returns_cache and is_of_transformers else {}
    if isinstance(example_inputs, Mapping):
        return {"kwargs": keywords | dict(example_inputs)}
    is_many = isinstance(example_inputs, tuple | list)
    return {"args": tuple(example_inputs) if is_many else (example_inputs,), "kwargs": keywords}


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """In inference mode. Afterwards each part has its own mode and attributes again."""
    saved = [(vars(part), dict(vars(part))) for part in module.modules()]
    try:
        module.eval()
        yield
    finally:
        for attributes, before in saved:
            attributes.clear()
            attributes.update(before)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns and logs about itself, and prints the graph so far when it fails."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
