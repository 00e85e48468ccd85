"""Whether more hardware is ever slower: the tests' property, on many more cases.

python benchmarks/ranking.py [CASES [FIRST_SEED]]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

from harness import PROJECT, report

sys.path.insert(0, str(PROJECT))
from tests.compiler.designs import slowdowns


def main(cases: int = 1_000, first_seed: int = 1_000) -> None:
    seeds = range(first_seed, first_seed + cases)
    with ProcessPoolExecutor() as pool:
        results = pool.map(slowdowns, seeds, chunksize=5)
        ratios = [
            (ratio, key, seed)
            for seed, result in zip(seeds, results, strict=True)
            for key, ratio in result.items()
        ]
    for ratio, key, seed in sorted(ratios, reverse=True)[:12]:
        print(f"seed {seed}: {key} {ratio - 1:+.2%}")
    over = sum(ratio > 1.02 for ratio, _, _ in ratios)
    report(f"Of {len(ratios)} comparisons, those that cost over 2%", over, "0")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
