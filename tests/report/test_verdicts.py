"""What pages and notebooks say of odds, overloads and overrides. The odds here are made up."""

import re
from dataclasses import replace

import pytest

import trinity_sim
from tests.report.samples import conv, write_model
from trinity_sim.report.html.warnings import merged
from trinity_sim.results.ranges import Range, Uncertainty, Unknown
from trinity_sim.results.sweep import BreakEven


def verdict(result):
    """Its tone and its text, which the page and the notebook must agree on."""
    page, fragment = (
        re.search(r'<p class="verdict (\w+)">(.*)</p>', html).groups()
        for html in (result.to_html(), result._repr_html_())
    )
    assert page == fragment
    return page[0], re.sub("</?b>", "", page[1])


def results_column(sweep):
    designs = sweep.to_html().partition("<h2>The designs")[2]
    return re.findall(r'<td class="judged (\w+)">(.*?)</td>', designs)


def with_odds(result, probability):
    if hasattr(result, "totals"):  # A run, with a budget that it meets.
        totals = replace(result.totals, pass_probability=probability)
        return replace(result, totals=totals, max_latency_s=1.0)
    if hasattr(result, "points"):
        points = [replace(point, pass_probability=probability) for point in result.points]
        chosen = replace(result.verdict, pass_probability=probability)
        return replace(result, verdict=chosen, points=points)
    return replace(result, pass_probability=probability)


@pytest.mark.parametrize("kind", ["run", "scenario", "sweep", "product"])
@pytest.mark.parametrize(
    ("probability", "tone", "said"),
    [(0.9, "pass", "is 90%"), (0.89, "doubtful", "is only 89%"), (None, "pass", "left out")],
)
def test_a_doubtful_verdict_is_not_green_anywhere(results, kind, probability, tone, said):
    result = with_odds(results[kind], probability)
    assert verdict(result)[0] == tone and said in verdict(result)[1]
    assert tone == "pass" or not re.search(r'class="[\w ]*\bpass"', result.to_html())


def test_a_low_confidence_does_not_turn_a_doubtful_design_green(results):
    sweep = replace(with_odds(results["sweep"], 0.6), confidence=0.5)
    assert verdict(sweep)[0] == "doubtful" and "at least 50%" in verdict(sweep)[1]


def test_a_design_that_passes_but_is_not_sure_enough_is_not_recommended(results):
    sweep = replace(with_odds(results["product"], 0.6), confidence=0.999, recommended=None)
    tone, said = verdict(sweep)
    assert tone == "fail" and "at least 99.9%. The likeliest is clock=1 GHz." in said
    assert "recommended" not in sweep.to_html().lower()


def test_a_run_over_its_budget_fails_and_one_over_its_rate_is_overloaded(results, tmp_path):
    tone, said = verdict(replace(results["run"], max_latency_s=1e-6))
    assert tone == "fail" and "over the 1 us allowed" in said
    tone, said = verdict(trinity_sim.simulate(write_model(tmp_path, [conv("a", 8)]), rate="1 MHz"))
    assert tone == "fail" and said.startswith("Overloaded:")


def test_a_lower_bound_passes_no_budget(pytestconfig):
    run = trinity_sim.simulate(pytestconfig.rootpath / "examples/classifier-metadata.toml")
    tone, said = verdict(replace(run, max_latency_s=1.0))
    assert tone == "fail" and "A lower bound cannot show" in said


def test_an_overloaded_design_is_called_that_although_its_queue_fills_the_pool(results):
    slow, fast = results["product"].points
    sweep = replace(results["product"], points=(replace(slow, fits_pool=False), fast))
    assert results_column(with_odds(sweep, 0.95)) == [
        ("pass", "recommended"),
        ("fail", "overloaded"),
    ]


def test_a_model_is_not_green_on_a_design_that_another_fails(tmp_path):
    light, heavy = (write_model(tmp_path, [conv("a", n)], name=f"n{n}") for n in (8, 1024))
    sweep = trinity_sim.sweep(
        [light, heavy], {"clock": ["100 MHz", "1 GHz"]}, target_fps=2000, check_ranges=False, jobs=1
    )
    assert results_column(sweep)[2:] == [("plain", "passes alone"), ("fail", "too slow")]


def test_a_sweep_over_a_scenario_goes_from_the_decision_to_the_risks(results):
    doubt = Uncertainty("assumed", "Why.", (Unknown("clock", 0.4, "1 to 2", "Time an add."),), "")
    turn = BreakEven("dram.bandwidth", 9.1e9, "9.1 GB/s", "holds down to 9.1 GB/s")
    sweep = with_odds(results["product"], 0.95)
    html = replace(
        sweep, verdict=replace(sweep.verdict, uncertainty=doubt, break_even=(turn,))
    ).to_html()
    in_order = [
        *("Recommended:", "clock=1 GHz", "95%", ">Area<", ">Power<", ">Memory<", ">slack<"),
        *("Timeline on the recommended design", "Watts", "The designs", "Risks"),
        *("holds down to 9.1 GB/s", "Time an add."),
    ]
    places = [html.index(text) for text in in_order]
    assert places == sorted(places)


def test_a_run_shows_its_range_and_its_time_by_kind_of_operator(results):
    run = results["run"]
    layers = [replace(layer, cycles=n) for layer, n in zip(run.layers, (50, 25, 25), strict=True)]
    totals = replace(run.totals, cycles=100, latency_range_s=Range(0.0009, 0.0012))
    fragment = replace(run, layers=layers, totals=totals)._repr_html_()
    assert "900 us to 1.2 ms" in fragment and "conv (dla) 75%, depth_to_space" in fragment


def test_every_heading_names_what_was_overridden(results):
    for kind, result in results.items():
        assert "with dram.latency=160 ns" in re.search("<h1>.*</h1>", result.to_html())[0], kind


@pytest.mark.parametrize(
    ("warnings", "expected"),
    [
        (["a: No floats.", "b c: No floats."], ["a, b c: No floats."]),
        (["tv: a: No floats: int8.", "tv: b: No floats: int8."], ["tv: a, b: No floats: int8."]),
        (
            [f'Input "{n}" is odd.' for n in "abcdef"],
            ['Input "a", "b", "c", "d" and 2 more is odd.'],
        ),
        (["a: It ran 3 times.", "b: It ran 4 times.", "Plain."], None),
    ],
)
def test_warnings_are_merged_only_if_they_differ_in_whom_they_are_about(warnings, expected):
    assert merged(warnings) == (expected or warnings)
