import pickle
import subprocess
import sys

import pytest

import trinity_sim
from tests.report.samples import KINDS, SHOWN
from trinity_sim.document import text
from trinity_sim.document.blocks import Document, Fact
from trinity_sim.document.levels import FULL, PAGE
from trinity_sim.document.table import Column, Excerpt, Table
from trinity_sim.document.words import chance, instant
from trinity_sim.report import to_text


def table(cells, kinds, headings=None):
    headings = headings or [f"c{n}" for n in range(len(cells))]
    columns = [
        Column(heading, lambda _, cell=cell: cell, kind)
        for heading, cell, kind in zip(headings, cells, kinds, strict=True)
    ]
    return text.render(Document("", [Table([0], columns)])).splitlines()


@pytest.mark.parametrize("kind", KINDS)
def test_every_result_prints_within_100_columns_with_names_as_text(results, kind):
    for printed in (str(results[kind]), to_text(results[kind], full=True)):
        assert (SHOWN in printed or kind == "product") and "\x1b" not in printed
        assert max(map(len, printed.splitlines())) <= 100


def test_a_run_takes_about_30_lines_with_the_answer_first():
    lines = str(trinity_sim.simulate("mobilenet-v2")).splitlines()
    assert len(lines) <= 30 and lines[2].startswith("Latency") and "assumed" in lines[-1]


def test_a_result_prints_in_a_process_that_only_unpickled_it(results):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    command, result = [sys.executable, "-X", "utf8", "-c", script], results["footprint"]
    printed = subprocess.check_output(command, input=pickle.dumps(result))
    assert printed.decode() == f"{result}\n"


def test_a_summary_writes_only_its_excerpt_and_nothing_of_a_higher_level():
    columns = [Column("inverse", lambda n: f"{1 / n:g}"), Column("page", str, level=PAGE)]
    blocks = [Table([0, 2, 4], columns, Excerpt([4], "Two more.")), Fact("Fine", "print", FULL)]
    assert text.render(Document("", blocks)) == "inverse\n-------\n   0.25\nTwo more."


def test_a_blank_column_is_left_out():
    assert table(["a", None, "", "1"], ["name", "number", "text", "number"])[0] == "c0  c3"


def test_a_shape_is_wrapped_last_and_only_between_its_sizes():
    kinds = ["text", "text", "number"]
    roomy = table(["n" * 20, "64x512x512x4096", "9" * 67], kinds)
    assert "64x512x512x4096" in roomy[2]
    tight = table(["n" * 20, "64x512x512x4096", "9" * 71], kinds)
    assert [line.split()[1] for line in tight[2:]] == ["64x512x512x", "4096"]
    assert max(map(len, roomy + tight)) == 100


def test_a_heading_breaks_before_a_name_is_cut_and_a_name_keeps_its_end():
    kinds, headings = ["name", "number"], ["layer", "dram.background_bandwidth"]
    lines = table(["a" * 75 + "end", "1"], kinds, headings)
    assert lines[1].strip() == "background_bandwidth" and lines[3].startswith("a" * 75 + "end")
    assert table(["a" * 90 + "end", "1"], kinds, headings)[3].startswith("..." + "a" * 72 + "end")


def test_a_chance_just_short_of_the_confidence_does_not_read_as_enough():
    assert [chance(p, 0.9) for p in (0.8996, 0.894, 0.9)] == ["89.9%", "89%", "90%"]
    assert chance(0.998, 0.999) == "99.8%" and chance(0.998, 0.9) == "over 99%"


def test_an_instant_has_the_digits_to_place_what_starts_then():
    assert instant(3.2166667, 9e-3) == "3.21667 s"
    assert instant(3.2166667, 12e-6) == "3.2166667 s"
    assert (instant(0.02, 2e-3), instant(0, 1), instant(100, 50)) == ("20 ms", "0 ms", "100 s")


def test_a_buffer_of_tiles_does_not_claim_to_have_no_padding(results):
    printed = to_text(results["footprint"], full=True)
    tiles = [line for line in printed.splitlines() if " tiles " in line]
    assert tiles and not any(" 0 B " in line for line in tiles)
