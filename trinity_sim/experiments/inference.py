"""One inference of one model: `run` and `footprint`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.metadata import ports_footprint
from trinity_sim.analysis.models import Model, ModelFile
from trinity_sim.analysis.options import ModelOptions, Options
from trinity_sim.analysis.runs import footprint_of, run_model
from trinity_sim.analysis.subjects import model_info
from trinity_sim.arguments import public
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Demands, Quantity
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.verdict import judge
from trinity_sim.graph import Graph, InnerShapesUnknown, Sizes
from trinity_sim.hardware import DEFAULT_HARDWARE, Hardware, HardwareSource, load_hardware
from trinity_sim.readers import model_bytes
from trinity_sim.readers.sources import ModelSource
from trinity_sim.results.footprint import Footprint
from trinity_sim.results.record import Verdict
from trinity_sim.results.run import RateLoad, Run
from trinity_sim.results.subjects import ModelInfo
from trinity_sim.uncertainty.explanation import uncertainty_of
from trinity_sim.uncertainty.forecast import distribution_of

_DEMAND_KEYS = ("rate", "max_latency", "max_memory", "confidence")


@dataclass(frozen=True)
class Inference(Experiment[Run]):
    kind = "model"
    file: ModelFile
    graph: Graph | None = None  # In place of the file's own, to try a change.

    @property
    def model(self) -> Model:
        model = self.file.model(self.options)
        return replace(model, content=self.graph) if self.graph else model

    @property
    def subject(self) -> ModelInfo:
        return model_info(self.model)

    @property
    def source_id(self) -> tuple[str, str]:
        return self.file.name, self.file.sha256

    def run(self, hardware: Hardware, *, ranges: bool, brief: bool) -> tuple[Run, Outcome]:
        model, options = self.model, self.options
        graph = model.content
        execution = execute(graph, hardware, options) if isinstance(graph, Graph) else None
        run = run_model(model, hardware, options, execution, brief=brief)
        if ranges:
            distribution = distribution_of(model, hardware, options, execution)
            range_s = distribution.range_of(run.totals.latency_s)
            run = replace(
                run,
                totals=replace(run.totals, latency_range_s=range_s),
                uncertainty=uncertainty_of(distribution, hardware),
            )
        totals = run.totals
        return run, replace(
            _memory_outcome(run, hardware),
            latency_s=totals.latency_s,
            fps=totals.fps,
            energy_j=totals.energy_j,
            power_w=totals.power_w,
            bound=totals.bound,
            latency_range_s=totals.latency_range_s,
            uncertainty=run.uncertainty,
        )

    def with_verdict(self, result: Run, verdict: Verdict) -> Run:
        totals, rate = result.totals, None
        if rate_hz := self.demands.rate_hz:
            traffic_bytes = totals.dram_read_bytes + totals.dram_write_bytes
            rate = RateLoad(rate_hz, rate_hz * totals.latency_s, rate_hz * traffic_bytes)
        return replace(
            result,
            **vars(verdict),
            totals=replace(totals, pass_probability=verdict.pass_probability),
            rate=rate,
            max_latency_s=self.demands.max_latency_s,
            max_memory_bytes=self.demands.max_memory_bytes,
        )


class RunOptions(ModelOptions, total=False):
    example_inputs: object
    rate: Quantity
    max_latency: Quantity
    max_memory: Quantity
    confidence: Quantity


def inference_of(model: ModelSource, options: RunOptions, check_ranges: bool) -> Inference:
    keywords: dict[str, Any] = dict(options)
    limits = {key: keywords.pop(key, None) for key in _DEMAND_KEYS}
    demands = Demands.of(**limits, check_ranges=check_ranges)
    file = ModelFile(*model_bytes(model, keywords.pop("example_inputs", None)))
    return Inference(file, options=Options.of(keywords), demands=demands)


@public
def simulate(
    model: ModelSource,
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    check_ranges: bool = True,
    as_designed: bool = False,
    **options: Unpack[RunOptions],
) -> Run:
    """The footprints and the timing of one inference.

    `model` is a file, a built-in name, a description as a dict, an onnx.ModelProto, an
    ExportedProgram, or a torch.nn.Module with its `example_inputs`. With a `rate` or a budget,
    `passed` says whether they are met with the `confidence`, by default 0.9.
    """
    design = load_hardware(hardware, overrides, as_designed)
    return inference_of(model, options, check_ranges).evaluate(design, ranges=check_ranges)


@public
def footprint(
    model: ModelSource | None = None,
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    example_inputs: object = None,
    max_memory: Quantity = None,
    input_dims: str | None = None,
    input_types: str | None = None,
    output_dims: str | None = None,
    output_types: str | None = None,
    layout: str | None = None,
    pipeline: str | None = None,
    **options: Unpack[ModelOptions],
) -> Footprint:
    """The buffer sizes of a model, of NNStreamer's strings, or of a gst-launch `pipeline`."""
    design, how = load_hardware(hardware, overrides), Options.of(options)
    demands = Demands.of(max_memory=max_memory)
    strings = (input_dims, input_types, output_dims, output_types)
    if pipeline is not None and any(each is not None for each in (model, *strings, layout)):
        raise TrinitySimError(
            "--pipeline cannot go with a model or with other NNStreamer strings. Write the sizes "
            "and layouts in its filters, and put quotes around the whole line."
        )
    if model is None:
        if not any(strings) and pipeline is None:
            raise TrinitySimError(
                "there is nothing to size. Give a model, --pipeline, or --input-dims."
            )
        if how.sizes != Sizes() or how.precision or how.weights or how.layer_precisions:
            raise TrinitySimError(
                "sizes, weights and precision apply to a model. Write them in the NNStreamer "
                "strings."
            )
        from trinity_sim.readers.nnstreamer import read_nnstreamer, read_pipeline

        ports = read_nnstreamer(*strings, layout) if pipeline is None else read_pipeline(pipeline)
        result = footprint_of(Model(ports), design, how)
    elif any(text is not None for text in (*strings, layout)):
        raise TrinitySimError("both a model and NNStreamer strings were given. Give one of them.")
    else:
        file = ModelFile(*model_bytes(model, example_inputs))
        try:
            result = footprint_of(file.model(how), design, how)
        except InnerShapesUnknown as refusal:
            result = ports_footprint(refusal, file.sha256, design, how)
    verdict = judge([_memory_outcome(result, design)], demands)
    return replace(result, **vars(verdict), max_memory_bytes=demands.max_memory_bytes)


def _memory_outcome(result: Footprint, hardware: Hardware) -> Outcome:
    totals = result.totals
    return Outcome(
        dram_footprint_bytes=totals.dram_footprint_bytes,
        pool_bytes=hardware.dram.pool,
        lower_bound=totals.lower_bound,
        sizes={
            "macs": totals.macs,
            "input_padded_bytes": sum(tensor.padded_bytes for tensor in result.inputs),
            "output_padded_bytes": sum(tensor.padded_bytes for tensor in result.outputs),
            "weight_bytes": totals.weight_bytes,
            "weight_padded_bytes": totals.weight_padded_bytes,
            "activation_peak_bytes": totals.activation_peak_bytes,
        },
        diagnostics=result.diagnostics,
    )
