"""What one request of a stream runs and holds: an inference, or a prompt and its later tokens."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

from trinity_sim.analysis.models import Model
from trinity_sim.analysis.options import Options
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.errors import ModelError
from trinity_sim.experiments.generation.memory import dram_footprint, shared_warnings
from trinity_sim.experiments.generation.workload import GenerationSpec, LanguageModel
from trinity_sim.experiments.scenario.profiles import Profile, profile_of
from trinity_sim.hardware import Hardware

_NEAREST = warning(
    "Each later token takes the time of the simulated step whose cache is nearest to its own."
)
_SPLIT = warning(
    "A compiler is assumed to be able to cut its long layers into pieces, between which it can "
    "stop at the cost of saving the buffer."
)


@dataclass(frozen=True, eq=False)
class Plan:
    steps: Sequence[Profile]  # It gives up its device after each.
    resident_bytes: int  # Once for the stream.
    port_bytes: int  # For a request, from its submission.
    working_bytes: int  # For a request, from its start.
    diagnostics: Sequence[Diagnostic]

    @cached_property
    def profiles(self) -> list[Profile]:
        return list(dict.fromkeys(self.steps))

    @cached_property
    def _step_starts(self) -> list[int]:
        return list(accumulate((step.cycles for step in self.steps), initial=0))

    @property
    def cycles(self) -> int:
        return self._step_starts[-1]

    def cycles_until(self, step: int, cycle: int) -> int:
        return self._step_starts[step] + cycle

    def with_profiles(self, change: Callable[[Profile], Profile]) -> "Plan":
        changed = {profile: change(profile) for profile in self.profiles}
        return replace(self, steps=[changed[step] for step in self.steps])

    def split(self, piece_cycles: int) -> "Plan":
        plan = self.with_profiles(lambda profile: profile.split(piece_cycles))
        return replace(plan, diagnostics=[*self.diagnostics, _SPLIT])

    @property
    def work_j(self) -> float:
        return sum(step.work_j for step in self.steps)


def inference_plan(model: Model, hardware: Hardware, options: Options) -> Plan:
    profile = profile_of(model, hardware, options)
    parts = profile.footprint.totals.dram_footprint
    return Plan(
        [profile],
        parts["program"] + parts["weights"],
        parts["inputs"] + parts["outputs"],
        parts["arena"],
        profile.footprint.diagnostics,
    )


def generation_plan(
    model: LanguageModel, spec: GenerationSpec, hardware: Hardware, options: Options
) -> Plan:
    if model.prefill_passes(spec) > 1:
        raise ModelError(
            f"{model.file_name}: it takes {model.decoder.pass_tokens:,} token(s) at a time, and a "
            "stream's prompt must be one pass. Lower prompt_tokens, or export it with a dynamic "
            "axis for the tokens."
        )
    pasts = model.sampled_cache_lengths(spec)
    prefill = profile_of(model.prefill(spec), hardware, options)
    later = [profile_of(model.decode(spec, past), hardware, options) for past in pasts]
    midpoints = [(low + high) / 2 for low, high in pairwise(pasts)]
    footprints = [profile.footprint for profile in (prefill, *later)]
    parts = dram_footprint(model.decoder, footprints)
    return Plan(
        [prefill, *(later[bisect(midpoints, past)] for past in spec.cache_lengths)],
        parts["program"] + parts["weights"],
        0,
        parts["cache"] + parts["working"],
        [*model.check(spec), *shared_warnings(footprints), _NEAREST],
    )
