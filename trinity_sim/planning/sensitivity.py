"""`sensitivity`: how far the assumed figures can move latency and memory."""

from collections.abc import Iterable, Iterator, Mapping

from trinity_sim.analysis.options import ModelSource, Options, Shapes, load_model, sizes_of
from trinity_sim.analysis.runs import run_model
from trinity_sim.arguments import public
from trinity_sim.hardware import (
    DEFAULT_HARDWARE,
    FIGURES,
    Hardware,
    HardwareSource,
    load_hardware,
)
from trinity_sim.planning.extremes import Effect, Ranges, Settings, Trial, explore, figure_keys
from trinity_sim.results.run import Run
from trinity_sim.results.sensitivity import FigureEffect, Interval, Sensitivity, Spread
from trinity_sim.results.subjects import Parameter

Quantities = Mapping[str, float]

_RATING_KEYS = ("clock", "dla.rows", "dla.columns")


@public
def sensitivity(
    model: ModelSource,
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    hold: Iterable[str] = (),
    shapes: Shapes | None = None,
    dims: Mapping[str, int] | None = None,
    batch: int | None = None,
    signature: str | None = None,
    trips: int | None = None,
    depth_axes: Mapping[str, int] | None = None,
    precision: str | None = None,
    weights: str | None = None,
    schedule: str = "fused",
    optimize: str = "latency",
    skip_passes: Iterable[str] = (),
) -> Sensitivity:
    """Move each assumed or fitted figure over its range, except those in `hold` and `overrides`."""
    design, options = (
        load_hardware(hardware, overrides),
        Options(precision, schedule, weights=weights, optimize=optimize),
    )
    held = figure_keys(hold)
    sizes = sizes_of(shapes, dims, batch, signature, trips, depth_axes)
    loaded = load_model(model, sizes, skip_passes)
    nominal = run_model(loaded, design, options)
    runs = {design: _quantities(nominal)}

    def measured(variant: Hardware) -> Quantities:
        if variant not in runs:
            runs[variant] = _quantities(run_model(loaded, variant, options, brief=True))
        return runs[variant]

    latency = explore(design, lambda h: measured(h)["latency_s"], held)
    memory = explore(design, lambda h: measured(h)["dram_footprint_bytes"], held, second_pass=False)
    memory_effects = {effect.key: effect for effect in memory.effects}
    figures = [
        _figure(
            nominal.hardware.parameters[effect.key],
            effect,
            _interval(latency, effect),
            _interval(memory, memory_effects[effect.key]),
        )
        for effect in latency.effects
    ]
    return Sensitivity(
        model=nominal.model,
        hardware=nominal.hardware,
        latency_s=_spread("latency_s", latency, design, runs),
        dram_footprint_bytes=_spread("dram_footprint_bytes", memory, design, runs),
        figures=tuple(sorted(figures, key=lambda f: (-f.latency_effect, -f.memory_effect))),
        invariant={
            name: int(value)
            for name, value in runs[design].items()
            if name != "latency_s" and all(run[name] == value for run in runs.values())
        },
        lower_bound=nominal.totals.lower_bound,
        assumption=nominal.assumption,
        warnings=(*nominal.warnings, *_warnings(latency, design)),
    )


def _quantities(run: Run) -> Quantities:
    totals = run.totals
    return {
        "latency_s": totals.latency_s,
        "macs": totals.macs,
        "input_padded_bytes": sum(tensor.padded_bytes for tensor in run.inputs),
        "output_padded_bytes": sum(tensor.padded_bytes for tensor in run.outputs),
        "weight_bytes": totals.weight_bytes,
        "weight_padded_bytes": totals.weight_padded_bytes,
        "activation_peak_bytes": totals.activation_peak_bytes,
        "dram_footprint_bytes": totals.dram_footprint_bytes,
    }


def _interval(ranges: Ranges, effect: Effect) -> Interval:
    return Interval(ranges.nominal, effect.low.outcome, effect.high.outcome)


def _figure(figure: Parameter, effect: Effect, latency: Interval, memory: Interval) -> FigureEffect:
    def setting(trial: Trial) -> str:
        return _texts(trial.settings).get(effect.key, figure.text)

    return FigureEffect(
        key=effect.key,
        origin=figure.origin,
        value=figure.text,
        range=figure.range_text,
        latency_s=latency,
        dram_footprint_bytes=memory,
        fastest_setting=setting(effect.low),
        slowest_setting=setting(effect.high),
        latency_effect=(latency.high - latency.low) / latency.nominal,
        memory_effect=(memory.high - memory.low) / (memory.nominal or 1),
    )


def _spread(
    quantity: str, ranges: Ranges, design: Hardware, runs: Mapping[Hardware, Quantities]
) -> Spread:
    """The extremes are over every run, including those made for the other quantity."""
    low, high = (pick(runs, key=lambda variant: runs[variant][quantity]) for pick in (min, max))
    return Spread(
        nominal=ranges.nominal,
        low=runs[low][quantity],
        high=runs[high][quantity],
        single_low=min((e.low.outcome for e in ranges.effects), default=ranges.nominal),
        single_high=max((e.high.outcome for e in ranges.effects), default=ranges.nominal),
        low_settings=_differences(low, design),
        high_settings=_differences(high, design),
    )


def _differences(variant: Hardware, design: Hardware) -> dict[str, str]:
    return _texts({k: variant.value(k) for k in FIGURES if variant.value(k) != design.value(k)})


def _texts(settings: Settings) -> dict[str, str]:
    return {key: FIGURES[key].text(value) for key, value in settings.items()}


def _warnings(latency: Ranges, design: Hardware) -> Iterator[str]:
    for settings, reason in latency.refusals:
        setting = ", ".join(f"{key}={text}" for key, text in _texts(settings).items())
        yield f"The ranges leave out {setting}, which cannot run: {reason}"
    moved = [effect.key for effect in latency.effects if effect.low != effect.high]
    if rating := [key for key in _RATING_KEYS if key in moved]:
        slowest, fastest = (design.with_figures(t.settings) for t in (latency.high, latency.low))
        yield (
            f"Figures move independently, so the extremes are chips of {_tops(slowest):.3g} and "
            f"{_tops(fastest):.3g} TOPS. To keep the {_tops(design):.3g} TOPS, add "
            f"--hold {','.join(rating)}."
        )
    if fitted := [key for key in moved if design.provenance(key).origin == "fitted"]:
        yield (
            "Fitted figures move over all of the range that they were fitted in, which overstates "
            f"their doubt. To trust the fit, add --hold {','.join(fitted)}."
        )


def _tops(hardware: Hardware) -> float:
    return 2 * hardware.peak_macs_per_cycle * hardware.clock / 1e12
