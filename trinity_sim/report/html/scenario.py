"""The page of `scenario`."""

from functools import partial

from trinity_sim.report import words
from trinity_sim.report.html.parts import NAME_WIDTH, Card, Page, Rows, Section
from trinity_sim.report.plots.streams import latencies
from trinity_sim.report.text.scenario import (
    COUNT_HEADINGS,
    SCOPE,
    count_rows,
    product_facts,
    stream_facts,
    time_cell,
)
from trinity_sim.report.words import percent, shorten, size
from trinity_sim.results.scenario import ScenarioResult

_TIMES = ("mean", "p50", "p95", "p99", "max", "deadline", "waiting", "running", "alone")


def scenario_page(result: ScenarioResult) -> Page:
    streams, memory = result.streams, result.memory
    failed = sum(stream.missed + stream.cancelled + stream.dropped for stream in streams)
    submitted = sum(stream.submitted for stream in streams)
    at_least = words.at_least(result.lower_bound)
    times = [
        [
            shorten(s.name, NAME_WIDTH),
            *map(time_cell, s.latency_s.to_dict().values()),
            *map(time_cell, (s.deadline_s, s.waiting_s, s.running_s, s.alone_s)),
            f"{s.preemptions:,}",
        ]
        for s in streams
    ]
    first, *others = result.failures or (result.verdict,)
    return Page(
        f"{result.name} on {result.hardware.title}",
        f"{'Pass' if result.passed else 'Fail'}: {first}",
        "good" if result.passed else "bad",
        cards=[
            Card("Late or lost", f"{at_least}{failed:,}", f"of {submitted:,} requests"),
            Card("Busiest device", percent(max(result.utilization.devices)), "of the time"),
            Card("DRAM bandwidth", percent(result.utilization.dram), "in use"),
            Card(
                "Peak memory",
                at_least + size(memory.peak_bytes),
                f"{percent(memory.peak_bytes, memory.pool_bytes)} of the pool",
            ),
        ],
        facts=[
            *(("Also", text) for text in others),
            *stream_facts(result),
            *product_facts(result),
        ],
        notes=[result.assumption, SCOPE],
        warnings=result.warnings,
        summary=Rows(COUNT_HEADINGS, count_rows(result, NAME_WIDTH)),
        sections=[
            Section(
                "Latency against deadlines",
                "Waiting and running are means. Alone is the latency without the other streams.",
                [partial(latencies, result)],
                [Rows(["stream", *(f">{name}" for name in (*_TIMES, "preempted"))], times)],
            )
        ],
        hardware=[result.hardware],
        models=list(dict.fromkeys(stream.model for stream in streams)),
        sources=[("Scenario", f"{result.name}, SHA-256 with its models {result.sha256}")],
    )
