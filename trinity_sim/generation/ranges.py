"""The ranges of a reply's times."""

from dataclasses import replace

from trinity_sim.analysis.options import Options
from trinity_sim.analysis.ranges import blend, spread_of, uncertainty_of
from trinity_sim.generation.workload import LanguageModel, Reply
from trinity_sim.hardware import Hardware
from trinity_sim.results.generation import Generation
from trinity_sim.results.ranges import Range


def with_ranges(
    result: Generation, model: LanguageModel, reply: Reply, hardware: Hardware, options: Options
) -> Generation:
    """The later tokens spread like the mean of the first and the last simulated step."""
    prefill = spread_of(model.prefill(reply), hardware, options)
    ends = result.steps[0], result.steps[-1]
    steps = [spread_of(model.decode(reply, end.past_tokens), hardware, options) for end in ends]
    later = blend(steps, [end.latency_s for end in ends])
    whole = blend([prefill, later], [result.first_token_s, result.total_s - result.first_token_s])
    first_s, token_s = (
        prefill.range_of(result.first_token_s),
        later.range_of(1 / result.tokens_per_s),
    )
    return replace(
        result,
        prefill=replace(result.prefill, latency_range_s=first_s),
        decode=replace(result.decode, latency_range_s=steps[0].range_of(result.decode.latency_s)),
        first_token_range_s=first_s,
        tokens_per_s_range=Range(1 / token_s.high, 1 / token_s.low),
        total_range_s=whole.range_of(result.total_s),
        uncertainty=uncertainty_of(whole, hardware),
    )
