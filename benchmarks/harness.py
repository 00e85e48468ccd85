"""Times whole processes, alternately, so that each ratio comes from one run on one machine."""

import compileall
import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[1]
REFERENCE = PROJECT.parent / "shared" / "reference"
MOBILENET = REFERENCE / "models" / "tflite" / "coral_mobilenet_v2_224_uint8.tflite"
_TURN_S = 5


class Cost(NamedTuple):
    wall_s: float
    peak_mb: float


def ours(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "trinity_sim", *map(str, arguments)]


def vela(model: Path = MOBILENET) -> list[str]:
    program = shutil.which(
        "vela", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    if not program or not model.exists():
        sys.exit(f"This benchmark needs `pip install ethos-u-vela`, and {model}.")
    return [
        program, str(model), "--accelerator-config", "ethos-u65-256", "--config", "Arm/vela.ini",
        "--system-config", "Ethos_U65_High_End", "--memory-mode", "Dedicated_Sram_384KB",
        "--output-dir", "out",
    ]  # fmt: skip


def alternate(*commands: list[str], rounds: int = 5) -> list[Cost]:
    """The median cost of each command. Each run has a new process and an empty folder."""
    compileall.compile_dir(PROJECT / "trinity_sim", quiet=1)  # As pip does for Vela.
    runs = [[_run(command) for command in commands] for _ in range(rounds)]
    return [
        Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)
    ]


def in_vela_runs(command: list[str]) -> float:
    """For a long run, during which the machine's speed drifts. It pauses while Vela runs."""
    compileall.compile_dir(PROJECT / "trinity_sim", quiet=1)
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    own_s, velas_s = 0.0, []
    while process.returncode is None:
        start = time.perf_counter()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_TURN_S)
        process.send_signal(signal.SIGSTOP)
        own_s += time.perf_counter() - start
        velas_s.append(_run(vela()).wall_s)
        process.send_signal(signal.SIGCONT)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return own_s / statistics.mean(velas_s)


def report(what: str, value: float, bar: str) -> None:
    print(f"{what:<68}{value:8.2f}   bar: {bar}", flush=True)


def _run(command: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read().decode()}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(wall_s, kilobytes * 1024 / 1e6)
