"""Third-party cases that were once read wrongly, through the command line."""

import json

import pytest
from click.testing import CliRunner

from tests.conftest import REFERENCE
from trinity_sim.cli import cli

INDEX = REFERENCE / "faults" / "expected.json"
CASES = json.loads(INDEX.read_text(encoding="utf-8")) if INDEX.exists() else {}


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["topic"] == "reading"])
def test_reading(reference, name):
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
    if "no_warning_with" in case:
        assert not any(case["no_warning_with"] in warning for warning in result["warnings"])
