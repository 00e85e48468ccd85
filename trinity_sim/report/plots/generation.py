"""A language model against the length of its context."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from trinity_sim.arguments import public
from trinity_sim.report.plots import style
from trinity_sim.report.words import BOUNDS
from trinity_sim.results.generation import Generation

_COLORS = (style.BLUE, style.ORANGE, style.GREEN, style.PINK, style.SKY, style.RED, style.GREY)
_MARKS = dict(zip(BOUNDS, zip("osD^vPX", _COLORS, strict=True), strict=False))


@public
def first_token(generation: Generation, ax: Axes | None = None) -> Axes:
    """The time to the first token for prompts of several lengths, and what bounds it."""
    points, ax = generation.by_context(), style.prepared(ax, 3)
    _by_bound(ax, [(p.context_tokens, p.first_token_s * 1e3, p.prefill_bound) for p in points])
    ax.set(ylabel="Time to the first token (ms)", yscale="log")
    style.plain_log_ticks(ax.yaxis)
    return _against_tokens(ax, generation, "Tokens in the prompt")


@public
def token_rate(generation: Generation, ax: Axes | None = None) -> Axes:
    """Tokens a second as the cache grows, and what bounds them."""
    points, ax = generation.by_context(), style.prepared(ax, 3)
    _by_bound(ax, [(p.context_tokens, p.tokens_per_s, p.decode_bound) for p in points])
    ax.set(ylabel="Speed (tokens a second)", ylim=(0, 1.1 * max(p.tokens_per_s for p in points)))
    return _against_tokens(ax, generation, "Tokens in the cache")


@public
def context_memory(generation: Generation, ax: Axes | None = None) -> Axes:
    """The weights, the cache and all else in DRAM as the context grows, against the pool."""
    points, ax = generation.by_context(), style.prepared(ax, 3)
    pool, weights = generation.hardware.number("dram.pool"), generation.weight_bytes
    unit, scale = style.unit_for(points[-1].dram_footprint_bytes, style.SIZE_UNITS)
    parts = [
        (weights, p.cache_bytes, p.dram_footprint_bytes - weights - p.cache_bytes) for p in points
    ]
    ax.stackplot(
        [point.context_tokens for point in points],
        [[size / scale for size in part] for part in zip(*parts, strict=True)],
        labels=("weights", "cache", "the rest"),
        colors=(style.BLUE, style.ORANGE, style.GREY),
    )
    ax.axhline(pool / scale, color=style.RED, label="pool")
    ax.set_ylabel(f"DRAM ({unit})")
    return _against_tokens(ax, generation, "Tokens in the prompt")


def _by_bound(ax: Axes, points: Sequence[tuple[int, float, str]]) -> None:
    tokens, values, bounds = zip(*points, strict=True)
    ax.plot(tokens, values, color=style.GREY)
    for bound in dict.fromkeys(bounds):
        marker, color = _MARKS[bound]
        own = [point[:2] for point in points if point[2] == bound]
        ax.plot(*zip(*own, strict=True), marker, color=color, label=f"bound by {BOUNDS[bound]}")


def _against_tokens(ax: Axes, generation: Generation, label: str) -> Axes:
    ax.axvline(generation.prompt_tokens, color=style.BLACK, linestyle=":", label="this prompt")
    ax.set(xlabel=label, xscale="log")
    ax.grid(color=style.PALE)
    style.plain_log_ticks(ax.xaxis)
    style.legend(ax)
    return ax
