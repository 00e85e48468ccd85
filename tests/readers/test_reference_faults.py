"""Third-party cases that were once read wrongly, through the command line."""

import json
import math

import pytest
from click.testing import CliRunner

from tests.conftest import REFERENCE
from trinity_sim.cli import cli

INDEX = REFERENCE / "faults" / "expected.json"
CASES = json.loads(INDEX.read_text(encoding="utf-8")) if INDEX.exists() else {}


@pytest.mark.parametrize("name", CASES)
def test_case(reference, name):
    case = CASES[name]
    path = reference / "faults" / case["file"]
    outcome = CliRunner().invoke(cli, ["run", str(path), *case["options"], "--json", "-"])
    if "refused" in case:
        assert (outcome.exit_code, case["refused"] in outcome.stderr) == (2, True)
        return
    assert outcome.exit_code == 0, outcome.output
    result = json.loads(outcome.stdout)
    for key in case.keys() & {"macs", "weight_bytes"}:
        assert result["totals"][key] == case[key]
    for side in case.keys() & {"inputs", "outputs"}:
        assert case[side].items() <= {port["name"]: port["shape"] for port in result[side]}.items()
    padded_bytes = {port["name"]: port["padded_bytes"] for port in result["outputs"]}
    assert case.get("padded_bytes", {}).items() <= padded_bytes.items()
    assert result["totals"]["dram_read_bytes"] <= case.get("dram_read_bytes_at_most", math.inf)
    if case["topic"] == "attention":
        assert not result["totals"]["lower_bound"]
        assert not any("channels-first" in warning for warning in result["warnings"])
    if "no_warning_with" in case:
        assert not any(case["no_warning_with"] in warning for warning in result["warnings"])
