"""What `--vary` says: keys, and the values that they take."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from trinity_sim.analysis.options import COMPILE_KEYS, TOKEN_KEYS, Options, sizes_of
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.experiments.generation.workload import GenerationSpec
from trinity_sim.graph import show_shape
from trinity_sim.hardware import PARAMETERS, parse_parameter
from trinity_sim.hardware.parameter import Parameter

MAX_POINTS = 100_000
SCENARIO_KEYS = ("policy", "preemption", "seed")
OTHER_KEYS = ("hardware", "batch", *COMPILE_KEYS, *TOKEN_KEYS, *SCENARIO_KEYS)
NAMED_KEYS = ("dim.", "shape.")  # Each is followed by a name from the file.

Vary = Mapping[str, object]

_COUNT = Parameter("count", "Items or tokens", minimum=1)
_SIZE = Parameter("count", "The size of a dimension", minimum=0)
_DELAY = Parameter("time", "Of a stream", maximum=3_600, bare=(0, 1, "ms"))
_STREAM_NUMBERS = {
    "rate": Parameter("frequency", "Requests a second", bare=(0, math.inf, "Hz")),
    **dict.fromkeys(("deadline", "token_deadline", "timeout", "offset", "jitter"), _DELAY),
    **dict.fromkeys(("split", "epoch_wait"), _DELAY),
    **dict.fromkeys(("batch", "trips", "prompt_tokens", "new_tokens", "epochs"), _COUNT),
    **dict.fromkeys(("queue_limit", "training_samples", "validation_samples"), _SIZE),
}
_FACTOR = Parameter("number", "The ratio of neighbours in a range", minimum=1.01)
_STREAM_SIZE = re.compile(r"streams\..+?\.((?:dim|shape)\..+)")
_RANGE = re.compile(r"(?P<low>.+?)\.\.(?P<high>[^:]+)(?::\s*(?P<times>[x*])?(?P<step>.+))?")


class Axis(NamedTuple):
    """Keys that move together. Each step gives all of them a value, in base units."""

    keys: tuple[str, ...]
    steps: tuple[tuple[Any, ...], ...]


def parse_axes(vary: Vary) -> list[Axis]:
    axes = [_axis(spelling, values) for spelling, values in vary.items()]
    keys = [key for axis in axes for key in axis.keys]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise TrinitySimError(f"{twice[0]} is varied twice. Give all its values in one --vary.")
    return axes


def label(key: str, value: Any) -> str:
    if _is_shape(key):
        return show_shape(value)
    spec = PARAMETERS.get(key) or _numeric(key)
    return spec.text(value) if spec else str(value)


def is_of_scenario(key: str) -> bool:
    return key in SCENARIO_KEYS or key.startswith("streams.")


def is_size(key: str) -> bool:
    """Whether it is a number or a shape that belongs to the work, and not to the chip."""
    return key not in (*PARAMETERS, "seed") and (_is_shape(key) or _numeric(key) is not None)


def check_size(points: int, what: str) -> None:
    if points > MAX_POINTS:
        raise TrinitySimError(
            f"{what} gives {points:,} points, and the limit is {MAX_POINTS:,}. Give fewer values, "
            "then sweep again around the best."
        )


def _axis(spelling: str, written: object) -> Axis:
    keys = tuple(map(_key, re.split(r"\+(?!\s*\d)", str(spelling))))
    try:
        steps = dict.fromkeys(step for item in _items(keys, written) for step in _steps(keys, item))
    except TrinitySimError as error:
        cause = str(error).removeprefix(f"{spelling}: ")
        raise TrinitySimError(f"--vary {spelling}: {cause}") from None
    if not steps:
        raise TrinitySimError(f"--vary {spelling} has no values. Write {spelling}=A,B,C.")
    return Axis(keys, tuple(steps))


def _key(spelling: str) -> str:
    kind, dot, name = spelling.strip().partition(".")
    if kind.lower() == "streams" and "." in name:
        if _STREAM_SIZE.fullmatch(key := f"streams.{name}"):
            return key
        stream, _, key = name.rpartition(".")
        return f"streams.{stream}.{key.lower()}"
    if name and kind.lower() + dot in NAMED_KEYS:
        return kind.lower() + dot + name
    key = spelling.strip().lower()
    if key not in (*PARAMETERS, *OTHER_KEYS):
        known = (*PARAMETERS, *OTHER_KEYS, "dim.NAME", "shape.INPUT", "streams.NAME.KEY")
        raise TrinitySimError(f'--vary: unknown key "{spelling}". {suggest(key, known)}')
    return key


def _items(keys: tuple[str, ...], written: object) -> list[object]:
    if not isinstance(written, str):
        return list(written) if isinstance(written, Iterable) else [written]
    # A parameter that is itself a list keeps its commas inside brackets.
    items = [item.strip() for item in re.split(r",(?![^\[]*\])", written) if item.strip()]
    if spec := _numeric(keys[0]):
        _check_numbers(written, spec)
    return [*items]


def _check_numbers(written: str, spec: Parameter) -> None:
    """Text such as 256,512KiB or 1,024 would parse, but not as it was meant."""
    if re.search(r"\d,0\d", written):
        raise TrinitySimError(
            f'commas separate the values in "{written}". Write numbers without them.'
        )
    parts = [part.strip() for part in re.split(r",|\.\.|:", written)]
    bare = [part for part in parts if re.fullmatch(r"[\d.]*[1-9][\d.]*", part)]
    has_units = spec.kind not in ("count", "number")
    if bare and has_units and any(part[-1:].isalpha() for part in parts):
        raise TrinitySimError(
            f'"{bare[0]}" has no unit in "{written}". Give every value its own unit.'
        )


def _steps(keys: tuple[str, ...], item: object) -> Iterator[tuple[Any, ...]]:
    """One value or range for all the keys, or a value for each, as in 32x64."""
    spec = _numeric(keys[0])
    if spec and isinstance(item, str) and (bounds := _RANGE.fullmatch(item)):
        for number in _range(spec, bounds):
            yield tuple(_value(key, number) for key in keys)
        return
    parts = [item]
    if len(keys) > 1 and isinstance(item, str | tuple | list) and not _is_shape(keys[0]):
        parts = [*(re.split(r"\s*[x\u00d7]\s*(?=\d)", item) if isinstance(item, str) else item)]
    if len(parts) not in (1, len(keys)):
        raise TrinitySimError(
            f'"{item}" has {len(parts)} parts for {len(keys)} keys. Give one, or one for each.'
        )
    yield tuple(map(_value, keys, parts * len(keys)))


def _range(spec: Parameter, bounds: re.Match[str]) -> Iterator[Decimal]:
    """In decimal arithmetic, so that 0.6..0.9:0.1 has 0.7 and ends at 0.9."""
    low, high = (Decimal(str(spec.parse(bounds[end]))) for end in ("low", "high"))
    if low > high:
        raise TrinitySimError(f'the range "{bounds[0]}" runs backwards. Write the lower end first.')
    if not bounds["step"] and spec.kind != "count":
        raise TrinitySimError(
            f'the range "{bounds[0]}" has no step. Write LOW..HIGH:STEP, or LOW..HIGH:x2 to double.'
        )
    step_spec = _FACTOR if bounds["times"] else Parameter(spec.kind, "The step of a range")
    step = Decimal(str(step_spec.parse(bounds["step"] or 1)))
    if not (low if bounds["times"] else step):
        raise TrinitySimError(f'the range "{bounds[0]}" never advances. Use values above zero.')
    if not bounds["times"]:
        check_size(int((high - low) / step) + 1, f'the range "{bounds[0]}"')
    while low <= high:
        yield low.to_integral_value() if spec.kind == "count" else low
        low = low * step if bounds["times"] else low + step


def _without_stream(key: str) -> str:
    """A stream's dim.NAME and shape.INPUT take the values that a model's do."""
    return parts[1] if (parts := _STREAM_SIZE.fullmatch(key)) else key


def _is_shape(key: str) -> bool:
    return _without_stream(key).startswith("shape.")


def _numeric(key: str) -> Parameter | None:
    if _without_stream(key).startswith("dim.") or key == "seed":
        return _SIZE
    if key.startswith("streams."):
        return _STREAM_NUMBERS.get(key.rpartition(".")[2])
    spec = _COUNT if key in ("batch", "prompt_tokens", "new_tokens") else PARAMETERS.get(key)
    return spec if spec and spec.is_numeric else None


def _value(key: str, written: Any) -> object:
    if isinstance(written, Decimal):
        written = label(key, float(written))
    match _without_stream(key).split(".", 1):
        case ["hardware"]:
            return os.fspath(written) if isinstance(written, os.PathLike) else str(written)
        case ["batch"]:
            return sizes_of(batch=written).batch
        case ["dim", name]:
            return sizes_of(dims={name: written}).dims[name]
        case ["shape", name]:
            shape = written if isinstance(written, Iterable) else str(written)
            return sizes_of(shapes={name: shape}).shapes[name]  # type: ignore[dict-item]
        case _ if is_of_scenario(key):
            spec = _numeric(key)
            return spec.parse(written) if spec else str(written).strip()
        case _ if key in COMPILE_KEYS + TOKEN_KEYS:
            text: Any = str(written).strip().lower()
            return getattr((Options if key in COMPILE_KEYS else GenerationSpec)(**{key: text}), key)
        case _:
            return parse_parameter(key, written)
