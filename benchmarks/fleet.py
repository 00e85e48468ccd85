"""Other vendors' chips: from a datasheet, with one ResNet, and with half of the families.

    python benchmarks/fleet.py [datasheet] [ideal] [resnet] [half] [choices] [--sets NAME...]
        [--without KEY...]

A factor is exp(mean |ln(predicted / measured)|). Each row is scored on the families that it did
not see, for the single time and for the median of the draws. `datasheet` fills in what a file
leaves out as `defaults = "typical"` does, and `ideal` takes the file as it is. `--without`
holds parameters at their ideal defaults in a calibration, to show what a mechanism is worth.
"""

import argparse
import csv
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import REFERENCE

import trinity_sim
from trinity_sim.hardware import PARAMETERS, Hardware, load_hardware
from trinity_sim.study.calibration.predictor import Predictor
from trinity_sim.study.comparison import execute_case
from trinity_sim.study.measurements import read_measurements
from trinity_sim.uncertainty import draws
from trinity_sim.uncertainty.distribution import Distribution
from trinity_sim.uncertainty.forecast import ENGINE_ERROR

FLEET = REFERENCE / "fleet"
VENDORS = {
    "AXERA": ["ax630c", "ax650n_1core", "ax650n_3cores"],
    "AMD": ["dpu_b4096"],
    "Qualcomm": ["qcs6490"],
    "Renesas": ["rzv2h"],
}
TRUSTED = [name for names in VENDORS.values() for name in names]
ROUGH = ["vs680", "hailo15l"]
BARS = {"datasheet": "1.6, 4.5", "ideal": "1.6, 4.5", "resnet": "1.35, 3.3", "half": "1.25, 2.1"}

# What was chosen with measured chips in view, each with its alternatives. Ours comes first.
CORRELATIONS = (draws.QUALITY_CORRELATION, 0, 0.3)
RANGES = {
    "dram.efficiency": [(0.45, 0.95)],
    "cp.layer_overhead": [(1e-7, 4e-5)],
    "cp.inference_overhead": [(5e-6, 6e-4)],
}

Rows = list[dict[str, str]]


def one_resnet(rows: Rows) -> Rows:
    return [row for row in rows if row["family"] == "resnet"][:1]


def half_of_the_families(rows: Rows) -> Rows:
    families = sorted({row["family"] for row in rows})[::2]
    return [row for row in rows if row["family"] in families]


def write_rows(path: Path, rows: Rows) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_of(path: Path) -> Rows:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        row | {"model": str(own)} if (own := path.parent / row["model"]).is_file() else row
        for row in rows
    ]


def predictions(measurements: Path, hardware: object, overrides: dict | None = None) -> np.ndarray:
    """For each case, the single time, the low end, the median and the high end, / measured."""
    cases = trinity_sim.compare(measurements, hardware, overrides).cases
    return np.array(
        [
            np.array([c.predicted_latency_s, r.low, c.predicted_median_s, r.high])
            / c.measured_latency_s
            for c in cases
            if (r := c.predicted_range_s) and not c.suspect
        ]
    )


def calibrated(
    name: str, known: Callable[[Rows], Rows], folder: Path, without: list[str]
) -> np.ndarray:
    rows = rows_of(FLEET / f"{name}.csv")
    if not (seen := known(rows)):
        return np.empty((0, 4))
    held = {key: Hardware().value(key) for key in without}
    fit = trinity_sim.calibrate(
        write_rows(folder / "seen.csv", seen), None, FLEET / f"{name}.toml", held
    )
    (folder / "board.toml").write_text(fit.toml, encoding="utf-8")
    unseen = [row for row in rows if row["family"] not in {each["family"] for each in seen}]
    return predictions(write_rows(folder / "unseen.csv", unseen), folder / "board.toml")


def typical(name: str) -> Hardware:
    """As if its file said `defaults = "typical"`."""
    hardware = load_hardware(FLEET / f"{name}.toml")
    return hardware.with_defaults(PARAMETERS.keys() - hardware.sources.keys(), typical=True)


def print_heading(title: str) -> None:
    print(f"\n{title}\n{'':24}cases   single: factor, median   draws: factor, median   held  width")


