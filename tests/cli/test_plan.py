import json

import pytest
from click.testing import CliRunner

from tests.study.plan.samples import write_product
from trinity_sim.cli import cli


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_product(tmp_path)

    def invoke(options):
        arguments = f"plan product.toml --jobs 1 --vary dla.rows+dla.columns=4,16,32 {options}"
        return CliRunner().invoke(cli, arguments.split(), catch_exceptions=False)

    return invoke


def prose(text):
    assert max(map(len, text.splitlines())) <= 100
    return " ".join(text.split())


def test_the_proposal_leads_with_the_design(plan, tmp_path):
    result = plan("--max-power 5W --output chip.toml --html p.html --json p.json --csv p.csv")
    assert result.exit_code == 0
    text, page = prose(result.stdout), (tmp_path / "p.html").read_text()
    assert "RECOMMENDED An array of 16 x 16 x 1 MACs" in text
    parts = ["Chance", "Area", "Peak power", "Memory", "slack", "Why this design"]
    parts += ["What each demand costs", "Risks"]
    assert sorted(parts, key=text.index) == parts
    assert "Area against probability" in page
    found = json.loads((tmp_path / "p.json").read_text())
    assert (
        found["recommended"] == found["verdict"]["settings"] == {"dla.rows": 16, "dla.columns": 16}
    )
    assert all(each["reason"] for each in found["alternatives"])
    assert plan("--output chip.toml").exit_code == 0  # It replaces its own file.


def test_an_impossible_cap_exits_with_1_and_keeps_the_earlier_chip(plan, tmp_path):
    plan("--output chip.toml")
    earlier = (tmp_path / "chip.toml").read_text()
    result = plan("--max-area 0.1mm2 --output chip.toml --html p.html")
    assert result.exit_code == 1
    assert "the area cap of 0.1 mm2 binds. The closest is an array of 16 x" in prose(result.stdout)
    assert (tmp_path / "chip.toml").read_text() == earlier


@pytest.mark.parametrize("name", ["product.toml", "wide.toml", "mine.toml"])
def test_no_file_of_the_users_is_replaced(plan, tmp_path, name):
    (tmp_path / "mine.toml").write_text('format_version = 1\nclock = "1 GHz"\n')
    before = (tmp_path / name).read_text()
    result = plan(f"--output {name} --store kept")
    assert result.exit_code == 2
    assert (tmp_path / name).read_text() == before
    assert not [*(tmp_path / "kept").glob("*")]  # It was refused before any work.


def test_each_case_to_measure_is_written_as_a_model_too(plan, tmp_path):
    assert plan("--measurements probes.csv").exit_code == 0
    _, *cases = (tmp_path / "probes.csv").read_text().splitlines()
    assert len([*(tmp_path / "probes").glob("*.onnx")]) == len(cases) > 0
