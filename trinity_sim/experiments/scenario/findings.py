"""What went wrong in a scenario, in sentences, and what was assumed on the way."""

from collections.abc import Iterator, Sequence

from trinity_sim.analysis.runs import EXTRAPOLATED
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.experiments.scenario.description import Scenario
from trinity_sim.experiments.scenario.plans import Plan
from trinity_sim.experiments.scenario.requests import Part, Queue, Span
from trinity_sim.experiments.scenario.worst_case.assessment import Assessment
from trinity_sim.experiments.scenario.worst_case.causes import blocker_of
from trinity_sim.experiments.scenario.worst_case.witness import Witness
from trinity_sim.hardware import Hardware
from trinity_sim.results.record import Verdict
from trinity_sim.results.scenario import Blocker, ScenarioResult, StreamOutcome
from trinity_sim.units import format_quantity

FLATTERED = warning(
    "Latency and energy count only completed requests, so they flatter a design that cancels or "
    "drops some."
)


def failures(
    scenario: Scenario, result: ScenarioResult, plans: Sequence[Plan], assessment: Assessment
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that a quicker chip would mend, and those that it would not. Each names its cause."""
    misses, obstacles, memory = [], [], result.memory
    peak_bytes, pool_bytes = memory.worst_case_bytes, memory.pool_bytes
    peak, over, pool = (
        format_quantity(size, "size") for size in (peak_bytes, peak_bytes - pool_bytes, pool_bytes)
    )
    one_each_bytes = sum(p.resident_bytes + p.port_bytes + p.working_bytes for p in plans)
    # A larger pool would not help there, so it is no failure of its own.
    is_backlog = result.overloaded and one_each_bytes <= pool_bytes < peak_bytes
    if result.overloaded:
        heaviest = max(result.streams, key=lambda stream: stream.load)
        backlog = f" Requests pile up until they take {peak} of memory." if is_backlog else ""
        misses.append(
            f"The NPU is overloaded: the streams ask for {result.load:,.1%} of its time, and "
            f'"{heaviest.name}" for {heaviest.load:,.1%}.{backlog}'
        )
    if not memory.fits_pool and not is_backlog:
        obstacles.append(f"Memory peaks at {peak}, which is {over} over the pool of {pool}.")
    clock_hz = result.hardware.number("clock")
    for stream, outcome in zip(scenario.streams, result.streams, strict=True):
        name = f'"{stream.name}"'
        misses += _misses(outcome, assessment, clock_hz, result.overloaded)
        if is_untested(outcome):
            remedy = f'"{stream.after}" completed none' if stream.after else "Extend the duration"
            has_arrivals = result.streams[scenario.head_of(stream).name].submitted
            found = misses if has_arrivals else obstacles
            found.append(f"{name} submitted no request, so its deadline is untested. {remedy}.")
        if outcome.lower_bound:
            obstacles.append(
                f"{name} has only lower bounds for its time and memory, which cannot pass. Give "
                "a model whose work can all be counted, and not its metadata."
            )
    if assessment.anomaly:
        slowdown, witness = assessment.anomaly
        name = witness.queue.stream.name
        cause = _cause(name, blocker_of(witness.decisive_span, witness.turns, clock_hz / slowdown))
        misses.append(
            f'"{name}" is on time only while the others take as long as they '
            f"do. Were they {1 - slowdown:.0%} quicker, it would not be.{cause}"
        )
    return tuple(misses), tuple(obstacles)


def is_untested(stream: StreamOutcome) -> bool:
    """Only the simulated requests can judge a stream that has no worst case."""
    has_deadline = stream.deadline_s or (stream.tokens and stream.tokens.deadline_s)
    return bool(has_deadline) and not stream.submitted and stream.worst_case_s is None


def _misses(
    stream: StreamOutcome, assessment: Assessment, clock_hz: float, is_overloaded: bool
) -> Iterator[str]:
    def cause(witness: Witness, span: Span) -> str:
        """Overload is cause enough, and a long run keeps only some of its turns."""
        blocker = blocker_of(span, witness.turns, clock_hz)
        is_known = blocker or any(turn.request is span.request for turn in witness.turns)
        return _cause(stream.name, blocker) if is_known and not is_overloaded else ""

    name, of_all, tokens = f'"{stream.name}"', f"of {stream.submitted:,} requests", stream.tokens
    counts = {Part.FIRST: ("deadline", stream.deadline_s, stream.missed, of_all)}
    if tokens:
        of_later = f"of {tokens.later:,} later tokens"
        counts = {
            Part.FIRST: ("first token's deadline", stream.deadline_s, tokens.late_first, of_all),
            Part.TOKEN: ("token deadline", tokens.deadline_s, tokens.late_later, of_later),
        }
    is_explained = False
    for part, (what, allowed_s, late, out_of) in counts.items():
        witness = assessment.slowest.get((stream.name, part))
        if not witness or not allowed_s or witness.worst_cycles <= round(allowed_s * clock_hz):
            continue
        allowed, excess = map(_time, (allowed_s, witness.worst_cycles / clock_hz - allowed_s))
        is_explained = True
        missed = f"can miss its {what} of {allowed} by {excess}, at another alignment"
        if late:
            missed = f"misses its {what} of {allowed} in {late:,} {out_of}, by up to {excess}"
            if witness.alignment:  # The count is of the run as it is written.
                missed += " at the worst alignment"
        yield f"{name} {missed}.{cause(witness, witness.span)}"
    if witness := assessment.losses.get(stream.name):
        why = cause(witness, witness.decisive_span)
        lost = {
            "cancelled by its timeout": stream.cancelled,
            "dropped at its queue limit": stream.dropped,
        }
        if had := [f"{count:,} {of_all} {how}" for how, count in lost.items() if count]:
            yield f"{name} has {' and '.join(had)}.{why}"
        else:
            yield f"{name} can have a request {witness.loss}, at another alignment.{why}"
    elif not stream.holds and not is_explained:
        yield f"{name} may take longer than its timeout.{_cause(stream.name, stream.blocked_by)}"


def _cause(name: str, blocker: Blocker | None) -> str:
    if not blocker:
        return " It waits for no other request, so that is its own time."
    if blocker.stream == name:
        return f" It waits {_time(blocker.time_s)} for its own earlier requests."
    layer = f', {_time(blocker.layer_time_s)} of that in its layer "{blocker.layer}"'
    if blocker.layer_time_s > 0.99 * blocker.time_s:
        layer = f', in its layer "{blocker.layer}"'
    return (
        f' It waits {_time(blocker.time_s)} for "{blocker.stream}"{layer if blocker.layer else ""}.'
    )


def _time(seconds: float) -> str:
    return format_quantity(seconds, "time")


def headline(result: ScenarioResult, verdict: Verdict) -> str:
    if verdict.standing == "fail":
        return " ".join(verdict.failures)
    if not all(stream.holds for stream in result.streams):
        return "Requests can be late or lost at the single time, but the confidence accepts that."
    if not (tightest := result.tightest):
        nearest = "No stream has a deadline."
    else:
        spare, cause = (
            _time(tightest.allowed_s - tightest.taken_s),
            _cause(tightest.stream, tightest.blocked_by),
        )
        nearest = f'The tightest is "{tightest.name}", with {spare} to spare.{cause}'
    if verdict.standing == "doubtful":
        return " ".join([*verdict.failures, "It holds at the single time.", nearest])
    met = "Every deadline is met" if tightest else "No request is lost"
    return f"{met} and memory fits the pool. {nearest}"


def warnings(queues: Sequence[Queue], hardware: Hardware) -> Iterator[Diagnostic]:
    if hardware.weights.resident and len(queues) > 1:
        yield warning(
            "Each stream is assumed to keep its own resident weights. Where they must share "
            "weights.resident, or replace each other's, set it to one stream's part."
        )
    for queue in queues:
        yield from (each.within(queue.stream.name) for each in _stream_warnings(queue, hardware))
    if any(queue.preemptions for queue in queues):
        yield warning(
            "Preemption is assumed to happen between layers and between stripes of fused layers, "
            "at the cost of saving and restoring what is on chip."
        )
    if len({queue.stream.model.sha256 for queue in queues}) < len(queues):
        yield warning(
            "Streams that run the same model are assumed to hold a copy of its weights each."
        )
    trainers = [q for q in queues if q.stream.training and q.stream.training.wait_s]
    on_host = [q for q in queues if any(profile.host_spans for profile in q.plan.profiles)]
    if trainers and len({*trainers, *on_host}) > 1:
        yield warning(
            "The host is assumed to be one core, so training at an epoch's end holds up the "
            "other streams' work on the host."
        )


def _stream_warnings(queue: Queue, hardware: Hardware) -> Iterator[Diagnostic]:
    footprint, training = queue.plan.steps[0].footprint, queue.stream.training
    yield from queue.plan.diagnostics
    if any(profile.extrapolated for profile in queue.plan.profiles):
        yield EXTRAPOLATED
    if footprint.model.batch > 1 and hardware.devices > 1:
        yield warning("A batch is assumed to run as one request on one device.")
    if queue.was_shut_out:
        remedy = "A larger cp.request_slots"
        if hardware.cp.request_slots > 1:
            remedy = "A queue_limit on their streams, or a larger cp.request_slots,"
        yield warning(
            "Less urgent requests held the command slots, and it is assumed to wait for one "
            "before it can preempt. {remedy} leaves one free.",
            remedy=remedy,
        )
    if not queue.submitted:
        yield warning("It submitted no request within the duration.")
    if training and queue.submitted < (planned := training.epochs * training.samples_per_epoch):
        yield warning(
            "The duration ended its training after {done:,} of {planned:,} samples.",
            done=queue.submitted,
            planned=planned,
        )
