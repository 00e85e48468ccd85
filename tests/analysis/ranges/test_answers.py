"""Ranges and odds as users get them."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import trinity_sim
from trinity_sim.cli import cli

MODEL = "keyword-spotter"


def invoke(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def run():
    return trinity_sim.simulate(MODEL)


def test_another_process_gives_the_same_range(run):
    command = [sys.executable, "-m", "trinity_sim", "run", MODEL, "--json", "-"]
    other = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "7"}))
    assert other["totals"]["latency_range_s"] == run.totals.latency_range_s.to_dict()
    assert other["uncertainty"] == run.uncertainty.to_dict()


def test_the_range_is_shown_unless_it_is_left_out(run):
    plain = trinity_sim.simulate(MODEL, rate=60, check_ranges=False)
    assert plain.totals.latency_s == run.totals.latency_s
    assert plain.totals.latency_range_s is plain.totals.pass_probability is None
    assert "80% range" in invoke("run", MODEL).stdout
    assert "80% range" in run._repr_html_()
    assert "80% range" not in invoke("run", MODEL, "--no-ranges").stdout


def test_a_budget_at_an_end_of_the_range_has_that_ends_odds(run):
    low, high = run.totals.latency_range_s.to_dict().values()
    assert run.totals.pass_probability is None
    for demand, odds in (
        ({"max_latency": low}, 0.1),
        ({"rate": 1 / high}, 0.9),
        ({"max_latency": high, "rate": 1 / low}, 0.1),
    ):
        assert trinity_sim.simulate(MODEL, **demand).totals.pass_probability == pytest.approx(odds)


def test_a_doubtful_pass_says_so_and_keeps_its_exit_status(run):
    outcome = invoke("run", MODEL, "--max-latency", f"{run.totals.latency_s * 1.1e6:.3f}us")
    assert outcome.exit_code == 0
    assert "doubtful" in outcome.stdout.lower()


def test_setting_the_unknowns_narrows_the_range(run):
    keys = [each.key for each in run.uncertainty.unknowns]
    assert 2 <= len(keys) <= 3
    known = trinity_sim.simulate(
        MODEL, overrides={key: run.hardware.parameters[key].text for key in keys}
    )
    before, after = (each.totals.latency_range_s for each in (run, known))
    assert after.high - after.low < (before.high - before.low) / 2
    assert not {each.key for each in known.uncertainty.unknowns} & set(keys)


def test_a_time_below_its_own_range_is_explained(run):
    # The preset has no fixed cost for an inference, and real chips have up to 50 us.
    assert run.totals.latency_s < run.totals.latency_range_s.low
    assert "lies below the whole range" in run.uncertainty.explanation


def test_a_lower_bound_has_no_odds(request):
    metadata = request.config.rootpath / "examples" / "classifier-metadata.toml"
    assert trinity_sim.simulate(metadata, rate=1).totals.pass_probability is None


def test_mobilenet_v1_is_known_within_a_factor_of_four():
    bounds = trinity_sim.simulate("mobilenet-v1").totals.latency_range_s
    assert 2 < bounds.high / bounds.low <= 4
