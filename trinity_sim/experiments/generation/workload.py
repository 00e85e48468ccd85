"""What is to be generated, and which of its steps are simulated."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from trinity_sim.analysis.models import Model
from trinity_sim.analysis.options import PRECISIONS
from trinity_sim.diagnostics import Diagnostic
from trinity_sim.dtypes import DTYPES
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.files.kinds import MODEL, read_as
from trinity_sim.graph import Encoding, Graph
from trinity_sim.passes import optimize
from trinity_sim.readers.language import Decoder, Step, read_decoder

MAX_TOKENS = 2**20  # Of the prompt, and of the new tokens.
MAX_BATCH = 1_024
_FIRST_PART = 4  # A cache that grows so many times over is also sampled on its way.
_LEAST_GAP = 1.1  # A ratio of contexts. A bend that is nearer to an end hardly moves the mean.


@dataclass(frozen=True)
class GenerationSpec:
    prompt_tokens: int = 128
    new_tokens: int = 64
    batch: int = 1
    cache_precision: str | None = None  # By default, that of the activations.

    def __post_init__(self) -> None:
        limits = {"prompt_tokens": MAX_TOKENS, "new_tokens": MAX_TOKENS, "batch": MAX_BATCH}
        for key, most in limits.items():
            text = str(getattr(self, key)).strip()
            if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
                raise TrinitySimError(
                    f'{key} (--{key.replace("_", "-")}) is "{text[:60]}". Give a whole number '
                    f"from 1 to the limit of {most:,}."
                )
            object.__setattr__(self, key, int(text))
        if (name := self.cache_precision) is not None and name not in PRECISIONS:
            raise TrinitySimError(f'unknown cache precision "{name}". {suggest(name, PRECISIONS)}')

    @property
    def context_tokens(self) -> int:
        return self.prompt_tokens + self.new_tokens

    @property
    def cache_lengths(self) -> range:
        """The tokens in the cache before each step that follows the prompt."""
        return range(self.prompt_tokens, self.context_tokens - 1)


@dataclass(eq=False)
class LanguageModel:
    """A file whose steps are read once each. Only its bytes travel to other processes."""

    file_name: str
    data: bytes = field(repr=False)
    dims: Mapping[str, int] = field(default_factory=dict)
    skip_passes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.sha256 = hashlib.sha256(self.data).hexdigest()
        self._steps: dict[tuple[Step, str | None], Model] = {}
        self._rolled_steps: dict[tuple[Step, str | None], Graph | None] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.file_name, self.data, self.dims, self.skip_passes)

    @cached_property
    def decoder(self) -> Decoder:
        with read_as(MODEL, self.data, self.file_name):
            return read_decoder(self.data, self.file_name, self.dims)

    def check(self, spec: GenerationSpec) -> tuple[Diagnostic, ...]:
        """Refuses a generation that the model cannot give, or else returns any warnings."""
        return tuple(self.decoder.check_context(spec.context_tokens))

    def prefill(self, spec: GenerationSpec) -> Model:
        return self._model(Step(0, spec.prompt_tokens, spec.batch), spec.cache_precision)

    def prefill_passes(self, spec: GenerationSpec) -> int:
        """How often `prefill` runs, which is once unless the model fixes its tokens."""
        return math.ceil(spec.prompt_tokens / (self.decoder.pass_tokens or spec.prompt_tokens))

    def decode(self, spec: GenerationSpec, cache_length: int) -> Model:
        return self._model(Step(cache_length, 1, spec.batch), spec.cache_precision)

    def rolled_decode(self, spec: GenerationSpec, cache_length: int) -> Graph | None:
        return self._rolled(Step(cache_length, 1, spec.batch), spec.cache_precision)

    def sampled_cache_lengths(self, spec: GenerationSpec) -> list[int]:
        """The first step, the one that fills the cache, and where time may bend between them."""
        first, last = spec.prompt_tokens, spec.context_tokens - 1
        bends = {window - 1 for window in self.decoder.windows} | {last // _FIRST_PART}
        return sorted(
            {first, last, *(b for b in bends if first * _LEAST_GAP < b < last / _LEAST_GAP)}
        )

    def _model(self, step: Step, cache_precision: str | None) -> Model:
        if (key := (step, cache_precision)) not in self._steps:
            graph = self._ready(self.decoder.graph(step), cache_precision)
            self._steps[key] = Model(graph, self.sha256, partial(self._rolled, *key))
        return self._steps[key]

    def _rolled(self, step: Step, cache_precision: str | None) -> Graph | None:
        if (key := (step, cache_precision)) not in self._rolled_steps:
            graph = self.decoder.rolled(step)
            self._rolled_steps[key] = graph and self._ready(graph, cache_precision)
        return self._rolled_steps[key]

    def _ready(self, graph: Graph, cache_precision: str | None) -> Graph:
        graph = optimize(graph, self.skip_passes)
        return _with_cache(graph, self.decoder, cache_precision) if cache_precision else graph


def _with_cache(graph: Graph, decoder: Decoder, precision: str) -> Graph:
    names = set(filter(decoder.is_cache, (*graph.inputs, *graph.outputs)))
    names |= {op.outputs[0] for op in graph.ops if op.kind == "append"}
    encoding = Encoding(DTYPES[precision])
    typed = {name: replace(graph.tensors[name], encoding=encoding) for name in names}
    return replace(graph, tensors={**graph.tensors, **typed})
