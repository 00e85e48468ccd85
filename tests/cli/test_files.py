"""No output replaces an input, and a file in the wrong place is named as what it is."""

import json
import os
import shlex
from pathlib import Path

import onnx
import pytest
from click.testing import CliRunner

from tests.readers.onnx.models import Net
from trinity_sim.cli import cli

FILES = {
    "net.json": json.dumps(
        {
            "format_version": 1,
            "inputs": [{"name": "x", "shape": [1, 8, 8, 8], "dtype": "uint8"}],
            "layers": [{"name": "a", "op": "conv", "out_channels": 8, "kernel": 3}],
        }
    ),
    "streams.toml": 'format_version = 1\nduration = 1\n[[streams]]\nname = "a"\n'
    'model = "net.json"\nrate = 1',
    "root.toml": 'format_version = 1\nbase = "triv2-2tops"',
    "chip.toml": 'format_version = 1\nbase = "root.toml"',
    "times.csv": "name,model,cycles\na,net.json,900",
    "array.cfg": "[general]\nrun_name = a\n\n[architecture_presets]\nArrayHeight: 32",
    "result.json": '{"schema_version": 1, "inputs": [], "layers": []}',
    "model.tflite": "\x1c\0\0\0TFL3" + "\0" * 64,
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def refusal(command):
    outcome = CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False)
    assert outcome.exit_code == 2
    assert {name: Path(name).read_text() for name in FILES} == FILES
    return outcome.stderr


@pytest.mark.parametrize(
    "command",
    [
        "sweep streams.toml --json net.json",
        "sweep net.json --vary hardware=chip.toml,rk3588 --csv root.toml",
        "scenario streams.toml --csv net.json",
        "run net.json --hardware chip.toml --trace root.toml",
        "run net.json --json missing/../net.json",
        "run net.json --json symbolic",
        "run net.json --json hard",
        "hardware chip.toml --json root.toml",
        "compare times.csv --json net.json",
        "calibrate times.csv --fit dram.latency --hardware chip.toml --output root.toml",
    ],
)
def test_no_file_that_was_read_is_replaced(command):
    Path("symbolic").symlink_to("net.json")
    os.link("net.json", "hard")
    assert "is an input of this command" in refusal(command)


def test_a_sweep_refuses_before_it_runs():
    refusal("sweep streams.toml --store kept --json net.json")
    assert list(Path("kept").iterdir()) == []


def test_one_command_may_replace_what_an_earlier_one_read():
    assert CliRunner().invoke(cli, ["hardware", "root.toml"]).exit_code == 0
    assert CliRunner().invoke(cli, ["hardware", "--json", "root.toml"]).exit_code == 0


KINDS = {
    "net.json": "a model",
    "model.tflite": "a model",
    "streams.toml": "a scenario",
    "chip.toml": "a hardware file",
    "times.csv": "a measurement file",
    "array.cfg": "a SCALE-Sim configuration",
    "result.json": "a result that trinity-sim wrote",
}
WANTED = {
    "run": "a model",
    "scenario": "a scenario",
    "hardware": "a hardware file",
    "compare": "a measurement file",
}


@pytest.mark.parametrize(
    ("command", "file"),
    [(command, file) for command in WANTED for file in KINDS if KINDS[file] != WANTED[command]],
)
def test_a_file_of_the_wrong_kind_is_named(command, file):
    assert f"{file}: this is {KINDS[file]}, not {WANTED[command]}." in refusal(f"{command} {file}")


def test_a_sweep_reports_the_syntax_of_a_broken_scenario():
    Path("broken.toml").write_text(FILES["streams.toml"] + " Hz")
    assert "line 6 is not valid TOML" in refusal("sweep broken.toml")


def test_no_output_replaces_the_external_weights_of_an_onnx_model():
    net = Net(x=(1, 64))
    model = onnx.load_from_string(net.bytes(net.MatMul("x", net.weights(64, 64))))
    Path("export").mkdir()
    onnx.save(model, "export/net.onnx", save_as_external_data=True, location="net.data")
    weights = Path("export/net.data").read_bytes()
    assert "is an input of this command" in refusal("run export/net.onnx --json export/net.data")
    assert Path("export/net.data").read_bytes() == weights
