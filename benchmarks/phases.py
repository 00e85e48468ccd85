"""Holds each stream's worst case, and a scenario's chance of passing, against plain simulation.

python benchmarks/phases.py worst [FIRST_SEED [SCENARIOS]]
python benchmarks/phases.py chances [FIRST_SEED [SCENARIOS]]
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import PROJECT, report

sys.path.insert(0, str(PROJECT))

import trinity_sim
from tests.scenarios.alignments import (
    random_scenario,
    searched_worst_s,
    simulated_probability,
    thoroughly_searched_s,
)
from tests.scenarios.products import Product

SEARCHED_RUNS = 300
THOROUGH_RUNS = (2_000, 10_000)  # While the search so far falls far short of the worst case.
DRAW_STRIDE = 4


def worst(product: Product, seeds: range) -> None:
    ratios, scenarios = [], 0
    for seed in seeds:
        file, overrides = random_scenario(product, seed)
        result = trinity_sim.scenario(file, overrides=overrides, check_ranges=False)
        if result.overloaded:
            continue
        scenarios += 1
        found = searched_worst_s(file, overrides, SEARCHED_RUNS)
        for name, found_s in found.items():
            for runs in THOROUGH_RUNS:
                if result.streams[name].worst_case_s > 1.3 * found_s:
                    found_s = max(found_s, thoroughly_searched_s(file, overrides, name, runs))
            ratios.append(ratio := result.streams[name].worst_case_s / found_s)
            if not 1 / 1.03 <= ratio <= 1.3:
                print(f"seed {seed}, {overrides}, stream {name}: {ratio:.3f}", flush=True)
    print(f"{len(ratios)} streams of {scenarios} scenarios that are not overloaded")
    report("The longest latency found / worst_case_s, at most", 1 / min(ratios), "1.03")
    report("worst_case_s / the longest latency found, at most", max(ratios), "1.3")


def chances(product: Product, seeds: range) -> None:
    """On one device with preemption. The rates are halved, or few draws would pass."""
    errors = []
    for seed in seeds:
        file, _ = random_scenario(product, seed)
        document = json.loads(file.read_text()) | {"preemption": True}
        for index, stream in enumerate(document["streams"]):
            stream["priority"] = "high" if index == 0 else stream["priority"]
            if "rate" in stream:
                stream["rate"] /= 2
        file.write_text(json.dumps(document))
        result = trinity_sim.scenario(file)
        expected = simulated_probability(file, result, DRAW_STRIDE)
        errors.append(abs(result.pass_probability - expected))
        print(f"seed {seed}: {result.pass_probability:.2f} against {expected:.2f}", flush=True)
    report("The largest error of a chance", max(errors), "0.1")


if __name__ == "__main__":
    benchmark, usual = {"worst": (worst, 200), "chances": (chances, 12)}[sys.argv[1]]
    first, count = [*map(int, sys.argv[2:]), *(1_000, usual)[len(sys.argv) - 2 :]]
    with tempfile.TemporaryDirectory() as folder:
        benchmark(Product(Path(folder)), range(first, first + count))
