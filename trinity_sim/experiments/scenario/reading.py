"""From a scenario file to a Scenario, with the rules that span several streams."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trinity_sim.analysis.options import sizes_of
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.errors import ModelError, TrinitySimError
from trinity_sim.experiments.generation.workload import GenerationSpec
from trinity_sim.experiments.scenario.changes import SIZE_KEYS, TOKEN_KEYS, Changes, changed
from trinity_sim.experiments.scenario.description import Scenario, Stream, StreamModel, Training
from trinity_sim.experiments.scenario.references import model_source, within
from trinity_sim.experiments.scenario.schema import ScenarioTable, StreamTable
from trinity_sim.files import check_format_version, parse_document, read_bytes
from trinity_sim.files.kinds import SCENARIO, read_as
from trinity_sim.files.validation import validate
from trinity_sim.graph.sizes import UnknownDimension
from trinity_sim.readers import model_bytes
from trinity_sim.readers.description.values import nearest_name
from trinity_sim.units import is_bare

MAX_REQUESTS = 20_000_000
_DOUBTFUL_PERIODS = 10
# A time limit without a unit is in seconds. Past these, it was meant in ms, and would always pass.
_ABSURD_PERIODS = 100
_ABSURD_DEADLINE_S = 30
_ABSURD_TIMEOUT_S = 300
_ABSURD_TOKEN_DEADLINE_S = 5
_WATCHDOG_S = 5  # A timeout up to this may be meant at any rate.
_OPTIONS_AS_KEYS = (
    'In a stream, write shapes = "NAME=SIZES", dims = "NAME=N", batch = N, signature = "NAME", '
    'trips = N or depth_axes = "NAME=AXIS"; a name inside the quotes keeps its capitals.'
)


class ScenarioFile:
    """It keeps its models, so a study can change it, in any process, without reading them again."""

    def __init__(self, path: str, changes: Mapping[str, object]) -> None:
        """`changes` replace top-level keys of the file."""
        self.path, data = path, read_bytes(path)
        self._models: list[StreamModel] = []
        with read_as(SCENARIO, data, path):
            self._document: dict[str, Any] = parse_document(data, path) | dict(changes)
            check_format_version(self._document, path)
            validate(ScenarioTable, self._document, path)
        self._scenarios: dict[Changes, Scenario] = {}
        self._sized_streams: dict[str, list[str]] = {}
        self.scenario()

    def scenario(self, changes: Changes = ()) -> Scenario:
        """A change's key is a top-level one, streams.NAME.KEY, or a size that streams have."""
        if changes not in self._scenarios:
            spread = tuple((own, value) for key, value in changes for own in self._keys(key, value))
            document = changed(self._document, spread)
            self._scenarios[changes] = _scenario(document, self.path, self._models)
        return self._scenarios[changes]

    def _keys(self, key: str, value: str) -> list[str]:
        """A size stands for that key of each stream that has it."""
        if not key.startswith(SIZE_KEYS):
            return [key]
        if key not in self._sized_streams:
            streams = self.scenario().streams
            self._sized_streams[key] = [s.name for s in streams if self._has(s, key, value)]
        if not self._sized_streams[key]:
            raise TrinitySimError(
                f"{self.path}: no stream has {key}. Give a size that one of their models has."
            )
        return [f"streams.{name}.{key}" for name in self._sized_streams[key]]

    def _has(self, stream: Stream, key: str, value: str) -> bool:
        if key in TOKEN_KEYS:
            return stream.generation is not None
        if stream.generation and key.startswith("shape."):
            return False
        try:
            self.scenario(((f"streams.{stream.name}.{key}", value),))
        except TrinitySimError as error:  # Any other refusal is of the value, and comes again.
            return not isinstance(error, UnknownDimension)
        return True


def _scenario(document: dict[str, Any], file: str, models: list[StreamModel]) -> Scenario:
    table = validate(ScenarioTable, document, file)
    streams: list[Stream] = []
    for keys, stream in zip(document["streams"], table.streams, strict=True):
        with within(file, stream.name):
            _check_chain(stream, table.streams)
            _check_units(keys, stream, _period_s(stream, table.streams))
            _check_start(stream, table.duration)
            model = _model(stream, Path(file).parent, models)
            streams.append(_stream(stream, model))
    name = table.name or Path(file).stem
    scenario = Scenario(
        name,
        tuple(streams),
        table.duration,
        table.policy,
        table.preemption,
        table.seed,
        file,
        tuple(_unit_warnings(document["streams"], table.streams)),
    )
    requests = sum(  # Each token is a request, and even a rare stream generates once.
        max(1, scenario.expected_requests(each))
        * (each.generation.new_tokens if each.generation else 1)
        for each in streams
    )
    if requests > MAX_REQUESTS:
        raise TrinitySimError(
            f"{file}: the streams would submit {requests:.3g} requests, and the "
            f"limit is {MAX_REQUESTS:,}. Shorten the duration, or lower the rates or the epochs."
        )
    return scenario


def _period_s(stream: StreamTable, streams: Sequence[StreamTable]) -> float:
    """A stream that comes after another has that one's rate. 0 where there is none."""
    by_name = {each.name: each for each in streams}
    for _ in streams:
        stream = by_name.get(stream.after or "", stream)
    return 1 / stream.rate if stream.rate else 0


