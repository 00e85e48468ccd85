"""No output replaces an input, and a file in the wrong place is named as what it is."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from click.testing import CliRunner

from tests.readers.onnx.models import Net
from trinity_sim.cli import cli

PROJECT = Path(__file__).resolve().parents[2]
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
    assert "an output never replaces one" in refusal(command)


def test_a_sweep_refuses_before_it_runs():
    refusal("sweep streams.toml --store kept --json net.json")
    assert not Path("kept").exists()


def succeeds(command):
    return CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False).exit_code == 0


UNREAD = {
    **{name: text for name, text in FILES.items() if name not in ("array.cfg", "result.json")},
    "model.onnx": "\x08\x09\x12\x07pytorch",
    "pointer.onnx": "version https://git-lfs.github.com/spec/v1",
    "weights.data": "\x01\x02\x03",
    "config.json": '{"model_type": "llama"}',
    "bare.txt": "format_version = 1",
    "convolutions.csv": "My net\nName;H;W;Filter H;Filter W;Channels;Filters;Stride\n",
    "products.csv": "Layer,K,N,M\na,1,2,3",
    "board.csv": 'Board 7\n"Name","Model","Latency (us)"\na,b,3',
    "filled.csv": "name,latency_us,model\na,,net.json\nb,3,net.json\n",
    "counted.csv": "name,latency_us,model,cycles\na,,net.json,3\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", UNREAD)
def test_no_input_is_replaced_even_if_it_was_not_read(name, encoding):
    path = Path(f"other-{name}")
    path.write_text(UNREAD[name], encoding)
    assert "an output never replaces one" in refusal(f"run no-such-model --csv {path}")
    assert path.read_text(encoding) == UNREAD[name]


def test_every_earlier_result_is_replaced():
    Path("ifmap.json").write_text(FILES["net.json"].replace('"x"', '"ifmap"'))
    forms = ("json", "csv", "html", "trace", "tracealloc", "program", "measurements")
    assert succeeds("run ifmap.json " + " ".join(f"--{form} out.{form}" for form in forms))
    assert succeeds("footprint ifmap.json --csv out.buffers")
    assert succeeds("compare times.csv --no-ranges --csv out.cases")
    assert succeeds("scenario streams.toml --no-ranges --csv out.streams")
    assert succeeds("sweep net.json --no-ranges --vary clock=1GHz --csv out.points")
    for path in Path().glob("out.*"):
        assert succeeds(f"models --csv {path}")
        assert path.read_text().startswith("name,description")


def test_a_generated_file_is_replaced_only_by_another_and_only_until_it_is_edited():
    calibrate = "calibrate times.csv --fit dram.latency --output"
    Path("times.csv").write_text(FILES["times.csv"] + "\nb,net.json,910\nc,net.json,920")
    assert succeeds(f"{calibrate} fitted.toml")
    assert succeeds(f"{calibrate} fitted.toml")
    Path("times.csv").write_text(FILES["times.csv"])
    assert "is a hardware file" in refusal("models --json fitted.toml")
    assert "is a hardware file" in refusal(f"{calibrate} chip.toml")
    fitted = Path("fitted.toml")
    fitted.write_text(fitted.read_text().replace("1 GHz", "2 GHz"))
    assert "is a hardware file" in refusal(f"{calibrate} fitted.toml")


def shell(line):
    environment = os.environ | {"PYTHONPATH": str(PROJECT), "PYTHONUNBUFFERED": "1"}
    line = line.replace("trinity-sim", f"{shlex.quote(sys.executable)} -m trinity_sim")
    return subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("output", ["/dev/stdout >> log", "/dev/fd/3 3>> log"])
def test_an_output_to_an_open_descriptor_is_added_to_the_log(output):
    Path("log").write_text("earlier\n")
    assert shell(f"trinity-sim hardware --csv {output}").returncode == 0
    assert Path("log").read_text().startswith("earlier\nname,description\n")


def test_a_short_write_is_a_failure():
    done = shell("ulimit -f 1; trinity-sim hardware rk3588 --json - > cut.json")
    assert done.returncode == 2
    assert "standard output cannot be written" in done.stderr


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
    assert "net.data is" in refusal("run export/net.onnx --json export/net.data")
    assert Path("export/net.data").read_bytes() == weights


def test_the_list_of_models_is_written_beside_a_printed_description(tmp_path):
    path = tmp_path / "models.csv"
    result = CliRunner().invoke(cli, ["models", "--toml", "espcn", "--csv", str(path)])
    assert 'name = "espcn"' in result.stdout
    assert "mobilenet-v2" in path.read_text()
