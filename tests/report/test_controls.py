"""A page's controls, driven with a real browser's mouse, finger and keys."""

from dataclasses import replace

import pytest

import trinity_sim
from tests.report.samples import conv, write_model
from tests.report.test_html import SHOWN
from trinity_sim.report.html.parts import Page, Rows, Section
from trinity_sim.report.html.rendering import render, scripts
from trinity_sim.results.scenario import DeviceSpan

ASCENDING = [
    ["-3 ms", "0", "900 us", "at least 1.2 ms", "1 s", "1,100 s", "absent"],
    ["1,000 B", "512 KiB", "1 MiB", "1,020 MiB", "1 GiB"],
    ["800 MB/s", "6.4 GB/s", "12.8 GB/s"],
    ["-97%", "under 1%", "9.5%", "64%", "over 99%", "1,200%"],
    ["1e-07", "0.5", "2", "1.5e+06"],
    ["conv2", "conv10", "dense"],
]


def table_page(cells):
    rows = Rows(["value"], [[cell] for cell in cells])
    page = Page("page", sections=[Section("section", tables=[rows])])
    return render("report.html", page=page, command=None, scripts=scripts())


@pytest.fixture
def timeline(results):
    """A request of 2 ms every 10 ms for a second. The first 40 are in view."""
    spans = [DeviceSpan(0, n + 1, 0, n / 100, n / 100 + 0.002, n / 100, False) for n in range(100)]
    return replace(results["scenario"], timeline=tuple(spans)).to_html()


@pytest.mark.parametrize("ascending", ASCENDING)
def test_a_table_sorts_by_value_with_blanks_last(browser, tmp_path, ascending):
    browser.show(tmp_path, table_page(["-", *ascending[1::2], *ascending[::2]]))
    browser.click("th button")
    assert browser.texts(".wide td") == [*ascending, "-"]
    browser.click("th button")
    assert browser.texts(".wide td") == [*reversed(ascending), "-"]


def test_a_folded_table_opens_and_filters(browser, tmp_path):
    layers = [conv(f"Layer{n}", 8, 1) for n in range(12)]
    browser.show(tmp_path, trinity_sim.simulate(write_model(tmp_path, layers)).to_html())
    names = "details td:first-child"
    assert browser.texts(names) == []
    browser.click("summary")
    assert len(browser.texts(names)) == 12
    browser.click("details input")
    browser.type("conv layer1")
    assert browser.texts(names) == ["Layer1", "Layer10", "Layer11"]
    assert browser.texts("details output") == ['3 of 12 rows have "conv layer1"']


def test_a_mark_tells_its_values_to_the_mouse_and_to_the_keys(browser, tmp_path, timeline):
    browser.show(tmp_path, timeline)
    browser.hover("[data-tip*='request 3']")
    assert browser.texts(".tip") == [f"{SHOWN}, request 3\nruns 2 ms from 20 ms"]
    browser.click("[data-tip*='request 3']")
    browser.press("ArrowRight")
    assert browser.texts(".tip") == [f"{SHOWN}, request 4\nruns 2 ms from 30 ms"]
    browser.press("Escape")
    assert browser.texts(".tip") == []


def test_a_finger_need_only_come_near_a_mark(browser, tmp_path, timeline):
    browser.show(tmp_path, timeline, 390)
    browser.tap("[data-tip*='request 39']", right_px=2)  # A bar is about a pixel wide.
    assert "request 39" in browser.texts(".tip")[0]
    assert browser.evaluate("document.querySelector('.tip').getBoundingClientRect().right") < 390
    browser.tap("h1")
    assert browser.texts(".tip") == []


def test_a_timeline_zooms_pans_and_resets(browser, tmp_path, timeline):
    def ticks():
        return browser.texts("[data-zoom] .ticks span")

    def offset_px(tick, request):
        """From a tick to the middle of the request that starts there."""
        label = f"[data-zoom] .ticks span:nth-child({ticks().index(tick) + 1})"
        return browser.middle(f"[data-tip*='request {request}']")[0] - browser.middle(label)[0]

    browser.show(tmp_path, timeline)
    assert ticks() == ["0", "100", "200", "300"]
    half_bar_px = offset_px("200", 21)
    browser.click("[aria-label='Zoom in']")
    assert ticks() == ["100", "150", "200", "250"]
    assert offset_px("200", 21) == pytest.approx(2 * half_bar_px, abs=0.5) and half_bar_px > 1
    browser.drag("[data-zoom] .frame", -300)  # About 70 ms.
    assert ticks() == ["200", "250", "300", "350"]
    for key in "---":
        browser.press(key)
    assert ticks() == ["0", "200", "400", "600", "800"]
    browser.click("[aria-label='Reset']")
    assert ticks() == ["0", "100", "200", "300"]


def test_without_scripts_all_is_shown_and_no_control_is_dead(browser, tmp_path, timeline):
    parts = "h1, h2, .verdict, td, .ticks span, .y span"
    browser.show(tmp_path, timeline)
    with_scripts = browser.texts(parts)
    assert browser.texts("button")
    browser.show(tmp_path, timeline, scripts=False)
    assert browser.texts(parts) == with_scripts and browser.texts("button, input") == []
