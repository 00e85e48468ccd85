"""Whether a product works, in sentences, and what was assumed on the way."""

from collections.abc import Iterator, Sequence

from trinity_sim.hardware import Hardware
from trinity_sim.results.scenario import ProductMemory, StreamOutcome
from trinity_sim.scenarios.requests import Queue
from trinity_sim.units import format_quantity


def failures(streams: Sequence[StreamOutcome], memory: ProductMemory, load: float) -> Iterator[str]:
    for stream in streams:
        if losses := list(_losses(stream)):
            yield f'"{stream.name}" {" and ".join(losses)}.'
    if load > 1:
        yield f"The NPU is overloaded: the streams ask for {load:,.1%} of its time."
    if not memory.fits_pool:
        peak, over, pool = (
            format_quantity(size, "size")
            for size in (
                memory.peak_bytes,
                memory.peak_bytes - memory.pool_bytes,
                memory.pool_bytes,
            )
        )
        yield f"Memory peaks at {peak}, which is {over} over the pool of {pool}."
    for stream in streams:
        if stream.deadline_s and not stream.submitted:
            remedy = f'"{stream.after}" completed none' if stream.after else "Extend the duration"
            yield f'"{stream.name}" submitted no request, so its deadline is untested. {remedy}.'
        if stream.lower_bound:
            yield (
                f'"{stream.name}" has only metadata, so its time and memory are lower bounds and '
                "cannot pass. Give the model itself."
            )


def _losses(stream: StreamOutcome) -> Iterator[str]:
    of_all = f"of {stream.submitted:,} requests"
    if stream.missed and stream.deadline_s and stream.latency_s.max:
        deadline, late = (
            format_quantity(seconds, "time")
            for seconds in (stream.deadline_s, stream.latency_s.max - stream.deadline_s)
        )
        yield f"misses its deadline of {deadline} in {stream.missed:,} {of_all}, by up to {late}"
    if stream.cancelled:
        yield f"has {stream.cancelled:,} {of_all} cancelled by its timeout"
    if stream.dropped:
        yield f"has {stream.dropped:,} {of_all} dropped at its queue limit"


def headline(streams: Sequence[StreamOutcome], failures: Sequence[str]) -> str:
    if failures:
        return " ".join(failures)
    spare_s = {
        stream.name: stream.deadline_s - stream.latency_s.max
        for stream in streams
        if stream.deadline_s and stream.latency_s.max
    }
    if not spare_s:
        return "No request is lost and memory fits the pool, but no request had a deadline."
    tightest = min(spare_s, key=spare_s.__getitem__)
    return (
        f'Every deadline is met and memory fits the pool. The tightest is "{tightest}", with '
        f"{format_quantity(spare_s[tightest], 'time')} to spare."
    )


def warnings(queues: Sequence[Queue], hardware: Hardware) -> Iterator[str]:
    for queue in queues:
        for warning in _stream_warnings(queue, hardware):
            yield f"{queue.stream.name}: {warning}"
    if any(queue.preemptions for queue in queues):
        yield (
            "Preemption is assumed to happen between layers and between stripes of fused layers, "
            "at the cost of saving and restoring what is on chip."
        )
    if len({queue.profile for queue in queues}) < len(queues):
        yield "Streams that run the same model are assumed to hold a copy of its weights each."
    trainers = [q for q in queues if q.stream.training and q.stream.training.wait_s]
    if trainers and len({*trainers, *(q for q in queues if q.profile.host_spans)}) > 1:
        yield (
            "The host is assumed to be one core, so training at an epoch's end holds up the "
            "other streams' work on the host."
        )


def _stream_warnings(queue: Queue, hardware: Hardware) -> Iterator[str]:
    footprint, training = queue.profile.footprint, queue.stream.training
    yield from footprint.warnings
    if queue.profile.extrapolated:
        yield "A long loop was continued at its average pace; --exact runs all of it."
    if footprint.model.batch > 1 and hardware.devices > 1:
        yield "A batch is assumed to run as one request on one device."
    if queue.was_shut_out:
        remedy = "A larger cp.request_slots leaves one free."
        if hardware.cp.request_slots > 1:
            remedy = (
                "A queue_limit on their streams, or a larger cp.request_slots, leaves one free."
            )
        yield (
            "Less urgent requests held the command slots, and it is assumed to wait for one "
            f"before it can preempt. {remedy}"
        )
    if not queue.submitted:
        yield "It submitted no request, so nothing is known about its latency."
    if training and queue.submitted < (planned := training.epochs * training.samples_per_epoch):
        yield f"The duration ended its training after {queue.submitted:,} of {planned:,} samples."