def _check_units(written: Mapping[str, Any], stream: StreamTable, period_s: float) -> None:
    periods_s = _ABSURD_PERIODS * period_s or math.inf
    limits_s = {
        "deadline": min(periods_s, max(period_s, _ABSURD_DEADLINE_S)),
        "timeout": max(_WATCHDOG_S, min(periods_s, max(period_s, _ABSURD_TIMEOUT_S))),
        "token_deadline": _ABSURD_TOKEN_DEADLINE_S,
    }
    for key, longest_s in limits_s.items():
        if is_bare(written.get(key)) and (seconds := getattr(stream, key)) > longest_s:
            raise TrinitySimError(
                f"{key} = {seconds:g} has no unit, and as seconds it is too long to be meant. "
                f'Write "{seconds:g} ms", or "{seconds:g} s" if it is.'
            )


def _unit_warnings(written: Any, streams: Sequence[StreamTable]) -> Iterator[Diagnostic]:
    """A bare number is in seconds, and one that was meant in ms would pass any deadline."""
    for keys, stream in zip(written, streams, strict=True):
        doubtful_s = min(1, _DOUBTFUL_PERIODS / stream.rate) if stream.rate else 1
        for key in ("deadline", "token_deadline", "timeout", "offset", "jitter", "epoch_wait"):
            if is_bare(keys.get(key)) and (seconds := getattr(stream, key)) >= doubtful_s:
                yield warning(
                    "{key} = {number:g} has no unit, so it is read as {number:g} seconds. "
                    'Write "{number:g} ms" or "{number:g} s".',
                    key=key,
                    number=seconds,
                ).within(stream.name)


def _check_chain(stream: StreamTable, streams: Sequence[StreamTable]) -> None:
    if sum(other.name == stream.name for other in streams) > 1:
        raise TrinitySimError("another stream has the same name. Give each its own.")
    leaders = {other.name: other.after for other in streams}
    if stream.after and stream.after not in leaders:
        remedy = nearest_name(stream.after, leaders)
        raise TrinitySimError(f'after names the unknown stream "{stream.after}". {remedy}')
    chain = [stream.name]
    while (leader := leaders.get(chain[-1])) and leader not in chain:
        chain.append(leader)
    if leader:
        cycle = " after ".join(f'"{name}"' for name in [*chain[chain.index(leader) :], leader])
        raise TrinitySimError(f"{cycle} is a cycle, which never starts. Give one of them a rate.")


def _check_start(stream: StreamTable, duration_s: float | None) -> None:
    if duration_s is None and stream.rate:
        raise TrinitySimError('a rate needs a duration. Add duration = "10 s" at the top.')
    if duration_s is not None and stream.offset >= duration_s:
        raise TrinitySimError(
            f"its offset is not before the end: it is {stream.offset:g} s. Lower it, add its unit "
            'as in "5 ms", or extend the duration.'
        )


def _stream(table: StreamTable, model: StreamModel) -> Stream:
    samples = table.training_samples + table.validation_samples
    return Stream(
        name=table.name,
        model=model,
        precision=table.precision,
        weights=table.weights,
        generation=_generation(table),
        rate_hz=table.rate,
        poisson=table.arrivals == "poisson",
        after=table.after,
        training=Training(table.epochs, samples, table.epoch_wait) if table.epochs else None,
        offset_s=table.offset,
        has_offset="offset" in table.model_fields_set,
        jitter_s=table.jitter,
        split_s=table.split,
        priority=table.priority,
        deadline_s=table.deadline,
        token_deadline_s=table.token_deadline,
        timeout_s=table.timeout,
        queue_limit=table.queue_limit,
    )


def _generation(table: StreamTable) -> GenerationSpec | None:
    if not (table.prompt_tokens and table.new_tokens):
        return None
    return GenerationSpec(
        table.prompt_tokens, table.new_tokens, table.batch or 1, table.cache_precision
    )


def _model(table: StreamTable, folder: Path, known: list[StreamModel]) -> StreamModel:
    """Parsed here, so that a bad model is refused before any work. Equal ones are shared."""
    path = model_source(table.model, folder)
    read = (each for each in known if each.path == path)
    name, data = next(((each.name, each.data) for each in read), None) or model_bytes(path)
    sizes = sizes_of(
        table.shapes, table.dims, table.batch, table.signature, table.trips, table.depth_axes
    )
    model = StreamModel(name, hashlib.sha256(data).hexdigest(), sizes, data, path)
    model = next((each for each in known if (each, each.path) == (model, path)), model)
    if not any(each is model for each in known):
        known.append(model)
    try:
        if generation := _generation(table):
            model.language.check(generation)
            model.language.prefill(generation)
        else:
            _ = model.parsed
    except ModelError as error:
        has_option = re.search("--(?!prompt-tokens|new-tokens)", str(error))
        kind = UnknownDimension if isinstance(error, UnknownDimension) else ModelError
        raise kind(f"{error} {_OPTIONS_AS_KEYS}" if has_option else error) from None
    return model
