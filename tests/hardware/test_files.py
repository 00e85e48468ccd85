import pytest

import trinity_sim
from trinity_sim import TrinitySimError
from trinity_sim.graph import Opcode
from trinity_sim.hardware import PARAMETERS, load_hardware, preset_names, to_toml
from trinity_sim.hardware.sections import OPCODES
from trinity_sim.units import format_quantity, parse_quantity

pytestmark = pytest.mark.real_presets


@pytest.fixture
def write(tmp_path):
    def write(text, name="chip.toml", encoding="utf-8"):
        (tmp_path / name).write_bytes(f"format_version = 1\n{text}".encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(("name", "tops"), [("triv2-8tops", 8.192), ("triv2-2tops", 2.048)])
def test_the_presets_have_their_rating(name, tops):
    hardware = load_hardware(name)
    assert 2 * hardware.peak_macs_per_cycle * hardware.clock == tops * 1e12


@pytest.mark.parametrize("name", preset_names())
def test_every_assumed_figure_lies_in_its_range(name):
    for key, figure in trinity_sim.describe_hardware(name).parameters.items():
        assert figure.source, key
        if not figure.range and figure.origin != "fitted":
            continue  # A mechanism that only some chips have is on or off, and not in doubt.
        spec = PARAMETERS[key]
        if figure.source == "the default" and (spec.typical is not None or spec.only_if_measured):
            continue  # An ideal chip's, which may be better than any real one.
        if figure.origin in ("assumed", "fitted") and PARAMETERS[key].is_numeric:
            assert figure.range[0] <= figure.value <= figure.range[1], key
        elif figure.origin == "assumed" and not isinstance(figure.value, tuple):
            assert figure.value in figure.range, key


@pytest.mark.parametrize("name", preset_names())
def test_a_printed_file_reads_back_whole(name, tmp_path):
    (tmp_path / "copy.toml").write_text(to_toml(load_hardware(name)), encoding="utf-8")
    assert trinity_sim.describe_hardware(tmp_path / "copy.toml") == trinity_sim.describe_hardware(
        name
    )


def test_an_edited_copy_does_not_pass_for_published(tmp_path):
    text = to_toml(load_hardware()).replace(
        'buffer = { value = "512 KiB"', 'buffer = { value = "3 MiB"'
    )
    (tmp_path / "copy.toml").write_text(text, encoding="utf-8")
    figures = trinity_sim.describe_hardware(tmp_path / "copy.toml").parameters
    assert (figures["dla.buffer"].origin, figures["dsp.scratchpad"].origin) == ("user", "published")


def test_a_file_changes_its_base_and_set_changes_the_file(write):
    write('base = "triv2-2tops"\n[dla]\nbuffer = "1 MiB"', "first.toml")
    path = write('base = "first.toml"\ndram.latency = { value = "90 ns", origin = "published" }')
    figures = trinity_sim.describe_hardware(path, {"clock": "800MHz"}).parameters
    seen = {
        key: (figures[key].value, figures[key].origin)
        for key in ("dla.buffer", "dla.rows", "dram.latency", "clock")
    }
    assert seen == {
        "dla.buffer": (2**20, "user"),
        "dla.rows": (32, "assumed"),
        "dram.latency": (90e-9, "published"),
        "clock": (8e8, "user"),
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(write, encoding):
    path = write('Name = "Größe"\r\n[DRAM]\r\n Latency = " 0.1 µs "\r\n', encoding=encoding)
    hardware = load_hardware(path)
    assert (hardware.name, hardware.dram.latency) == ("Größe", 1e-7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('dla.bufer = "1 MiB"', 'Did you mean "dla.buffer"'),
        ('dla.buffer = "1 MHz"', "unknown size unit"),
        ('dla.buffer = "4 Mb"', "bits or bytes"),
        ('dla.buffer = "1,5 MiB"', "not a size"),
        ("dla.buffer = 0", "out of range"),
        ("dla.rows = -4", "out of range"),
        ("dla.rows = true", "not a number"),
        ("dla.rows = 2.5", "not a whole number"),
        ("dram.efficiency = nan", "out of range"),
        ('dla.dataflow = "rs"', "not one of its values"),
        ('dram.background_bandwidth = "1 TB/s"', "leaves nothing"),
        ('clock = { value = "1 GHz", origin = "guessed" }', "unknown origin"),
        ('clock = { value = "1 GHz", range = ["2 GHz", "1 GHz"] }', "range is not valid"),
        ('clock = { origin = "user" }', "has no value"),
        ('base = "triv2-8top"', 'Did you mean "triv2-8tops"'),
        ('base = "chip.toml"', "its own base"),
    ],
)
def test_a_bad_file_is_refused_by_name(write, text, message):
    with pytest.raises(TrinitySimError, match=f"chip.toml.*{message}"):
        load_hardware(write(text))


@pytest.mark.parametrize(
    ("text", "dimension", "value"),
    [
        ("512 KiB", "size", 524_288),
        ("2kB", "size", 2_000),
        ("6.4 GB/s", "bandwidth", 6.4e9),
        ("100 ns", "time", 1e-7),
    ],
)
def test_quantities(text, dimension, value):
    assert parse_quantity(text, dimension) == value
    assert parse_quantity(format_quantity(value, dimension, exact=True), dimension) == value


def test_hardware_can_list_every_opcode_that_operators_need():
    assert set(OPCODES) == set(Opcode)
