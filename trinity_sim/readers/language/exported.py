"""An ONNX decoder with past keys and values. The names of its inputs say which axes are tokens."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from trinity_sim.errors import ModelError
from trinity_sim.graph import Graph, Shape, Sizes
from trinity_sim.graph.model import DeclaredShape
from trinity_sim.readers import read_model_bytes
from trinity_sim.readers.language.decoder import OF_ENCODER, PAST, PRESENT, Step
from trinity_sim.readers.language.last_token import for_last_token
from trinity_sim.readers.onnx import schema

_TOKENS = re.compile("(decoder_)?(input_ids|inputs?_embeds|tokens|ids)", re.I)
_POSITIONS = re.compile("position|token_type", re.I)
_MASK = re.compile("mask", re.I)
_ALONE = (
    "This is a decoder alone, so the first token and the memory leave out its encoder. "
    "Time that with run."
)


class ExportedDecoder:
    windows = ()

    def __init__(self, data: bytes, source: str, dims: Mapping[str, int]) -> None:
        self._data, self._source, self._dims = data, source, dims
        graph = schema.parse_model(data, source).graph
        stored = {tensor.name for tensor in graph.initializer}
        self._inputs = {
            schema.text(value.name): schema.declared_shape(value) or ()
            for value in graph.input
            if value.name not in stored
        }
        outputs = [schema.text(value.name) for value in graph.output]
        needs = {
            "an input named like input_ids": any(map(_TOKENS.fullmatch, self._inputs)),
            "inputs named like past_key_values.0.key": any(map(PAST.search, self._inputs)),
            "outputs named like present.0.key": any(map(PRESENT.search, outputs)),
        }
        if missing := [what for what, is_there in needs.items() if not is_there]:
            raise ModelError(
                f"{source}: to generate, it needs {' and '.join(missing)}. Export the decoder "
                "with its past keys and values, or time one inference with run."
            )

    def check_context(self, tokens: int) -> Iterator[str]:
        return iter(())

    def graph(self, step: Step) -> Graph:
        shapes = {name: self._shape(name, axes, step) for name, axes in self._inputs.items()}
        sizes = Sizes({name: shape for name, shape in shapes.items() if shape}, self._dims)
        graph = read_model_bytes(self._data, self._source, sizes)
        assert isinstance(graph, Graph)
        graph = for_last_token(graph, step.tokens)
        has_encoder = any(map(OF_ENCODER.search, self._inputs))
        return replace(graph, batch=step.batch, warnings=graph.warnings + (_ALONE,) * has_encoder)

    def _shape(self, name: str, axes: DeclaredShape, step: Step) -> Shape:
        """Empty for an input that the step does not size."""
        known = [self._dims.get(size) if isinstance(size, str) else size for size in axes]
        wanted = _axes_of_step(name, known, step)
        for axis, size in wanted.items():
            if known[axis] not in (None, size):
                raise ModelError(
                    f'{self._source}: axis {axis % len(axes)} of input "{name}" is fixed at '
                    f"{known[axis]}, where this step needs {size}. Export the decoder with dynamic "
                    "axes for the batch and the tokens, or time one step with run."
                )
            known[axis] = size
        if wanted and None in known:
            label = axes[known.index(None)]
            remedy = f"Give it with --dim {label}=N" if label else "Export it with a size or a name"
            raise ModelError(
                f'{self._source}: axis {known.index(None)} of input "{name}" has no size. {remedy}.'
            )
        return tuple(size or 0 for size in known) if wanted else ()


def _axes_of_step(name: str, known: list[int | None], step: Step) -> dict[int, int]:
    """The sizes that the step gives to an input's axes."""
    rank, context = len(known), step.past + step.tokens
    if PAST.search(name) and rank >= 3:
        batch_axis = 1 if rank == 5 else 0  # Keys and values may be stacked before the batch.
        free = [axis for axis in range(batch_axis + 1, rank) if known[axis] is None]
        growing = {} if OF_ENCODER.search(name) else {free[0] if len(free) == 1 else -2: step.past}
        return {batch_axis: step.batch} | growing
    if OF_ENCODER.search(name):
        return {0: step.batch} if rank else {}
    if _MASK.search(name) and rank >= 2:
        return {0: step.batch, -1: context} | ({-2: step.tokens} if rank > 2 else {})
    if (_TOKENS.fullmatch(name) or _POSITIONS.search(name)) and rank:
        return {0: step.batch, 1: step.tokens} if rank > 1 else {0: step.tokens}
    return {}
