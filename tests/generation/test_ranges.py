"""The ranges of a reply, which come from a graph whose equal blocks are rolled into loops."""

from dataclasses import replace

import pytest

import trinity_sim
from tests.generation.samples import TINY
from trinity_sim.analysis.options import Options
from trinity_sim.experiments.generation.workload import GenerationSpec, LanguageModel
from trinity_sim.hardware import load_hardware
from trinity_sim.readers import model_bytes
from trinity_sim.uncertainty.forecast import distribution_of

WINDOWED = TINY | {
    "model_type": "gemma3_text",
    "num_hidden_layers": 7,
    "head_dim": 32,
    "sliding_window": 16,
}


@pytest.mark.parametrize("source", [TINY, WINDOWED, "transcriber"])
def test_rolled_blocks_do_the_same_work(source):
    model, generation = LanguageModel(*model_bytes(source)), GenerationSpec(30, 10)
    for step in (model.prefill(generation), model.decode(generation, 35)):
        rolled, whole = step.rolled().ops, step.content.ops
        assert len(rolled) < len(whole)
        assert sum(op.macs * op.trips for op in rolled) == sum(op.macs for op in whole)


def test_rolling_hardly_moves_the_range():
    step = LanguageModel(*model_bytes(WINDOWED)).prefill(GenerationSpec(200, 1))
    rolled, whole = (
        distribution_of(each, load_hardware(), Options()).range_of(1).to_dict()
        for each in (step, replace(step, rolled=lambda: None))
    )
    assert rolled == pytest.approx(whole, rel=0.1)


def test_a_known_bus_leaves_later_tokens_little_doubt():
    bus = {
        "dram.bandwidth": "4 GB/s",
        "dram.efficiency": 0.8,
        "dram.background_bandwidth": 0,
        "dma.bytes_per_cycle": 64,
    }
    assumed, known = (
        trinity_sim.generate("assistant", overrides=each, prompt_tokens=8, new_tokens=4)
        for each in (None, bus)
    )
    assert assumed.tokens_per_s_range.high / assumed.tokens_per_s_range.low > 2.5
    bounds = known.tokens_per_s_range
    assert known.tokens_per_s / 1.4 < bounds.low < known.tokens_per_s < bounds.high
    assert known.total_range_s.low < known.total_s < known.total_range_s.high
