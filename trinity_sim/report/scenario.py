"""`scenario`: the verdict, each stream, then the whole product. A sweep shows its parts too."""

from collections.abc import Iterator
from functools import partial

from trinity_sim.document import words
from trinity_sim.document.blocks import Block, Document, Fact, Figure, Metric, Note, Section
from trinity_sim.document.levels import FULL, PAGE
from trinity_sim.document.table import Column, Judged, Table, Tone
from trinity_sim.document.words import count, duration, number, optional, percent, size
from trinity_sim.report import points, verdict
from trinity_sim.report.advice import added_area, rank_column, then
from trinity_sim.report.charts import streams as charts
from trinity_sim.report.charts.requests import timeline
from trinity_sim.report.footprint import memory_metric
from trinity_sim.report.hardware import sources
from trinity_sim.results.scenario import Blocker, Deadline, Latency, ScenarioResult, StreamOutcome

_SCOPE = (
    "Latency runs from a request's submission to its padded outputs in DRAM. It includes "
    "queueing and host fallback, and not the application's packing or the driver's own time."
)
_POLICIES = {"priority": "by priority", "deadline": "least time left first"}
_NONE: list[Deadline | None] = [None]  # A stream without a deadline has a row too.
_STREAM = Column[StreamOutcome]("stream", lambda stream: stream.name, "name")


def document(result: ScenarioResult) -> Document:
    return Document(
        f"{result.name} on {result.hardware.title}",
        [*verdict.lead(result, result.verdict), *_metrics(result)],
        [
            load_section(result, result.standing),
            *advice_section(result),
            *worst_case_section(result),
            timeline_section(result),
            _traffic(result),
            _latencies(result),
            _requests(result),
            Section("The whole product", [*_stream_facts(result), *_product_facts(result)]),
            *verdict.uncertainty_section(result.uncertainty),
        ],
        [Note(result.assumption), Note(_SCOPE, FULL)],
        result.warnings,
        [
            Fact("Scenario", f"{result.name}, SHA-256 with its models {result.sha256}"),
            *sources((stream.model for stream in result.streams), result.hardware),
        ],
    )


def load_section(result: ScenarioResult, standing: Tone) -> Section:
    """A stream that is on time is green only if the whole `standing` is a pass."""
    rows: list[tuple[StreamOutcome, Deadline | None]] = [
        (stream, deadline) for stream in result.streams for deadline in stream.deadlines or _NONE
    ]

    def is_first(row: tuple[StreamOutcome, Deadline | None]) -> bool:
        return not row[1] or row[1] == row[0].deadlines[0]

    table = Table(
        rows,
        [
            Column("stream", lambda row: (row[1] or row[0]).name, "name"),
            Column("result", lambda row: _outcome(*row, standing), "text"),
            Column("load", lambda row: _load(row[0]) if is_first(row) else ""),
            Column("deadline", lambda row: duration(row[1].allowed_s) if row[1] else ""),
            Column("worst case", lambda row: _worst_case(*row)),
            Column("slack", lambda row: _slack(*row)),
            Column("waits for", lambda row: _blocker((row[1] or row[0]).blocked_by), "text"),
            Column("in its layer", lambda row: _layer((row[1] or row[0]).blocked_by), "text", PAGE),
        ],
    )
    blocks: list[Block] = [Figure(partial(charts.loads, result)), table]
    if any(stream.worst_case_s is None for stream in result.streams):
        cause = "Overload leaves" if result.overloaded else "Poisson arrivals leave"
        blocks.append(Note(f"* {cause} it no worst case, so this is its slowest request."))
    note = (
        "The worst case is the longest latency at any alignment that the scenario allows. Where "
        "that takes a search, it includes an allowance for what the search may miss."
    )
    return Section("Load and slack", [Note(note, PAGE), *blocks])


def worst_case_section(result: ScenarioResult) -> Iterator[Section]:
    if result.worst_case_timeline and (tightest := result.tightest):
        note = f'The alignment in which "{tightest.name}" takes longest.'
        note += " It is drawn as simulated, so without any allowance."
        chart = partial(timeline, result, worst_case=True)
        yield Section("The worst case", [Note(note), Figure(chart)], PAGE)


def advice_section(result: ScenarioResult) -> Iterator[Section]:
    if result.advice is None:
        return
    table = Table(
        result.advice,
        [
            rank_column(result.advice),
            Column("change", lambda each: each.change, "prose"),
            Column("then", then, "text"),
            Column("chance", lambda each: optional(words.chance, each.pass_probability)),
            Column("headroom", lambda each: points.headroom(each.headroom, result.lower_bound)),
            Column("area", added_area),
            Column("why", lambda each: each.reason, "prose", FULL),
        ],
    )
    note = "Each change was simulated on its own. Those that pass come first, the cheapest on top."
    yield Section("What to change", [Note(note), table])