def print_scores(title: str, ratios: np.ndarray) -> None:
    if len(ratios):
        single, low, median, high = ratios.T
        pairs = (
            f"{np.exp(abs(np.log(r)).mean()):16.2f}{np.median(r):8.2f}" for r in (single, median)
        )
        held = np.mean((low <= 1) & (high >= 1))
        cells = f"{len(ratios):5}{' '.join(pairs)}{held:7.0%}{np.median(high / low):7.2f}"
        print(f"  {title:<22}{cells}", flush=True)


def score(title: str, names: list[str], predict: Callable[[str], np.ndarray]) -> None:
    print_heading(title)
    found = {}
    for name in names:
        print_scores(
            f"{name} (rough)" if name in ROUGH else name, found.setdefault(name, predict(name))
        )
    if trusted := [found[name] for name in names if name in TRUSTED]:
        print_scores("good and fair", np.vstack(trusted))


def alternatives(hardware: Hardware) -> Iterator[tuple[str, dict]]:
    """The draws under each mix of choices."""
    ends = [[hardware.provenance(key).plausible, *others] for key, others in RANGES.items()]
    for correlation, *ranges in itertools.product(CORRELATIONS, *ends):
        sources = {
            key: hardware.provenance(key)._replace(plausible=own)
            for key, own in zip(RANGES, ranges, strict=True)
        }
        with patch.object(draws, "QUALITY_CORRELATION", correlation):
            designs = draws.designs_of(replace(hardware, sources={**hardware.sources, **sources}))
        yield f"correlation {correlation}, {ranges}", designs


def choices() -> None:
    """Each vendor is scored under the choices that suit the others best."""
    found: dict[str, dict[str, list]] = {vendor: {} for vendor in VENDORS}
    for vendor, names in VENDORS.items():
        for name in names:
            hardware, cases = typical(name), read_measurements(FLEET / f"{name}.csv").cases
            runs = [execute_case(case, hardware) for case in cases]
            predictor = Predictor(cases, runs, hardware, draws.designs_of(hardware), ())
            for label, designs in alternatives(hardware):
                for ratios in np.exp(predictor.log_ratios(designs)).T:
                    spread = Distribution(ratios, ENGINE_ERROR)
                    bounds = spread.range_of(1)
                    row = [spread.median, bounds.low, spread.median, bounds.high]
                    found[vendor].setdefault(label, []).append(row)

    def loss(rows: list) -> float:
        """The pinball loss of the three percentiles, which is least where they are right."""
        over = np.log(rows)[:, 1:]
        return float((over * ((over > 0) - np.array([0.1, 0.5, 0.9]))).mean())

    print_heading("From a datasheet, with the choices made without the vendor")
    left_out = []
    for vendor, own in found.items():
        others = [rows for other, rows in found.items() if other != vendor]
        best = min(own, key=lambda label: sum(loss(rows[label]) for rows in others))
        left_out += own[best]
        print_scores(vendor, np.array(own[best]))
        print(f"    {best}")
    print_scores("good and fair", np.array(left_out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*BARS, "choices"])
    parser.add_argument("--sets", nargs="+", default=TRUSTED + ROUGH, choices=TRUSTED + ROUGH)
    parser.add_argument("--without", nargs="+", default=[], choices=PARAMETERS, metavar="KEY")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*BARS, "choices"}:
        parser.error(f"no part {min(unknown)}.")
    if not FLEET.is_dir():
        sys.exit(f"This benchmark needs the measurement files in {FLEET}.")
    with tempfile.TemporaryDirectory() as folder:
        rows = {
            "datasheet": lambda name: predictions(FLEET / f"{name}.csv", typical(name)),
            "ideal": lambda name: predictions(FLEET / f"{name}.csv", FLEET / f"{name}.toml"),
            "resnet": lambda name: calibrated(name, one_resnet, Path(folder), options.without),
            "half": lambda name: calibrated(
                name, half_of_the_families, Path(folder), options.without
            ),
        }
        for part in (part for part in options.parts if part in rows):
            score(f"{part} (bars: {BARS[part]}; 70% to 90% held)", options.sets, rows[part])
    if "choices" in options.parts:
        choices()


if __name__ == "__main__":
    main()
