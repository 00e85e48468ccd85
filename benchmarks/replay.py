"""Shows what a change does to results: every model under several designs, at two commits.

    python benchmarks/replay.py HEAD            # the working tree against its last commit
    python benchmarks/replay.py OLD NEW

It exits with status 1 if any key of any run's JSON differs, so a clean-up can be held to none.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import PROJECT, REFERENCE

DESIGNS: dict[str, dict[str, Any]] = {
    "default": {},
    "layerwise": {"hardware": "triv2-2tops", "schedule": "layerwise"},
    "small": {
        "overrides": {"dla.buffer": "96 KiB", "layout.granularity": 16, "dla.pack_taps": True}
    },
    "systolic": {"overrides": {"dla.dataflow": "ws", "dla.fold_overlap": False, "dla.rows": 32}},
    "gemmini": {"hardware": "gemmini-16"},
}


def record() -> None:
    """Runs in a process of its own, which imports one commit's package."""
    import trinity_sim

    files = sorted(str(path) for path in (REFERENCE / "models").glob("*/*.*"))
    for model in [*trinity_sim.list_models(), *(f for f in files if "LICENSES" not in f)]:
        for design, options in DESIGNS.items():
            try:
                result = trinity_sim.simulate(model, **options).to_dict()
            except trinity_sim.TrinitySimError as error:
                result = {"refused": str(error)}
            print(json.dumps([f"{Path(model).name} on {design}", result]))


def start(commit: str | None, folder: Path) -> subprocess.Popen[bytes]:
    folder.mkdir()
    if commit:
        archive = subprocess.check_output(["git", "archive", commit], cwd=PROJECT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    environment = os.environ | {"PYTHONPATH": str(folder if commit else PROJECT)}
    with (folder / "runs").open("w") as runs:
        return subprocess.Popen(
            [sys.executable, __file__, "--record"], env=environment, stdout=runs
        )


def differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in dict.fromkeys([*old, *new]):
            yield from differences(old.get(name), new.get(name), f"{key}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{key}[{index}]")
    elif old != new:
        yield f"{key[1:]}: {old!s:.60} -> {new!s:.60}"


def compare(old_commit: str, new_commit: str | None = None) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch, "old"), Path(scratch, "new")
        processes = list(map(start, (old_commit, new_commit), folders))
        if sum(abs(process.wait()) for process in processes):
            sys.exit("A run crashed.")
        old, new = (dict(map(json.loads, (f / "runs").read_text().splitlines())) for f in folders)
    changed, ratios = 0, []
    for case in (case for case in old if case in new):
        ratio = 1.0
        if "totals" in old[case] and "totals" in new[case]:
            ratios.append(ratio := new[case]["totals"]["cycles"] / old[case]["totals"]["cycles"])
        if first := next(differences(old[case], new[case]), None):
            changed += 1
            print(f"{case:<64}{ratio - 1:+8.1%}  {first}")
    print(f"{changed} of {len(old)} runs differ. Cycles, new / old: ", end="")
    print(f"{min(ratios):.3f} to {max(ratios):.3f}, mean {statistics.geometric_mean(ratios):.3f}")
    return int(changed > 0)


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        record()
    else:
        sys.exit(compare(*sys.argv[1:]) if sys.argv[1:] else __doc__)
