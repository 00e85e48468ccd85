import math

import pytest

import trinity_sim
from tests.study.sweep.samples import write_model
from trinity_sim.report import to_text
from trinity_sim.report.verdict import ends

CHIPS = ["triv2-2tops", "triv2-8tops"]


@pytest.fixture
def models(tmp_path):
    return [write_model(tmp_path), write_model(tmp_path, "wide", 128)]


def test_a_column_has_each_models_range_and_their_geometric_mean(models):
    result = trinity_sim.sweep(models, {"hardware": CHIPS}, jobs=1)
    data = result.to_dict()
    for chip, column in zip(CHIPS, data["chips"], strict=True):
        small, wide = (trinity_sim.simulate(model, chip).totals for model in models)
        assert column["settings"] == {"hardware": chip}
        assert column["latency_range_s"]["wide"] == pytest.approx(wide.latency_range_s.to_dict())
        mean_s = math.sqrt(small.latency_s * wide.latency_s)
        assert column["geometric_mean_latency_s"] == pytest.approx(mean_s)
    assert data["points"][-1]["latency_range_s"] == data["chips"][-1]["latency_range_s"]["wide"]
    rows = [line.split() for line in str(result).splitlines()]
    assert ["model", *CHIPS] in rows
    labels = [row[0] for row in rows[rows.index(["model", *CHIPS]) + 2 :] if row]
    assert labels[:4] == ["small", "wide", "geometric", "area"]
    assert f"{ends(wide.latency_range_s)})" in str(result)
    assert "hardware=triv2-8tops has the best geometric mean" in str(result)
    assert "geometric mean" in result.to_html()


def test_a_chip_that_cannot_run_a_model_has_no_mean(models):
    text = models[1].read_text().replace('"same"', '"same", tile = { height = 24 }')
    models[1].write_text(text)
    result = trinity_sim.sweep(models, {"dla.buffer": "16KiB,1MiB"}, check_ranges=False, jobs=1)
    assert [chip.geometric_mean_latency_s is None for chip in result.chips] == [True, False]
    assert "cannot run (1)" in str(result)
    assert "80% range" not in str(result)


def test_many_columns_go_on_below(models):
    vary = {"dram.bandwidth": "1GB/s..12GB/s:1GB/s"}
    text = str(trinity_sim.sweep(models, vary, target_fps=1, check_ranges=False, jobs=1))
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("geometric mean") > 1
    assert all(f" {n}GB/s" in text for n in range(1, 13))


def test_a_large_grid_without_a_target_works_out_no_range(models):
    result = trinity_sim.sweep(models, {"dram.bandwidth": "1GB/s..13GB/s:1GB/s"}, jobs=1)
    assert not result.chips
    assert not any(point.latency_range_s for point in result.points)


def test_a_doubtful_point_is_called_so(models):
    latency_s = trinity_sim.simulate(models[0], check_ranges=False).totals.latency_s
    vary = {"dram.pool": "64MiB,128MiB"}
    result = trinity_sim.sweep(models[0], vary, target_fps=0.99 / latency_s, jobs=1)
    assert [point.standing for point in result.points] == ["doubtful", "doubtful"]
    rows = [line for line in to_text(result).splitlines() if line.startswith(("64 M", "128 M"))]
    assert [("doubtful" in row, "alone" in row) for row in rows] == [(True, False)] * 2
