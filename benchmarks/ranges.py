"""Whether ranges hold what was measured, and what pricing the draws cheaply loses.

python benchmarks/ranges.py [families] [datasheet] [triv2] [typical] [boards] [cheap] [speed]
"""

import csv
import statistics
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from fleet import rows_of, write_rows
from harness import MOBILENET, PROJECT, REFERENCE, alternate, ours, report, vela

import trinity_sim
from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.models import load_model
from trinity_sim.analysis.options import Options, sizes_of
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.generation.workload import GenerationSpec, LanguageModel
from trinity_sim.hardware import load_hardware
from trinity_sim.readers import model_bytes
from trinity_sim.results.comparison import ComparedCase
from trinity_sim.uncertainty.distribution import Distribution
from trinity_sim.uncertainty.draws import QUALITY, designs_at, draw_at, draws_of, open_keys
from trinity_sim.uncertainty.forecast import distribution_of

MEASUREMENTS = REFERENCE / "measurements"
DATASHEET = MEASUREMENTS / "rk3588_datasheet.toml"
BUILT_IN = sorted(path.stem for path in (PROJECT / "models").glob("*.toml"))
BOARDS = 20
NETWORKS = {
    "rk3588": "rk3588_networks.csv",
    "stm32n6": "stm32n6.csv",
    "edgetpu-usb": "edgetpu_usb.csv",
}


def print_coverage(title: str, cases: Iterable[ComparedCase]) -> None:
    ranges = [(c.predicted_range_s, c.measured_latency_s) for c in cases if not c.suspect]
    held = sum(bounds.low <= measured_s <= bounds.high for bounds, measured_s in ranges)
    widths = [bounds.high / bounds.low for bounds, _ in ranges]
    print(
        f"  {title:<34}{held} of {len(ranges)} ({held / len(ranges):.0%}); high / low: "
        f"median {statistics.median(widths):.2f}, most {max(widths):.2f}",
        flush=True,
    )


def left_out(preset: str, folder: Path) -> Iterable[ComparedCase]:
    """Each family's cases, on a file that `calibrate` wrote from the other families."""
    rows = rows_of(MEASUREMENTS / NETWORKS[preset])
    rows = [row for row in rows if row.get("suspect") != "yes"]
    figures = trinity_sim.describe_hardware(preset).parameters
    fit = [key for key, figure in figures.items() if figure.origin == "fitted"]
    for family in dict.fromkeys(row["family"] for row in rows):
        for name, is_own in (("others.csv", False), ("own.csv", True)):
            write_rows(folder / name, [row for row in rows if (row["family"] == family) == is_own])
        board = trinity_sim.calibrate(folder / "others.csv", fit, preset)
        (folder / "board.toml").write_text(board.toml, encoding="utf-8")
        yield from trinity_sim.compare(folder / "own.csv", folder / "board.toml").cases


def families() -> None:
    print("Held, with each family left out of the fit (bars: 70% to 90%, and 2)")
    everything = []
    with tempfile.TemporaryDirectory() as folder:
        for preset in NETWORKS:
            everything += (cases := list(left_out(preset, Path(folder))))
            print_coverage(preset, cases)
    print_coverage("all", everything)


def datasheet() -> None:
    print("Held, with no fit to this chip (bars for the first: 60%, and 4)")
    rk3568 = {"dla.columns": 16, "dram.bandwidth": "12.5 GB/s"}
    for title, file, hardware, overrides in (
        ("RK3588, from its datasheet", "rk3588_networks.csv", DATASHEET, {}),
        ("RK3568, from a datasheet", "rk3568_networks.csv", DATASHEET, rk3568),
        ("RK3568, from the rk3588 preset", "rk3568_networks.csv", "rk3588", rk3568),
    ):
        print_coverage(title, trinity_sim.compare(MEASUREMENTS / file, hardware, overrides).cases)


def triv2() -> None:
    for hardware in ("triv2-8tops", "triv2-2tops"):
        for precision in ("int8", "int16"):
            totals = trinity_sim.simulate("mobilenet-v1", hardware, precision=precision).totals
            low_ms, high_ms = (1e3 * end for end in totals.latency_range_s.to_dict().values())
            what = f"MobileNet v1, {precision}, {hardware}: {low_ms:.2f} to {high_ms:.2f} ms"
            what += f" about {1e3 * totals.latency_s:.2f}"
            report(f"{what}, high / low", high_ms / low_ms, "none")


