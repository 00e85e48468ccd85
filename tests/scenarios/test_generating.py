"""Streams that generate tokens."""

import json
import re

import pytest
from pytest import approx

import trinity_sim
from tests.generation.samples import TINY
from tests.scenarios.products import once
from trinity_sim import TrinitySimError

TOKENS = {"prompt_tokens": 64, "new_tokens": 8}


@pytest.fixture(scope="module")
def alone(product):
    (product.folder / "chat").mkdir()
    (product.folder / "chat" / "config.json").write_text(json.dumps(TINY))
    return trinity_sim.generate(TINY, **TOKENS, check_ranges=False)


def generation(**keys):
    return once("chat", **TOKENS | keys)


@pytest.mark.parametrize("exact", [False, True])
def test_a_lone_stream_takes_the_time_and_the_memory_of_generate(product, alone, exact):
    result = product.run(generation(rate=2), exact=exact)
    (stream,) = result.streams
    assert (stream.completed, stream.tokens.later, stream.waiting_s) == (2, 2 * 7, 0)
    assert stream.latency_s.max == stream.alone_s == approx(alone.first_token_s, rel=0.01)
    assert stream.tokens.tokens_per_s == approx(alone.tokens_per_s, rel=0.01)
    assert result.load == approx(2 * alone.total_s, rel=0.01)
    assert result.memory.peak_bytes == alone.dram_footprint_bytes


def test_the_first_token_and_the_later_ones_have_their_own_deadlines(product, alone):
    first_s, later_s = alone.first_token_s, alone.decode.latency_s

    def run(first, later):
        result = product.run(generation(deadline=first * first_s, token_deadline=later * later_s))
        (stream,) = result.streams
        late = (stream.tokens.late_first, stream.tokens.late_later)
        assert re.findall(r"tokens? +(\d+) late", str(result)) == [str(n) for n in late if n]
        return result.verdict, (stream.missed, *late)

    assert run(1.01, 1.2)[1] == (0, 0, 0)
    verdict, counts = run(0.99, 1.2)
    assert counts == (1, 1, 0) and "misses its first token's deadline" in verdict
    verdict, counts = run(1.01, 0.8)
    assert counts == (1, 0, 7) and "in 7 of 7 later tokens" in verdict


@pytest.mark.parametrize(("priority", "preemptions"), [("high", 1), ("mid", 0)])
def test_video_cuts_in_within_a_token_or_else_between_two(product, alone, priority, preemptions):
    token_s, frame_s = alone.decode.latency_s, product.alone_s("compute")
    video = once("compute", priority=priority, offset=alone.first_token_s + token_s / 4)
    chat, frames = product.run(generation(priority="low"), video).streams
    assert chat.preemptions == preemptions
    if preemptions:
        assert frames.waiting_s < token_s / 2
    else:
        assert frames.waiting_s == approx(token_s * 3 / 4, rel=0.01)
    assert chat.tokens.latency_s.max == approx(token_s + frame_s, rel=0.05)


def test_under_the_deadline_policy_each_token_is_due_after_the_last(product, alone):
    token_s = alone.decode.latency_s
    video = once("compute", deadline=0.1, offset=alone.first_token_s + token_s / 2)

    def frame_waiting_s(token_deadline):
        chat = generation(deadline=0.01, token_deadline=token_deadline)
        return product.run(chat, video, policy="deadline").streams[1].waiting_s

    assert frame_waiting_s(0.2) < token_s / 2
    assert frame_waiting_s(0.05) == approx(6.5 * token_s, rel=0.05)


def test_a_timeout_ends_a_reply_midway_and_frees_its_memory(product, alone):
    timeout_s = alone.first_token_s + 2.5 * alone.decode.latency_s
    result = product.run(generation(rate=3, timeout=timeout_s))
    assert (result.streams[0].cancelled, result.streams[0].completed) == (3, 0)
    assert 3 * timeout_s < result.utilization.devices[0] < 3 * (timeout_s + alone.decode.latency_s)
    assert result.memory.peak_bytes == alone.dram_footprint_bytes


def test_a_streams_own_weights_win_over_the_option(product, alone):
    def resident_bytes(stream, weights):
        result = trinity_sim.scenario(product.write(stream), weights=weights, check_ranges=False)
        return result.memory.peak_parts["resident"]

    assert resident_bytes(generation(weights="int4"), "int8") == resident_bytes(
        generation(), "int4"
    )
    assert resident_bytes(generation(), "int4") < 0.6 * resident_bytes(generation(), "int8")


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (once("chat"), "prompt_tokens and new_tokens"),
        (once("chat", prompt_tokens=4), "Give both, or neither"),
        (once("tiny", **TOKENS), "cannot generate tokens"),
        (once("tiny", token_deadline=1), "token_deadline is not for a stream without new_tokens"),
        (generation(trips=2), "trips is not for a stream with new_tokens"),
        (generation(weights="int3"), 'unknown weights "int3"'),
        (generation(rate=100, new_tokens=10**6), "the limit is 20,000,000"),
    ],
)
def test_refusals(product, alone, stream, message):
    with pytest.raises(TrinitySimError, match=message):
        product.run(stream)
