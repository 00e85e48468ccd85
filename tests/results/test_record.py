import dataclasses
import pickle
import sys

import pytest

import trinity_sim
from trinity_sim.results.ranges import Range
from trinity_sim.results.record import Record, Result


class Point(Record):
    x: int
    extra: dict[str, int] | None


class Curve(Result):
    points: tuple[Point, ...]
    warnings: tuple[str, ...] = ()


CURVE = Curve((Point(1, None), Point(2, {"y": 5})))


def test_any_tuple_of_records_is_a_table():
    frame = CURVE.points.to_dataframe()
    assert list(frame.columns) == ["x", "extra.y"]
    assert (frame["x"].sum(), frame["extra.y"][1]) == (3, 5)
    assert Curve(()).points.to_dataframe().empty
    assert CURVE.points == (Point(1, None), Point(2, {"y": 5}))


def test_any_result_has_a_short_repr_and_a_report():
    assert repr(CURVE) == "<Curve points: 2>"
    assert "<h2>Points</h2>" in CURVE.to_html()


def test_a_run_survives_pickling_with_its_tables():
    run = trinity_sim.simulate("keyword-spotter")
    copy = pickle.loads(pickle.dumps(run))
    assert copy == run and len(repr(copy)) < 200
    assert copy.layers.to_dataframe()["cycles"].sum() == run.totals.cycles
    assert copy.timeline.to_dataframe()["end_cycle"].max() == run.totals.cycles
    assert copy.hardware.parameters.to_dataframe().loc["dla.buffer", "value"] == 512 * 1024


def test_without_pandas_the_refusal_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(trinity_sim.TrinitySimError, match="pip install pandas"):
        CURVE.points.to_dataframe()


def test_a_record_is_a_frozen_dataclass():
    bounds = Range(1, high=2)
    assert dataclasses.replace(bounds, low=0) == Range(0, 2) != bounds
    assert (dataclasses.asdict(bounds), repr(bounds)) == (
        {"low": 1, "high": 2},
        "Range(low=1, high=2)",
    )
    assert {bounds, pickle.loads(pickle.dumps(bounds))} == {bounds}
    with pytest.raises(dataclasses.FrozenInstanceError):
        bounds.low = 3
    for wrong in ({"low": 1}, {"low": 1, "high": 2, "middle": 3}):
        with pytest.raises(TypeError, match="has the fields low, high"):
            Range(**wrong)
