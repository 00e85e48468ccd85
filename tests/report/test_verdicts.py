"""Every output follows a result's verdict, and decides none. The verdicts here are made up."""

import re
from dataclasses import replace
from html import unescape

import pytest

import trinity_sim
from tests.report.samples import conv, write_model
from trinity_sim.results.diff import MemoryChange
from trinity_sim.results.ranges import Range
from trinity_sim.results.record import Table
from trinity_sim.results.sweep import BreakEven

JUDGED = ["run", "footprint", "scenario", "sensitivity"]


def lead(result):
    """Its tone and its text, on which the page, the notebook and the terminal must agree."""
    page, fragment = (
        re.search(r'<p class="verdict (\w+)">(?:<b>(.*?):</b> )?(.*)</p>', html).groups("")
        for html in (result.to_html(), result._repr_html_())
    )
    tone, ruling, said = page
    said = unescape(said)
    assert page == fragment and f"{ruling.upper()} {said}" in " ".join(str(result).split())
    return tone, said


def results_column(sweep):
    designs = sweep.to_html().partition("<h2>The designs")[2].partition("</table>")[0]
    return re.findall(r'</td>\s*<td class="text[^"]*?(?: judged (\w+))?">(.*?)</td>', designs)


def judged(record, standing, probability, **more):
    return replace(
        record, passed=standing == "pass", standing=standing, pass_probability=probability, **more
    )


def with_verdict(sweep, standing, probability):
    points = [judged(p, standing, probability) if p.meets_target else p for p in sweep.points]
    return judged(
        sweep,
        standing,
        probability,
        confidence=0.9,
        points=Table(points),
        verdict=judged(sweep.verdict, standing, probability, confidence=0.9),
        recommended=sweep.verdict.settings if standing == "pass" else None,
    )


@pytest.mark.parametrize("kind", JUDGED)
@pytest.mark.parametrize("standing", ["doubtful", "fail"])
def test_what_has_not_passed_gives_its_reasons_and_is_not_green_anywhere(results, kind, standing):
    result = judged(results[kind], standing, 0.95, failures=("One.", "Two."))
    tone, said = lead(result)
    assert tone == standing and said.endswith("One. Two.")
    assert not re.search(r'class="[\w ]*\bpass"', result.to_html())


@pytest.mark.parametrize("kind", JUDGED)
def test_a_pass_is_green_at_any_chance_and_says_if_it_has_none(results, kind):
    assert lead(judged(results[kind], "pass", 0.6, failures=()))[0] == "pass"
    assert "not worked out" in lead(judged(results[kind], "pass", None, failures=()))[1]


def test_what_was_held_fixed_stands_beside_the_chance(results):
    held = replace(results["run"].uncertainty, held_fixed=("clock",), as_designed=True)
    run = judged(results["run"], "doubtful", 0.61, confidence=0.9, uncertainty=held)
    assert "61% to pass, 90% is needed; as designed; held fixed: clock" in str(run)


def test_a_doubtful_design_is_not_recommended(results):
    sweep = with_verdict(results["product"], "doubtful", 0.6)
    tone, said = lead(sweep)
    assert tone == "doubtful" and "at least 90%. The likeliest is clock=1GHz (doubtful)." in said
    assert "recommended" not in sweep.to_html().lower()


def test_a_sweep_names_each_design_as_its_own_verdict_does():
    """At 2 GB/s its 3.4 MiB of weights alone take 2.2 ms. At 12.8 GB/s its range reaches 2 ms."""
    varied = {"dram.bandwidth": ["2 GB/s", "12.8 GB/s"]}
    sweep = trinity_sim.sweep("mobilenet-v2", varied, target_fps=500, confidence=0.99, jobs=1)
    judged_cells = [cell for cell in results_column(sweep) if cell[0]]
    assert judged_cells == [("fail", "too slow"), ("doubtful", "doubtful, likeliest")]
    assert lead(sweep)[0] == "doubtful" and "held fixed: dram.bandwidth" in str(sweep)