def _traffic(result: ScenarioResult) -> Section:
    table = Table(
        result.streams,
        [
            _STREAM,
            Column("alone", lambda stream: _time(stream, stream.alone_s)),
            Column(
                "80% range", lambda each: verdict.span(each.alone_s, each.alone_range_s), "text"
            ),
            Column("mean DRAM", lambda stream: words.bandwidth(stream.dram_bytes_per_s)),
            Column("peak DRAM", lambda stream: words.bandwidth(stream.peak_dram_bytes_per_s)),
        ],
    )
    note = "Alone is the time of one request, or to its first token, without the other streams."
    return Section("Each stream's time and traffic", [Note(note, PAGE), table])


def timeline_section(result: ScenarioResult) -> Section:
    note = (
        "The scenario as it is written. A bar is a request that holds a device. The view "
        "opens on the first late request, or else on the start. Requests that never started are "
        "not drawn."
    )
    if result.timeline_windows_s[1:]:
        note += " Beyond the start, it keeps the first late requests and each stream's slowest."
    if len(result.utilization.devices) > 1:
        note += " Within a row, each device has its own level."
    return Section("Timeline", [Note(note), Figure(partial(timeline, result))], PAGE)


def _metrics(result: ScenarioResult) -> Iterator[Metric]:
    streams, at_least = result.streams, words.at_least(result.lower_bound)
    yield from verdict.chance(result, result.uncertainty)
    if result.standing == "doubtful" and (tightest := result.tightest):
        waits, blocker = "", tightest.blocked_by
        if blocker:
            waits = f", which waits for {blocker.stream}'s layer {blocker.layer}"
        spare = duration(tightest.allowed_s - tightest.taken_s)
        yield Metric("Tightest", f"{spare} to spare", f"for {tightest.name}{waits}")
    if room := points.headroom(result.headroom, result.lower_bound):
        way = "the chip may be so much slower"
        if (result.headroom or 0) < 0:
            way = "all work would have to take so much less time"
        yield Metric("Headroom", room, f"at the single time: {way}")
    failed = sum(stream.missed + stream.cancelled + stream.dropped for stream in streams)
    submitted = words.counted(sum(stream.submitted for stream in streams), "request")
    yield Metric("Late or lost", at_least + count(failed), f"of {submitted}, as it is written")
    if result.load:
        yield Metric("Load", at_least + percent(result.load), "as a share of the NPU's time")
    memory, is_bound = result.memory, result.lower_bound
    yield memory_metric(result.hardware, memory.worst_case_bytes, memory.fits_pool, is_bound)
    mean, peak = map(words.bandwidth, (result.dram_bytes_per_s, result.peak_dram_bytes_per_s))
    yield Metric("DRAM traffic", at_least + mean, f"in the mean, and {peak} over the worst 100 ms")
    peak = f"in the mean, and {number(result.peak_power_w)} W over the worst 100 ms"
    yield Metric("Power", f"{at_least}{number(result.power_w)} W", peak)
    yield Metric("Area", f"{number(result.area_mm2)} mm2", "which like power is a rough estimate")


def _latencies(result: ScenarioResult) -> Section:
    rows: list[tuple[str, Latency, float | None]] = []
    for stream in result.streams:
        first = f"{stream.name}, first token" if stream.tokens else stream.name
        rows.append((first, stream.latency_s, stream.deadline_s))
        if tokens := stream.tokens:
            rows.append((f"{stream.name}, later tokens", tokens.latency_s, tokens.deadline_s))
    table = Table(
        rows,
        [
            Column("latency", lambda row: row[0], "name"),
            Column("mean", lambda row: optional(duration, row[1].mean)),
            Column("p50", lambda row: optional(duration, row[1].p50)),
            Column("p95", lambda row: optional(duration, row[1].p95)),
            Column("p99", lambda row: optional(duration, row[1].p99)),
            Column("max", lambda row: optional(duration, row[1].max)),
            Column("deadline", lambda row: optional(duration, row[2])),
        ],
    )
    return Section("Latency as it is written", [Figure(partial(charts.latencies, result)), table])


def _requests(result: ScenarioResult) -> Section:
    counts = Table(
        result.streams,
        [
            _STREAM,
            Column("priority", lambda stream: stream.priority, "text"),
            Column("offered", lambda stream: optional(_rate, stream.rate_hz)),
            Column("achieved", lambda stream: _rate(stream.achieved_rate_hz)),
            Column("submitted", lambda stream: count(stream.submitted)),
            Column("completed", lambda stream: count(stream.completed)),
            Column("missed", lambda stream: count(stream.missed)),
            Column("cancelled", lambda stream: count(stream.cancelled)),
            Column("dropped", lambda stream: count(stream.dropped)),
        ],
    )
    times = Table(
        result.streams,
        [
            _STREAM,
            Column("mean waiting", lambda stream: optional(duration, stream.waiting_s)),
            Column("mean running", lambda stream: optional(duration, stream.running_s)),
            Column("uninterruptible", lambda stream: duration(stream.uninterruptible_s)),
            Column("preempted", _preemptions),
        ],
    )
    return Section("Requests", [counts, times], FULL)


