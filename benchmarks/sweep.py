"""What a point of a sweep costs beside a run of Vela, and what a second core gains."""

import math

from harness import MOBILENET, alternate, ours, report, vela

GRID = {
    "dla.buffer": ["256KiB", "512KiB", "1MiB", "2MiB"],
    "dram.bandwidth": ["3.2GB/s", "6.4GB/s", "12.8GB/s", "25.6GB/s"],
    "dla.columns": ["32", "64", "128"],
    "clock": ["800MHz", "1GHz"],
}


def measure(grid: dict[str, list[str]], rounds: int) -> None:
    points = math.prod(map(len, grid.values()))
    options = [f"--vary={key}={','.join(values)}" for key, values in grid.items()]
    sweeps = (ours("sweep", MOBILENET, *options, "--jobs", jobs) for jobs in (1, 2))
    theirs, one_core, two_cores = alternate(vela(), *sweeps, rounds=rounds)
    per_point_s = one_core.wall_s / points
    print(
        f"Vela {theirs.wall_s:.2f} s; {points} points {one_core.wall_s:.2f} s on one core "
        f"and {two_cores.wall_s:.2f} s on two"
    )
    report("Points on one core in the time of one Vela run", theirs.wall_s / per_point_s, ">= 30")
    report("Speed of two cores / speed of one", one_core.wall_s / two_cores.wall_s, ">= 1.6")


def main() -> None:
    measure(GRID, rounds=15)
    # Start-up, which no second core shares, counts for less here.
    measure(GRID | {"dla.rows": ["32", "64"]}, rounds=9)
    measure(GRID | {"dla.rows": ["16", "32", "64", "128"]}, rounds=7)


if __name__ == "__main__":
    main()