def typical() -> None:
    print("The single time's percentile in its own range (bars: all 20 to 80, and 90% 30 to 70)")
    files = sorted(path for path in (REFERENCE / "models").glob("*/*") if path.suffix != ".txt")
    for hardware in ("triv2-8tops", "triv2-2tops"):
        found = {}
        for model in (*BUILT_IN, *files):
            try:
                uncertainty = trinity_sim.simulate(model, hardware).uncertainty
            except TrinitySimError:  # It needs a shape, or was compiled for another chip.
                continue
            found[Path(model).name] = 100 * Distribution.of(uncertainty).chances(1).mean()
        outside = [f"{name} {place:.0f}" for name, place in found.items() if not 30 <= place <= 70]
        print(
            f"  {hardware}: {len(found)} models, from {min(found.values()):.0f} to "
            f"{max(found.values()):.0f}; {1 - len(outside) / len(found):.0%} from 30 to 70, "
            f"and not {', '.join(outside)}",
            flush=True,
        )


def boards() -> None:
    """Each board is a draw that no range has met. Its probes are chosen for one network."""
    print("Simulated boards, calibrated to a dozen probes: error on the built-in networks")
    hardware, errors, held = load_hardware(), [], []
    keys = [QUALITY, *open_keys(hardware)]
    scores = np.random.default_rng(2024).standard_normal((len(keys), BOARDS))
    designs = designs_at(hardware, dict(zip(keys, scores, strict=True)))
    with tempfile.TemporaryDirectory() as name:
        timings, fitted = Path(name, "probes.csv"), Path(name, "board.toml")
        for row in range(BOARDS):
            board, model = (
                hardware.with_values(draw_at(designs, row)),
                BUILT_IN[row % len(BUILT_IN)],
            )
            form = trinity_sim.simulate(model).uncertainty.measurements_csv
            rows = [each | {"latency_us": 1} for each in csv.DictReader(form.splitlines())]
            cases = trinity_sim.compare(write_rows(timings, rows), board, check_ranges=False).cases
            for each in rows:
                each["latency_us"] = 1e6 * cases[each["name"]].predicted_latency_s
            fitted.write_text(trinity_sim.calibrate(write_rows(timings, rows), folds=2).toml)
            own = []
            for network in BUILT_IN:
                true_s = trinity_sim.simulate(network, board, check_ranges=False).totals.latency_s
                totals = trinity_sim.simulate(network, fitted, check_ranges=network == model).totals
                own.append(abs(totals.latency_s / true_s - 1))
                if bounds := totals.latency_range_s:
                    held.append(bounds.low <= true_s <= bounds.high)
            errors += own
            worst = f"{BUILT_IN[np.argmax(own)]} {max(own):.0%}"
            print(f"  probes for {model:<18}{np.mean(own):6.1%}, worst {worst}", flush=True)
    report("Mean error, %", 100 * np.mean(errors), "6")
    report("Boards whose chosen network lies in its range, %", 100 * np.mean(held), "70")


def cheap() -> None:
    print("The cheap range / that of compiling every draw: low, high (bar: within 15%)")
    names = ["mobilenet-v1", "resnet-50", "fsrcnn", "espcn", "unet", "upscaler", "keyword-spotter"]
    models = {name: load_model(name, sizes_of()) for name in (*names, "detector-v8")}
    models["MobileNet v2, TFLite"] = load_model(MOBILENET, sizes_of())
    models["keyword-spotter x 64"] = load_model("keyword-spotter", sizes_of(batch=64))
    assistant = LanguageModel(*model_bytes("assistant"))
    models |= {
        "prefill": assistant.prefill(GenerationSpec()),
        "decode": assistant.decode(GenerationSpec(), 1_000),
    }
    cases = [(name, "triv2-8tops") for name in models]
    cases += [("espcn", "triv2-2tops"), ("mobilenet-v1", DATASHEET), ("resnet-50", DATASHEET)]
    cases += [("resnet-18", REFERENCE / "fleet" / "ax650n_3cores.toml")]
    for name, source in cases:
        model, hardware = models[name], load_hardware(source)
        designs = [hardware, *map(hardware.with_values, draws_of(hardware))]
        nominal_s, *times_s = (
            execute(model.content, d, Options()).cycles / d.clock for d in designs
        )
        spread = distribution_of(model, hardware, Options())
        priced, compiled = (
            spread.range_of(1),
            Distribution(np.array(times_s) / nominal_s, spread.error).range_of(1),
        )
        what = f"{name} on {hardware.name}"
        print(
            f"  {what:<44}{priced.low / compiled.low:6.2f}{priced.high / compiled.high:6.2f}",
            flush=True,
        )


def speed() -> None:
    ranged, plain, them = alternate(
        ours("run", MOBILENET), ours("run", MOBILENET, "--no-ranges"), vela(), rounds=15
    )
    report("MobileNet v2 with its range, wall time / Vela's", ranged.wall_s / them.wall_s, "1")
    report("MobileNet v2 without", plain.wall_s / them.wall_s, "none")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (families, datasheet, triv2, typical, boards, cheap, speed)
    }
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"no part {min(unknown)}. Choose from {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        parts[name]()