def _stream_facts(result: ScenarioResult) -> Iterator[Fact]:
    leaders = {stream.name: stream.after for stream in result.streams}
    for stream in result.streams:
        if (chain_s := stream.chain_latency_s) and stream.completed:
            chain = [stream.name]
            while leader := leaders[chain[0]]:
                chain.insert(0, leader)
            mean, p99, most = (duration(s or 0) for s in (chain_s.mean, chain_s.p99, chain_s.max))
            times = f"mean {mean}, p99 {p99}, max {most}"
            yield Fact("Chain", f"{' > '.join(chain)}, end to end: {times}")
        if (tokens := stream.tokens) and tokens.tokens_per_s:
            yield Fact(
                "Tokens",
                f"{stream.name}: {number(tokens.tokens_per_s)} a second; generating "
                f"{tokens.new_tokens:,} takes {duration(tokens.reply_s.mean or 0)}",
            )
        if epochs := stream.epochs:
            samples = sum(epoch.samples for epoch in epochs)
            emitted = sum(len(epoch.emitted_at) for epoch in epochs)
            yield Fact(
                "Epochs",
                f"{stream.name}: {len(epochs):,} by {duration(epochs[-1].end_s)}; "
                f"samples {samples:,}, results emitted {emitted:,}",
            )


def _product_facts(result: ScenarioResult) -> Iterator[Fact]:
    busy, parts = result.utilization, result.memory.peak_parts
    devices = (
        f"{'devices' if busy.devices[1:] else 'device'} {' and '.join(map(percent, busy.devices))}"
    )
    yield Fact("Busy", f"{devices}, DRAM {percent(busy.dram)}, host {percent(busy.host)}")
    resident, in_flight = size(parts["resident"]), size(parts["in_flight"])
    yield Fact("In DRAM", f"at peak, {resident} resident and {in_flight} for requests in flight")
    arrivals = f"{duration(result.duration_s)} of arrivals, " if result.duration_s else ""
    yield Fact(
        "Run",
        f"{arrivals}done by {duration(result.end_s)}; {_POLICIES[result.policy]}, "
        f"{'with' if result.preemption else 'without'} preemption; seed {result.seed}",
    )


def _outcome(stream: StreamOutcome, deadline: Deadline | None, standing: Tone) -> Judged:
    is_other_part = deadline and deadline.usage <= 1 and any(d.usage > 1 for d in stream.deadlines)
    if not stream.holds and not is_other_part:
        late = deadline.late if deadline else stream.missed
        return Judged(charts.failures(stream, late) or "can miss", "fail")
    if stream.lower_bound:
        return Judged("a lower bound", "fail")
    if not deadline:
        return Judged("untested" if stream.deadline_s else "no deadline")
    return Judged("on time", "pass" if standing == "pass" else None)


def _load(stream: StreamOutcome) -> str:
    return _at_least(stream) + percent(stream.load) if stream.load else ""


def _worst_case(stream: StreamOutcome, deadline: Deadline | None) -> str:
    taken_s = deadline.taken_s if deadline else stream.worst_case_s or stream.latency_s.max
    mark = "*" if stream.worst_case_s is None else ""
    return _time(stream, taken_s) + mark if taken_s else ""


def _slack(stream: StreamOutcome, deadline: Deadline | None) -> str:
    if not deadline:
        return ""
    return words.at_most(stream.lower_bound) + duration(deadline.allowed_s - deadline.taken_s)


def _blocker(blocker: Blocker | None) -> str:
    return f"{words.shorten(blocker.stream, 14)}, {duration(blocker.time_s)}" if blocker else ""


def _layer(blocker: Blocker | None) -> str:
    return f"{blocker.layer}, {duration(blocker.layer_time_s)}" if blocker and blocker.layer else ""


def _preemptions(stream: StreamOutcome) -> str:
    if not stream.preemptions:
        return "0"
    return f"{stream.preemptions:,} x {duration(stream.preemption_s / stream.preemptions)}"


def _at_least(stream: StreamOutcome) -> str:
    return words.at_least(stream.lower_bound)


def _time(stream: StreamOutcome, seconds: float) -> str:
    return _at_least(stream) + duration(seconds)


def _rate(rate_hz: float) -> str:
    return f"{number(rate_hz)} Hz"
