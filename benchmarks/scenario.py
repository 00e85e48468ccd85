"""How long ten minutes of a product take to simulate, and how near the replay is to --exact."""

import itertools
import json
import tempfile
from pathlib import Path

from harness import REFERENCE, alternate, in_vela_runs, ours, report, vela

import trinity_sim

TV = Path(__file__).resolve().parents[1] / "examples" / "tv.toml"
MODELS = ("mobilenet-v2", "resnet-18", "resnet-50", "unet", "detector")


def speed() -> None:
    commands = [ours("scenario", TV, "--duration", duration) for duration in ("10s", "10min")]
    plain = ([*command, "--no-ranges"] for command in commands)
    short, long, plain_short, plain_long, peer = alternate(*commands, *plain, vela(), rounds=3)
    report("Ten minutes of the TV, in Vela runs", plain_long.wall_s / peer.wall_s, "at most 15")
    report("With its chance / without", long.wall_s / plain_long.wall_s, "at most 5")
    report("The same for ten seconds", short.wall_s / plain_short.wall_s, "at most 5")
    report("Peak memory of ten minutes / of ten seconds", long.peak_mb / short.peak_mb, "about 1")


def design_in_a_sweep() -> None:
    """None has the confidence, so all get a chance. Start-up and break-even values are included."""
    product = REFERENCE / "cases" / "product"
    sweep = ours("sweep", product / "tv-tuned.toml", "--hardware", product / "by-hand.toml")
    small = [*sweep, "--jobs=1", "--confidence=0.999999"]
    small += ["--vary=dla.pixels=16,24,32,48", "--vary=dram.bandwidth=34GB/s,51.2GB/s,68.3GB/s"]
    large = [*small, "--vary=dla.buffer=512KiB,1MiB,2MiB,4MiB", "--vary=clock=1GHz,1.2GHz"]
    few, many = in_vela_runs(small), in_vela_runs(large)
    report("One of 96 designs with its chance, in Vela runs", many / 96, "1")
    report("One of 12", few / 12, "none")
    report("Each of the 84 further designs", (many - few) / 84, "1")


def replay_error(file: Path, **options: object) -> float:
    """The worst stream's, in per cent."""
    replay, exact = (
        trinity_sim.scenario(file, exact=exact, check_ranges=False, **options)
        for exact in (False, True)
    )
    return 100 * max(
        abs(quick.latency_s.mean / slow.latency_s.mean - 1)
        for quick, slow in zip(replay.streams, exact.streams, strict=True)
    )


def pair_error(models: tuple[str, str], folder: Path) -> float:
    """Two models on two devices, each of which is busy about half of the time."""
    times_s = [trinity_sim.simulate(model, check_ranges=False).totals.latency_s for model in models]
    streams = [
        {"name": str(load), "model": model, "rate": load / time_s}
        for model, time_s, load in zip(models, times_s, (0.45, 0.43), strict=True)
    ]
    file = folder / "pair.json"
    file.write_text(json.dumps({"format_version": 1, "streams": streams}))
    return replay_error(file, overrides={"devices": 2}, duration=10 * max(times_s))


def accuracy() -> None:
    for hardware, devices in itertools.product(("triv2-8tops", "triv2-2tops"), (1, 2)):
        error = replay_error(TV, hardware=hardware, overrides={"devices": devices}, duration=1)
        report(f"Replay's error in mean latency, %: the TV on {devices} x {hardware}", error, "3")
    with tempfile.TemporaryDirectory() as folder:
        pairs = list(itertools.combinations_with_replacement(MODELS, 2))
        error = max(pair_error(pair, Path(folder)) for pair in pairs)
    report(f"The same, for the worst of {len(pairs)} pairs of models on two devices", error, "3")


if __name__ == "__main__":
    speed()
    design_in_a_sweep()
    accuracy()
