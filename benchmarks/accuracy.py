"""Fits the measured chips' parameters again, and gives the errors of docs/validation.md.

    python benchmarks/accuracy.py [PART...] [--plot docs/validation.png]

A part is a preset, `new-board`, `mechanisms` or `speed`. All of them take about ten minutes.
"""

import argparse
import itertools
import random
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fleet import rows_of, write_rows
from harness import REFERENCE, alternate, ours, report, vela

import trinity_sim
from trinity_sim.analysis.execution import Execution
from trinity_sim.hardware import PARAMETERS, Hardware, load_hardware, target_of
from trinity_sim.study.calibration.findings import settled_keys
from trinity_sim.study.calibration.folds import families_of, folds_of
from trinity_sim.study.calibration.posterior import posterior_of
from trinity_sim.study.comparison import compared_case, execute_case, mean_absolute
from trinity_sim.study.measurements import Case, read_measurements

MEASUREMENTS = REFERENCE / "measurements"
FOLDS = 5


class Set(NamedTuple):
    title: str
    file: str
    bar: float
    as_fitted: bool = False  # It has too few cases to cross-validate.


SETS = {
    "rk3588": [
        Set("RK3588 networks", "rk3588_networks.csv", 0.08),
        Set("RK3588 layers", "rk3588.csv", 0.14),
    ],
    "stm32n6": [Set("STM32N6 networks", "stm32n6.csv", 0.15)],
    "edgetpu-usb": [Set("Edge TPU networks", "edgetpu_usb.csv", 0.20)],
    "ethos-u55-256": [Set("Ethos-U55 networks, as fitted", "ethos_u55.csv", 0.20, as_fitted=True)],
    "gemmini-16": [
        Set("Gemmini layers", "gemmini16.csv", 0.14),
        Set("Gemmini mappings", "gemmini_mappings.csv", 0.20),
    ],
}

# Each mechanism is turned off by these parameters. The preset's other fitted ones are fitted again.
MECHANISMS = [
    ("rk3588", {"dma.requests": "none"}),
    ("rk3588", {"dla.single_port": False}),
    ("rk3588", {"dla.output_stage": False}),
    ("rk3588", {"dla.pack_taps": False}),
    ("stm32n6", {"weights.bandwidth": "none"}),
    ("edgetpu-usb", {"weights.bandwidth": "none"}),
    ("edgetpu-usb", {"weights.resident": 0}),
    ("edgetpu-usb", {"cp.inference_overhead": 0}),
    ("gemmini-16", {"cp.axis_cycles": 0}),
    ("gemmini-16", {"dla.folds": "tile"}),
    ("gemmini-16", {"layout.tiled_weights": True}),
    ("gemmini-16", {"cache.warm": False}),
    ("gemmini-16", {"cache.line": 16}),
    ("gemmini-16", {"cache.size": 0}),
]

# How someone with an RK3568 might start. Its array is a guess, and its DDR runs at 1,560 MHz.
NEW_BOARD_STARTS = {
    "the rk3588 preset": ("rk3588", {}),
    "the preset with half the array": ("rk3588", {"dla.columns": 16}),
    "a datasheet": (
        MEASUREMENTS / "rk3588_datasheet.toml",
        {"dla.columns": 16, "dram.bandwidth": "12.5 GB/s"},
    ),
}
NEW_BOARD_SEEDS = range(5)


class Outcome(NamedTuple):
    case: Case
    measured_s: float
    fitted_error: float
    error: float  # Cross-validated, where the set allows it.
    roofline_error: float


def refit(preset: str, held: dict) -> tuple[dict, dict[Set, list[Outcome]]]:
    """Fits the preset's fitted parameters on all its sets, each of which weighs the same."""
    hardware, sets = load_hardware(preset, held), SETS[preset]
    files = [read_measurements(MEASUREMENTS / each.file) for each in sets]
    cases = [case for file in files for case in file.cases]
    weights = np.array([(not c.is_suspect) / f.trusted_count for f in files for c in f.cases])
    keys = [key for key in PARAMETERS if hardware.provenance(key).origin == "fitted"]
    assert len(keys) <= 5, keys
    found = posterior_of(
        cases,
        [execute_case(case, hardware) for case in cases],
        hardware,
        keys,
        weights=weights * np.count_nonzero(weights) / weights.sum(),
        folds=[] if sets[0].as_fitted else folds_of(families_of(cases), FOLDS),
        named=True,
    )
    values, runs = found.values, found.runs
    if not held:
        print(
            f"  {preset} settles", settled_keys(cases, runs, hardware.with_values(values), weights)
        )
    unseen = {row: ratio - 1 for row, ratio in found.held_out_ratios.items()}
    outcomes = map(outcome_of, cases, runs, map(unseen.get, range(len(cases))))
    return values, {
        each: list(itertools.islice(outcomes, len(file.cases)))
        for each, file in zip(sets, files, strict=True)
    }


