import csv
import io
import json
import sys

import pytest
from click.testing import CliRunner

from tests.study.sweep.samples import write_metadata, write_model
from trinity_sim.cli import cli
from trinity_sim.cli.progress import progress_bars


@pytest.fixture
def sweep(tmp_path):
    def invoke(options, *paths, models=None):
        models = models or [write_model(tmp_path)]
        arguments = ["sweep", *models, "--jobs", 1, *options.split(), *paths]
        return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)

    return invoke


def prose(result):
    assert max(map(len, result.stdout.splitlines())) <= 100
    return " ".join(result.stdout.split())


def test_the_answer_comes_first_with_its_caveats(sweep, tmp_path):
    models = [write_model(tmp_path), write_model(tmp_path, "wide", 64)]
    text = prose(sweep("--vary dla.buffer=2B,64KiB,1MiB --target-fps 60", models=models))
    assert text.startswith(
        "small, wide on 3 designs based on triv2-8tops RECOMMENDED dla.buffer=64KiB"
    )
    for phrase in (
        "Headroom",
        "Bound by",
        "over 99% to pass",
        "holds with clock down to",
        "Each model was tested alone. Together they ask for",
        "cannot run",
        "not for sign-off",
        "assumed hardware parameters",
    ):
        assert phrase in text


def test_the_closest_is_named_where_none_is_enough(sweep):
    text = prose(sweep("--vary dla.columns=8,32 --target-fps 1e7 --no-ranges"))
    assert "NO DESIGN" in text
    assert "The closest is dla.columns=32" in text


def test_what_fails_a_fast_design_is_said(sweep, tmp_path):
    assert "(over the pool)" in prose(sweep("--vary dram.pool=1KiB --target-fps 1 --no-ranges"))
    assert "(a lower bound)" in prose(sweep("--target-fps 1", models=[write_metadata(tmp_path)]))
    assert "None can run" in prose(sweep("--vary dla.buffer=2B --target-fps 1"))


def test_the_heading_names_what_was_set_and_not_what_was_varied(sweep):
    text = prose(sweep("--vary dla.columns=8,32 --set dla.pack_taps=true"))
    assert text.startswith("small on 2 designs based on triv2-8tops with dla.pack_taps=true 2 of 2")


def test_a_large_sweep_is_cut_short_unless_all_is_asked_for(sweep):
    options = "--vary dram.pool=1MiB..40MiB:1MiB"
    assert "32 of 40 points" in prose(sweep(options))
    assert "40 MiB" in prose(sweep(f"{options} --all"))


def test_many_keys_fit_the_terminal(sweep):
    keys = ("clock=1GHz", "dla.buffer=1MiB", "dram.bandwidth=25.6GB/s", "hardware=triv2-2tops")
    options = " ".join(f"--vary {key}" for key in (*keys, "dla.dataflow=dot-product", "batch=2"))
    assert "1 GHz, 1 MiB, 25.6 GB/s" in prose(sweep(options))


def test_json_has_the_promised_keys(sweep):
    result = json.loads(sweep("--vary clock=1GHz,2GHz --target-fps 1 --no-ranges --json -").stdout)
    promised = {"model", "settings", "latency_s", "energy_j", "area_mm2", "dram_footprint_bytes"}
    assert result["points"][0].keys() >= promised | {"pareto", "error"}
    assert result["recommended"] == {"clock": 1e9}


def test_a_name_is_no_formula_in_csv_and_no_markup_in_html(sweep, tmp_path):
    models, page = [write_model(tmp_path, "=1+<b>")], tmp_path / "sweep.html"
    result = sweep("--vary dla.columns=8,16 --csv - --html", page, models=models)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["model"], row["settings.dla.columns"]) for row in rows] == [
        ("'=1+<b>", "8"),
        ("'=1+<b>", "16"),
    ]
    assert "=1+&lt;b&gt;" in page.read_text()


def test_reuse_is_told_on_standard_error(sweep, tmp_path):
    first, again = (sweep(f"--vary batch=1..{n} --store", tmp_path / "store") for n in (2, 3))
    assert (first.stderr, again.stderr) == ("", "Found 2 of 3 points in the store.\n")


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bars() as draw:
        draw("Points", 3, 8)
    assert "3/8" in terminal.getvalue()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary dla.colums=8", 'Did you mean "dla.columns"'),
        ("--target-fps 1 --confidence 90", "as in 0.9 or 90%"),
        ("--vary clock", "has no values"),
        ("--vary batch=1 --vary batch=2", "varied twice"),
        ("--json missing/out.json", "folder does not exist"),
    ],
)
def test_refusals(sweep, options, message):
    result = sweep(options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_measurements_without_a_range_are_refused_and_the_other_outputs_kept(sweep, tmp_path):
    saved, table = tmp_path / "sweep.json", tmp_path / "measure.csv"
    result = sweep("--vary clock=1GHz,2GHz --json", saved, "--measurements", table)
    assert result.exit_code == 2 and "follows from a range" in result.stderr
    assert len(json.loads(saved.read_text())["points"]) == 2 and not table.exists()
