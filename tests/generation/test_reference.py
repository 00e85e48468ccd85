"""Real models, against their DRAM time and against a board."""

import csv

from pytest import approx

import trinity_sim


def test_a_step_of_a_1b_model_takes_little_more_than_its_dram_time(reference):
    path = reference / "language_models" / "tinyllama-1.1b.json"
    result = trinity_sim.generate(
        path, prompt_tokens=4096, new_tokens=1, weights="int4/32", check_ranges=False
    )
    read_weights = 1_100_048_384 - 32_000 * 2048  # One row of the embedding table is read.
    needed_bytes = read_weights * (4 / 8 + 2 / 32) + 4097 * 11_264
    assert 1 <= result.decode.latency_s / (needed_bytes / (12.8e9 * 0.8)) <= 1.2


def test_the_rk3588s_preset_still_fits_its_measurements(reference):
    folder = reference / "language_models"
    for row in csv.DictReader((folder / "rk3588_measured.csv").read_text().splitlines()):
        tokens = {key: row[key] for key in ("prompt_tokens", "new_tokens")}
        result = trinity_sim.generate(
            folder / row["model"], "rk3588-3cores", **tokens, check_ranges=False
        )
        assert result.tokens_per_s == approx(float(row["tokens_per_s"]), rel=0.12)
        assert result.first_token_s * 1e3 == approx(float(row["first_token_ms"]), rel=0.25)
