"""A prompt and the tokens after it: `generate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Unpack

from trinity_sim.analysis.models import ModelFile
from trinity_sim.analysis.options import GenerationOptions, Options
from trinity_sim.analysis.subjects import model_info
from trinity_sim.arguments import public
from trinity_sim.experiments.demands import Demands, Quantity
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.generation.samples import Sample, samples_of
from trinity_sim.experiments.generation.timing import generation_of
from trinity_sim.experiments.generation.workload import GenerationSpec, LanguageModel
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.hardware import DEFAULT_HARDWARE, Hardware, HardwareSource, load_hardware
from trinity_sim.readers import model_bytes
from trinity_sim.readers.sources import FileSource, ModelProto
from trinity_sim.results.generation import Generation
from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.subjects import ModelInfo
from trinity_sim.uncertainty.distribution import blend
from trinity_sim.uncertainty.explanation import uncertainty_of
from trinity_sim.uncertainty.forecast import distribution_of


@dataclass(frozen=True)
class TextGeneration(Experiment[Generation]):
    kind = "language model"
    file: ModelFile

    @property
    def subject(self) -> ModelInfo:
        model, spec = self.workload()
        model.check(spec)
        return model_info(model.prefill(spec))

    @property
    def source_id(self) -> tuple[str, str]:
        return self.file.name, self.file.sha256

    def run(self, hardware: Hardware, *, ranges: bool, brief: bool) -> tuple[Generation, Outcome]:
        model, spec = self.workload()
        model.check(spec)
        samples = list(samples_of(model, spec, hardware, self.options))
        result = generation_of(model, spec, hardware, self.options, samples)
        of_prefill = of_decoding = None
        if ranges:
            result, of_prefill, of_decoding = self._with_ranges(result, samples, hardware)
        return result, Outcome(
            latency_s=result.first_token_s,
            tokens_per_s=result.tokens_per_s,
            energy_j=result.energy_j,
            power_w=result.energy_j / result.total_s,
            dram_footprint_bytes=result.dram_footprint_bytes,
            pool_bytes=hardware.dram.pool,
            bound=result.decode.bound,
            lower_bound=result.lower_bound,
            sizes={"cache_bytes": result.cache_bytes},
            diagnostics=result.diagnostics,
            latency_range_s=result.first_token_range_s,
            tokens_per_s_range=result.tokens_per_s_range,
            uncertainty=of_decoding,
            first_token_uncertainty=of_prefill,
        )

    def workload(self) -> tuple[LanguageModel, GenerationSpec]:
        options, batch = self.options, self.options.sizes.batch
        spec = GenerationSpec(batch=1 if batch is None else batch, **options.tokens)
        return _language_model(self.file, (*options.sizes.dims.items(),), options.skip_passes), spec

    def _with_ranges(
        self, result: Generation, samples: Sequence[Sample], hardware: Hardware
    ) -> tuple[Generation, Uncertainty, Uncertainty]:
        """Also the uncertainty of the first token, and of the middle step for all later ones."""
        prefill, later = (
            distribution_of(sample.model, hardware, self.options, sample.execution)
            for sample in (samples[0], samples[(len(samples) + 1) // 2])
        )
        first_s = prefill.range_of(result.first_token_s)
        token_s = later.range_of(1 / result.tokens_per_s)
        weights = [result.first_token_s, result.total_s - result.first_token_s]
        whole, of_decoding = blend([prefill, later], weights), uncertainty_of(later, hardware)
        ranged = replace(
            result,
            prefill=replace(result.prefill, latency_range_s=first_s),
            decode=replace(result.decode, latency_range_s=later.range_of(result.decode.latency_s)),
            first_token_range_s=first_s,
            tokens_per_s_range=Range(1 / token_s.high, 1 / token_s.low),
            total_range_s=whole.range_of(result.total_s),
            uncertainty=of_decoding if self.demands.speed else uncertainty_of(whole, hardware),
        )
        return ranged, uncertainty_of(prefill, hardware), of_decoding


@lru_cache(maxsize=4)  # It keeps the steps that it has read, for the next design of a study.
def _language_model(
    file: ModelFile, dims: tuple[tuple[str, int], ...], skip_passes: tuple[str, ...]
) -> LanguageModel:
    return LanguageModel(file.name, file.data, dict(dims), skip_passes)


@public
def generate(
    model: FileSource | Mapping[str, object] | ModelProto,
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    target_tokens: Quantity = None,
    max_memory: Quantity = None,
    confidence: Quantity = None,
    check_ranges: bool = True,
    as_designed: bool = False,
    **options: Unpack[GenerationOptions],
) -> Generation:
    """The time to the first token, the tokens a second after it, and the memory that they take.

    `model` is a Hugging Face configuration (a file, its folder, "hf:OWNER/NAME" or a dict), a
    built-in language model, or an ONNX decoder with a cache or a state. By default the prompt
    has 128 tokens, and 64 are generated.
    """
    design = load_hardware(hardware, overrides, as_designed)
    demands = Demands.of(
        target_tokens=target_tokens,
        max_memory=max_memory,
        confidence=confidence,
        check_ranges=check_ranges,
    )
    file = ModelFile(*model_bytes(model))
    generation = TextGeneration(file, options=Options.of(options), demands=demands)
    return generation.evaluate(design, ranges=check_ranges)
