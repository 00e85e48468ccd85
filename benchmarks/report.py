"""What a report costs, in time and in size. Run: python benchmarks/report.py"""

import json
import subprocess
import tempfile
from pathlib import Path

from harness import MOBILENET, PROJECT, REFERENCE, alternate, ours, report, vela

DENSENET = REFERENCE / "models" / "onnx" / "light_densenet121.onnx"


def deep_model(path: Path, layers: int) -> Path:
    convolutions = [
        {"name": f"block{n}/conv", "op": "conv", "out_channels": 32 << n % 3, "kernel": 1}
        for n in range(layers)
    ]
    description = {
        "format_version": 1,
        "inputs": [{"name": "x", "shape": [1, 32, 32, 64], "dtype": "uint8"}],
        "layers": convolutions,
        "outputs": [{"name": convolutions[-1]["name"]}],
    }
    path.write_text(json.dumps(description))
    return path


def report_size(what: str, *arguments: object) -> None:
    page = subprocess.run(ours(*arguments, "--html", "-"), capture_output=True).stdout
    assert page.endswith(b"</html>\n"), f"no report of {what}"
    report(f"The report of {what}, in MB", len(page) / 1e6, "under 3")


def main() -> None:
    yardstick, advised, html = alternate(
        vela(), ours("run", MOBILENET, "--advise"), ours("run", MOBILENET, "--html", "report.html")
    )
    report("MobileNet v2 with --advise, in Vela runs", advised.wall_s / yardstick.wall_s, "none")
    report("MobileNet v2 with --html, in Vela runs", html.wall_s / yardstick.wall_s, "at most 4")
    report_size("DenseNet-121", "run", DENSENET)
    overloaded = PROJECT / "examples" / "tv.toml", "--hardware", "triv2-2tops"
    report_size("an overloaded television", "scenario", *overloaded)
    with tempfile.TemporaryDirectory() as folder:
        model = deep_model(Path(folder, "deep.json"), 3_000)
        report_size("3,000 layers", "run", model, "--schedule", "layerwise", "--no-ranges")


if __name__ == "__main__":
    main()
