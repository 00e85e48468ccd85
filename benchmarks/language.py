"""Language models: decoding against its DRAM time, speed against Vela, and the RK3588's errors.

`--fit` also fits the two figures of rk3588-3cores again, and leaves each model out in turn.
language_counts.py and language_exports.py have the checks that need PyTorch.
"""

import csv
import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import REFERENCE, alternate, ours, report, vela

import trinity_sim

FOLDER = REFERENCE / "language_models"
FOUR_BILLION = {
    "model_type": "qwen3",
    "vocab_size": 151_936,
    "hidden_size": 2_560,
    "intermediate_size": 9_728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}
FITTED = {"dram.efficiency": (0.8, 0.85, 0.9), "host.lanes": (0.3, 0.35, 0.4, 0.45, 0.5, 0.6)}
BARS = np.array([0.25, 0.12])  # The first token, and tokens a second.


def against_dram() -> None:
    result = trinity_sim.generate(
        FOLDER / "tinyllama-1.1b.json", prompt_tokens=4_096, new_tokens=1, weights="int4/32"
    )
    table = 32_000 * 2_048  # Of which a token reads one row.
    needed_bytes = (result.parameters - table) * (4 / 8 + 2 / 32) + result.cache_bytes
    rate = result.hardware.number("dram.bandwidth") * result.hardware.number("dram.efficiency")
    ratio = result.decode.latency_s / (needed_bytes / rate)
    report("TinyLlama, int4/32 at 4,096 tokens: a step / its DRAM time", ratio, "1.2")


def against_vela() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(FOUR_BILLION))
        command = ours("generate", folder, "--prompt-tokens", 1_000, "--new-tokens", 1_000)
        plain, ranged, them = alternate([*command, "--no-ranges"], command, vela())
    for what, us in (("4B weights, 1,000 + 1,000 tokens", plain), ("With ranges", ranged)):
        report(f"{what}: wall time / Vela's", us.wall_s / them.wall_s, "2")
        report(f"{what}: peak memory in MB", us.peak_mb, "300")


def rk3588_ratios(rows: list[dict[str, str]], figures: dict[str, float]) -> np.ndarray:
    """For each row, the predicted / measured first token and tokens a second."""
    ratios = []
    for row in rows:
        tokens = {key: int(row[key]) for key in ("prompt_tokens", "new_tokens")}
        found = trinity_sim.generate(
            FOLDER / row["model"], "rk3588-3cores", figures, check_ranges=False, **tokens
        )
        first = found.first_token_s * 1e3 / float(row["first_token_ms"])
        ratios.append((first, found.tokens_per_s / float(row["tokens_per_s"])))
    return np.array(ratios)


def against_rk3588(*, fit: bool) -> None:
    rows = list(csv.DictReader((FOLDER / "rk3588_measured.csv").read_text().splitlines()))
    _report_errors("preset", rows, rk3588_ratios(rows, {}))
    if not fit:
        return
    grid = [
        dict(zip(FITTED, values, strict=True)) for values in itertools.product(*FITTED.values())
    ]
    ratios = np.array([rk3588_ratios(rows, figures) for figures in grid])
    losses = ((np.log(ratios) / BARS) ** 2).sum(axis=2)  # By point of the grid, and by row.
    print("Fitted on all rows:", grid[losses.sum(axis=1).argmin()])
    best_without = (losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)
    _report_errors("left out", rows, ratios[best_without, range(len(rows))])


def _report_errors(how: str, rows: list[dict[str, str]], ratios: np.ndarray) -> None:
    for row, errors in zip(rows, 100 * (ratios - 1), strict=True):
        for what, error, bar in zip(("first token", "tokens a second"), errors, BARS, strict=True):
            report(f"RK3588, {how}, {row['model']}: {what}, % off", error, f"{100 * bar:.0f}")


if __name__ == "__main__":
    against_vela()  # First, since a child's peak memory starts from its parent's.
    against_dram()
    against_rk3588(fit="--fit" in sys.argv)