def outcome_of(case: Case, run: Execution, unseen_error: float | None) -> Outcome:
    fitted = compared_case(case, run)
    roofline = roofline_cycles(case, fitted.macs, run.compilation.hardware) + case.setup_cycles
    return Outcome(
        case,
        fitted.measured_latency_s,
        fitted.error,
        fitted.error if unseen_error is None else unseen_error,
        roofline / fitted.measured_cycles - 1,
    )


def roofline_cycles(case: Case, macs: int, hardware: Hardware) -> float:
    """With the fitted bandwidths, and a byte for each input, output and weight that must move."""
    graph = case.graph
    ports = sum(graph.tensors[name].elements for name in (*graph.inputs, *graph.outputs))
    weights = sum(tensor.elements for tensor in graph.tensors.values() if tensor.is_constant)
    weights = max(0, weights - hardware.weights.resident)
    target = target_of(hardware)
    moving = ports / target.link.bytes_per_cycle + weights / target.weights_link.bytes_per_cycle
    return max(macs / hardware.peak_macs_per_cycle, moving)


def trusted(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if not outcome.case.is_suspect]


def misordered_share(outcomes: list[Outcome], error: str) -> float:
    """Of the pairs of one layer's mappings whose measured times differ by a fifth or more."""
    layers = defaultdict(list)
    for each in outcomes:
        layers[each.case.family].append((each.measured_s, 1 + getattr(each, error)))
    return statistics.fmean(
        quick_s * quick_ratio >= slow_s * slow_ratio * (1 - 1e-9)  # A tie is no right order.
        for runs in layers.values()
        for (quick_s, quick_ratio), (slow_s, slow_ratio) in itertools.combinations(sorted(runs), 2)
        if slow_s >= 1.2 * quick_s
    )


def print_row(title: str, *shares: float | None) -> None:
    cells = ("" if share is None else f"{share:.1%}" for share in shares)
    print(f"{title:<44}{''.join(f'{cell:>11}' for cell in cells)}", flush=True)


def accuracy(presets: list[str]) -> dict[Set, list[Outcome]]:
    fits, results = {}, {}
    headings = ("unseen", "at most", "+suspects", "fitted", "roofline")
    print(f"{'Mean absolute error':<44}{''.join(f'{heading:>11}' for heading in headings)}")
    for preset in presets:
        fits[preset], sets = refit(preset, {})
        results |= sets
        for each, outcomes in sets.items():
            kept = trusted(outcomes)
            print_row(
                f"{each.title} ({len(kept)})",
                mean_absolute(outcome.error for outcome in kept),
                each.bar,
                mean_absolute(outcome.error for outcome in outcomes) if kept != outcomes else None,
                mean_absolute(outcome.fitted_error for outcome in kept),
                mean_absolute(outcome.roofline_error for outcome in kept),
            )
            if each.file == "gemmini_mappings.csv":
                unseen, *others = (
                    misordered_share(kept, error)
                    for error in ("error", "fitted_error", "roofline_error")
                )
                print_row("  pairs in the wrong order", unseen, 0.04, None, *others)
    print("\nFitted parameters, and what the preset has")
    for preset, values in fits.items():
        for key, value in values.items():
            texts = map(PARAMETERS[key].text, (value, load_hardware(preset).value(key)))
            print(f"  {preset:<16}{key:<24}" + "".join(f"{text:<12}" for text in texts))
    print("\nWorst cases")
    for each, outcomes in results.items():
        worst = sorted(trusted(outcomes), key=lambda outcome: -abs(outcome.error))[:3]
        print(f"  {each.title}: " + ", ".join(f"{o.case.name} {o.error:+.0%}" for o in worst))
    return results


def mechanisms() -> None:
    print("\nCross-validated error of each set of the preset, with a mechanism off")
    for preset, held in MECHANISMS:
        _, sets = refit(preset, held)
        errors = (mean_absolute(o.error for o in trusted(outcomes)) for outcomes in sets.values())
        print_row(f"  {preset}: " + " ".join(f"{k}={v}" for k, v in held.items()), *errors)


