"""`plan --maximize`: the largest size that passes, and why each larger one does not."""

from collections.abc import Iterator
from functools import partial

from trinity_sim.document import words
from trinity_sim.document.blocks import Block, Document, Fact, Lead, Metric, Note, Section
from trinity_sim.document.levels import FULL
from trinity_sim.document.table import Column, Excerpt, Judged, Table
from trinity_sim.document.words import BOUNDS, duration, number, optional, size
from trinity_sim.report import verdict
from trinity_sim.report.hardware import sources
from trinity_sim.report.points import assignments, headroom
from trinity_sim.results.maximize import LargestModel, TriedSize
from trinity_sim.results.sweep import ChosenDesign

_ROWS_SHOWN = 8


def document(result: LargestModel) -> Document:
    head: list[Block] = [_lead(result)]
    if result.chosen and result.verdict:
        head += [*_metrics(result, result.chosen, result.verdict), *_facts(result, result.verdict)]
    return Document(
        f"The largest {'+'.join(result.varied)} of {', '.join(result.models)} on "
        f"{result.hardware.title}",
        head,
        [_sizes(result), *verdict.uncertainty_section(result.uncertainty)],
        [Note(result.assumption)],
        result.warnings,
        [
            *(Fact("Model", f"{name}, SHA-256 {digest}") for name, digest in result.sha256.items()),
            *sources([], result.hardware),
        ],
    )


def _lead(result: LargestModel) -> Lead:
    values = next(iter(result.varied.values()))
    among = f"{words.counted(len(values), 'value')} from {values[0]} to {values[-1]}"
    if not result.chosen:
        return Lead(f"The chip can run none of {among}. {result.failures[0]}", "No size", "fail")
    goal, chosen = _goal(result), assignments(result.chosen.labels)
    if result.confidence and result.pass_probability is not None:
        goal += f" with a chance of at least {verdict.confidence(result.confidence)}"
    if not result.passed:
        role = "likeliest" if result.standing == "doubtful" else "closest"
        said = f"None of {among} meets {goal}. The {role} is {chosen}."
        return Lead(said, "No size", result.standing)
    said = f"{chosen} is the largest of {among} that fits the pool and meets {goal}."
    if not result.alternatives:
        said += " It is the top of the range, so a larger one may pass too."
    if result.chosen.headroom is not None:
        said += verdict.proviso(result)
    return Lead(said, "Largest", result.standing)


def _goal(result: LargestModel) -> str:
    demands = [
        optional("{:g} frames a second".format, result.target_fps),
        optional("{:g} tokens a second".format, result.target_tokens),
        optional(lambda limit: f"a latency of {duration(limit)}", result.max_latency_s),
        optional(lambda limit: f"a budget of {size(limit)}", result.max_memory_bytes),
    ]
    return " and ".join(filter(None, demands)) or "every deadline"


def _metrics(result: LargestModel, chosen: TriedSize, design: ChosenDesign) -> Iterator[Metric]:
    yield from verdict.chance(result, result.uncertainty)
    at_least, at_most = words.at_least(design.lower_bound), words.at_most(design.lower_bound)
    if spare := headroom(design.headroom, design.lower_bound):
        on_model = f"on {design.limiting_model}" if result.models[1:] else ""
        yield Metric("Headroom", spare, on_model)
    if (speed := chosen.fps or chosen.tokens_per_s) and chosen.latency_s:
        yield Metric(
            "Latency" if chosen.fps else "First token",
            at_least + duration(chosen.latency_s),
            f"{at_most}{number(speed)} {'frames' if chosen.fps else 'tokens'} a second",
            verdict.span(chosen.latency_s, chosen.latency_range_s),
        )
    yield Metric(
        "Memory",
        at_least + size(chosen.dram_footprint_bytes or 0),
        "in the DRAM pool" if design.fits_pool else "OVER the DRAM pool",
    )


def _facts(result: LargestModel, design: ChosenDesign) -> Iterator[Fact]:
    if design.bound:
        generates = any(each.tokens_per_s for each in result.sizes)
        yield Fact("Bound by", BOUNDS[design.bound] + (", in later tokens" if generates else ""))
    if not result.passed:
        yield Fact("Why", " ".join(result.failures))
    elif result.alternatives:
        following = result.alternatives[0]
        yield Fact("Next", f"{assignments(following.labels)}: {following.reason}")


def _sizes(result: LargestModel) -> Section:
    def outcome(tried: TriedSize) -> Judged:
        if tried.latency_s is None and tried.dram_footprint_bytes is None:
            return Judged("cannot run", "fail")
        if tried.lower_bound:
            return Judged("a lower bound", "fail")
        said = {"pass": "passes", "doubtful": "doubtful"}.get(tried.standing or "", "fails")
        return Judged(said, tried.standing)

    rows = result.sizes
    time = "first token" if any(each.tokens_per_s for each in rows) else "latency"
    if not any(each.fps or each.tokens_per_s for each in rows):
        time = "slowest"
    chance = partial(words.chance, confidence=result.confidence)
    columns: list[Column[TriedSize]] = [
        *(Column(key, partial(_label, key), "name") for key in result.varied),
        Column("result", outcome, "text"),
        Column("chance", lambda each: optional(chance, each.pass_probability)),
        Column("headroom", lambda each: headroom(each.headroom, each.lower_bound)),
        Column(time, lambda each: optional(duration, each.latency_s)),
        Column("fps", lambda each: optional(number, each.fps)),
        Column("tokens/s", lambda each: optional(number, each.tokens_per_s)),
        Column("DRAM", lambda each: optional(size, each.dram_footprint_bytes)),
        Column("why not", lambda each: each.reason, "prose", FULL),
    ]
    left_out = f"The first {_ROWS_SHOWN} of {len(rows):,} sizes tried; --all shows all."
    blocks: list[Block] = [Table(rows, columns, Excerpt(rows[:_ROWS_SHOWN], left_out))]
    if result.passed:
        blocks.append(Note("Smaller sizes were not tried, and padding can make one fail."))
    return Section("The sizes", blocks)


def _label(key: str, tried: TriedSize) -> str:
    return tried.labels[key]
