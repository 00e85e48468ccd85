"""A scenario's margin by hand, and its probability against those that `run` gives one model."""

import json

import pytest
from click.testing import CliRunner

import trinity_sim
from tests.generation.samples import TINY
from tests.scenarios.alignments import simulated_probability
from tests.scenarios.products import once
from trinity_sim.analysis.models import load_model
from trinity_sim.analysis.options import Options, sizes_of
from trinity_sim.cli import cli
from trinity_sim.hardware import load_hardware
from trinity_sim.uncertainty.distribution import Distribution
from trinity_sim.uncertainty.forecast import distribution_of


def slowdown(product, *streams, **keys):
    return 1 + product.run(*streams, **keys).headroom


def probability(product, *streams, **keys):
    return product.run(*streams, check_ranges=True, **keys).pass_probability


@pytest.fixture(scope="module")
def unit_s(product):
    return product.alone_s("compute")


@pytest.mark.parametrize("times", [0.5, 1.3, 4])
def test_one_stream_has_the_probability_and_the_range_of_its_run(product, unit_s, times):
    run = product.alone("compute", max_latency=times * unit_s)
    result = product.run(once("compute", deadline=times * unit_s), check_ranges=True)
    assert result.pass_probability == pytest.approx(run.totals.pass_probability, abs=0.005)
    assert result.streams[0].alone_range_s == run.totals.latency_range_s
    assert result.uncertainty.unknowns[0].key == run.uncertainty.unknowns[0].key


@pytest.mark.parametrize("limit", ["deadline", "timeout"])
@pytest.mark.parametrize("times", [1.2, 3])
def test_the_second_of_two_needs_twice_its_time(product, unit_s, limit, times):
    found = slowdown(product, once("compute"), once("compute", **{limit: times * unit_s}))
    assert found == pytest.approx(times / 2, rel=0.01)


@pytest.mark.parametrize("load", [0.25, 2])
def test_without_deadlines_the_load_is_the_limit(product, unit_s, load):
    stream = {"model": "compute", "rate": load / unit_s}
    assert slowdown(product, stream, duration=20 * unit_s) == pytest.approx(1 / load, rel=0.01)


def test_a_wait_that_only_a_slower_chip_has(product, unit_s):
    # k times slower, the second waits k - 1.2 and runs k, and the search's allowance adds 8%.
    second = once("compute", offset=1.2 * unit_s, deadline=2 * unit_s)
    assert slowdown(product, once("compute", offset=0), second) == pytest.approx(
        (2 / 1.08 + 1.2) / 2, rel=0.005
    )


def test_a_queue_limit_drops_as_soon_as_the_device_is_busy(product, unit_s):
    second = once("compute", offset=2.5 * unit_s, queue_limit=0)
    assert slowdown(product, once("compute", offset=0), second) == pytest.approx(2.5, rel=0.01)


def test_a_token_deadline_is_a_limit(product):
    (product.folder / "language").write_text(json.dumps(TINY))
    stream = once("language", prompt_tokens=16, new_tokens=4)
    gap_s = product.run(stream).streams[0].tokens.latency_s.max
    assert slowdown(product, stream | {"token_deadline": 2 * gap_s}) == pytest.approx(2, rel=0.01)


def test_chance_arrivals_have_the_margin_that_whole_runs_show(product, unit_s):
    def stream(slowdown):
        times = {"rate": 0.1 * slowdown / unit_s, "deadline": 6 * unit_s / slowdown}
        return {"model": "compute", "arrivals": "poisson", **times}

    duration_s = 30_000 * unit_s
    found = slowdown(product, stream(1), duration=duration_s)
    for times, passes in ((0.99 * found, True), (1.01 * found, False)):
        assert product.run(stream(times), duration=duration_s / times).passed == passes


def test_a_draw_slows_the_wait_as_it_does_the_model_that_is_waited_for(product):
    models, hardware = ("bandwidth", "compute"), load_hardware("triv2-8tops")
    alone_s = [product.alone_s(model) for model in models]
    first, second = (
        distribution_of(load_model(product.folder / model, sizes_of()), hardware, Options())
        for model in models
    )
    together = Distribution(
        first.slowdowns * alone_s[0] + second.slowdowns * alone_s[1], first.error
    )
    deadline_s = 1.7 * sum(alone_s)
    found = probability(product, once(models[0]), once(models[1], deadline=deadline_s))
    assert found == pytest.approx(together.chances(deadline_s).mean(), abs=0.005)
    assert abs(found - second.chances(1.7).mean()) > 0.05


def test_a_wait_to_preempt_follows_the_other_models_stretches(product):
    # A tiny model's own time is mostly fixed costs in a draw, which its wait knows nothing of.
    streams = once("tiny", priority="high"), once("compute")
    deadline_s = 1.5 * product.run(*streams).streams[0].worst_case_s
    file = product.write(streams[0] | {"deadline": deadline_s}, streams[1])
    result = trinity_sim.scenario(file)
    assert result.pass_probability == pytest.approx(simulated_probability(file, result, 4), abs=0.1)


def test_what_no_speed_can_mend_has_no_chance(product):
    assert probability(product, once("tiny"), overrides={"dram.pool": "1KiB"}) == 0
    silent = once("tiny", rate=1e-9, arrivals="poisson", deadline="1 s")
    assert probability(product, once("tiny"), silent) == 0


def test_what_has_no_limit_is_sure(product):
    trainer = {"model": "tiny", "epochs": 1, "training_samples": 2}
    assert probability(product, trainer, duration=None) > 0.99


def test_a_lower_bound_has_no_probability(product):
    assert probability(product, once("metadata", deadline="1 s")) is None


@pytest.mark.parametrize(
    ("times", "options", "label"),
    [(1.01, [], "DOUBTFUL"), (1.01, ["--no-ranges"], "PASS"), (50, [], "PASS")],
)
def test_a_doubtful_pass_is_called_that_and_fails_the_gate(product, unit_s, times, options, label):
    file = product.write(once("compute", deadline=times * unit_s))
    done = CliRunner().invoke(cli, ["scenario", str(file), "--require-deadlines", *options])
    assert (done.exit_code, done.stdout.splitlines()[2].split()[0]) == (label != "PASS", label)
    assert ("Chance" in done.stdout) == ("80% range" in done.stdout) == (not options)