def split_board(folder: Path, seed: int) -> tuple[Path, Path]:
    """The RK3568's networks as two files: eight of them, and the others."""
    rows = rows_of(MEASUREMENTS / "rk3568_networks.csv")
    random.Random(seed).shuffle(rows)
    return write_rows(folder / "eight.csv", rows[:8]), write_rows(folder / "others.csv", rows[8:])


def new_board(folder: Path) -> None:
    print("\nAn RK3568, calibrated on 8 networks with no --fit: error on the 12 others (bar 9%)")
    for title, (hardware, overrides) in NEW_BOARD_STARTS.items():
        errors, board = [], folder / "board.toml"
        for seed in NEW_BOARD_SEEDS:
            eight, others = split_board(folder, seed)
            fit = trinity_sim.calibrate(eight, None, hardware, overrides, folds=2)
            board.write_text(fit.toml, encoding="utf-8")
            errors.append(
                trinity_sim.compare(others, board, check_ranges=False).mean_absolute_error
            )
        each = " ".join(f"{error:.1%}" for error in errors)
        print(f"  from {title:<34}mean {statistics.fmean(errors):.1%} of {each}", flush=True)


def speed(folder: Path) -> None:
    eight, _ = split_board(folder, 0)
    calibrating, comparing, reference = alternate(
        ours("calibrate", eight, "--hardware", "rk3588", "--output", "board.toml"),
        ours("compare", MEASUREMENTS / "gemmini16.csv", "--hardware", "gemmini-16"),
        vela(),
        rounds=3,
    )
    print()
    for what, cost, bar in (
        ("calibrate on 8 networks", calibrating, "20"),
        ("compare on Gemmini's 43 layers", comparing, "5"),
    ):
        report(f"{what} / Vela on MobileNet v2", cost.wall_s / reference.wall_s, bar)


def plot(results: dict[Set, list[Outcome]], path: str) -> None:
    from matplotlib.figure import Figure
    from PIL import Image

    figure = Figure(figsize=(12, 6.2), layout="constrained")
    panels = figure.subplots(2, 4).flatten()
    for axes, (each, outcomes) in zip(panels, results.items(), strict=False):
        ms = np.array([outcome.measured_s * 1e3 for outcome in outcomes])
        ours_ms, roofline_ms = ms * (
            1 + np.array([(o.error, o.roofline_error) for o in outcomes]).T
        )
        suspect = np.array([outcome.case.is_suspect for outcome in outcomes])
        size = 5 if len(ms) < 100 else 2
        axes.axline((1, 1), (10, 10), color="black", linewidth=0.6)
        axes.loglog(ms, roofline_ms, "+", color="0.65", markersize=size, label="roofline")
        axes.loglog(ms[~suspect], ours_ms[~suspect], "o", markersize=size, label="trinity-sim")
        axes.loglog(ms[suspect], ours_ms[suspect], "x", color="C3", label="suspect measurement")
        limits = roofline_ms.min() / 1.5, ms.max() * 2
        axes.set(title=each.title, xlim=limits, ylim=limits)
        axes.tick_params(which="minor", labelbottom=False, labelleft=False)
    for axes in panels[len(results) :]:
        axes.axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.supxlabel("measured, ms")
    figure.supylabel("predicted, ms")
    figure.savefig(path, dpi=80)
    Image.open(path).convert("RGB").quantize(32).save(path, optimize=True)


def main() -> None:
    all_parts = [*SETS, "new-board", "speed", "mechanisms"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=all_parts)
    parser.add_argument("--plot", metavar="PNG", help="draw predicted against measured")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(all_parts):
        parser.error(f"no part {min(unknown)}. Choose from {', '.join(all_parts)}.")
    if not MEASUREMENTS.is_dir():
        sys.exit(f"This benchmark needs the measurement files in {MEASUREMENTS}.")
    if presets := [part for part in options.parts if part in SETS]:
        results = accuracy(presets)
        if options.plot:
            plot(results, options.plot)
    with tempfile.TemporaryDirectory() as folder:
        if "new-board" in options.parts:
            new_board(Path(folder))
        if "speed" in options.parts:
            speed(Path(folder))
    if "mechanisms" in options.parts:
        mechanisms()


if __name__ == "__main__":
    main()