def test_an_overloaded_design_is_called_that_although_its_queue_fills_the_pool(results):
    slow, fast = results["product"].points
    points = Table([judged(slow, "fail", None, fits_pool=False), fast])
    column = results_column(with_verdict(replace(results["product"], points=points), "pass", 0.95))
    assert ("fail", "overloaded") in column and ("pass", "recommended") in column


def test_a_model_is_not_green_on_a_design_that_another_fails(tmp_path):
    light, heavy = (write_model(tmp_path, [conv("a", n)], name=f"n{n}") for n in (8, 1024))
    sweep = trinity_sim.sweep(
        [light, heavy], {"clock": ["100 MHz", "1 GHz"]}, target_fps=2000, check_ranges=False, jobs=1
    )
    assert ("", "meets it alone") in results_column(sweep)


def test_a_sweep_over_a_scenario_goes_from_the_decision_to_the_uncertainty(results):
    turn = BreakEven("dram.bandwidth", 9.1e9, "9.1 GB/s", "holds down to 9.1 GB/s")
    sweep = with_verdict(results["product"], "pass", 0.95)
    html = replace(sweep, verdict=replace(sweep.verdict, break_even=Table([turn]))).to_html()
    in_order = [
        *("Recommended:", "clock=1GHz", "95% to pass", ">Area<", "At the single time", "9.1 GB/s"),
        *("The designs", ">slack<", "Timeline of", "<h2>Power", "<h2>Uncertainty"),
    ]
    places = [html.index(text, html.index("<body>")) for text in in_order]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("bounds", "said"),
    [
        (Range(0.7, 1.8), "Either could be the faster: B takes 0.7 to 1.8 times A's time"),
        (
            Range(1.2, 1.8),
            "B is slower: it takes 1.2 to 1.8 times A's time (80% range), and 1.67",
        ),
        (
            Range(0.5, 0.9991),
            "B is faster: it takes 0.5 to 0.9991 times A's time (80% range). The 1.67 below is "
            "unlikely",
        ),
        (Range(1.2, 1.668), "B is slower: it takes 1.2 to 1.67 times A's time (80% range), and"),
        (None, "B takes 1.67 times A's time, if the assumed parameters hold."),
    ],
)
def test_a_diff_claims_only_what_the_range_of_its_ratio_supports(results, bounds, said):
    diff = replace(results["diff"], latency_ratio=1.67, latency_ratio_range=bounds)
    assert lead(diff)[1].startswith(said) and str(diff).index("(B)") < str(diff).index(said[:6])


@pytest.mark.parametrize(
    ("bounds_s", "said"),
    [
        (Range(1e-3, 3e-3), "2 ms (80% range: 1 ms to 3 ms)"),
        (Range(3e-3, 4e-3), "2 ms (80% range: 3 ms to 4 ms, so 2 ms is unlikely)"),
        (Range(1e-3, 1.5e-3), "2 ms (80% range: 1 ms to 1.5 ms, so 2 ms is unlikely)"),
    ],
)
def test_a_single_time_outside_its_range_is_called_unlikely(results, bounds_s, said):
    totals = replace(results["run"].totals, latency_s=2e-3, latency_range_s=bounds_s)
    assert said in str(replace(results["run"], totals=totals))


def test_a_diff_explains_its_memory_by_parts_and_by_layers(results):
    diff, part = results["diff"], MemoryChange("outputs", 3072, 1024, -2048, "big", "small")
    layer = replace(diff.layers[0], a_name="head", a_output_bytes=3072, b_output_bytes=1024)
    printed = " ".join(str(replace(diff, memory=Table([part]), layers=Table([layer]))).split())
    assert "outputs 3 KiB 1 KiB -2 KiB A: big, B: small" in printed
    assert re.search(r"head [^a-z]*(?:absent |KiB |B )*.* 3 KiB 1 KiB -2 KiB", printed)


def test_every_heading_names_what_was_overridden(results):
    for kind, result in results.items():
        assert "with dram.latency=160 ns" in re.search("<h1>.*</h1>", result.to_html())[0], kind
