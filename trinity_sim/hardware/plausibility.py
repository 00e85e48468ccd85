"""Figures so far from any chip's that their unit was probably left out, as in clock = 8000."""

from collections.abc import Iterator

from trinity_sim.hardware.description import FIGURES, Hardware

_FAR = 300  # Under the 1,000 between neighbouring units, and far over any real spread.
# A number that lost its unit comes out too small in the first of these, and too large in the rest.
_SMALL_UNITS = {"size": "bytes", "bandwidth": "bytes a second", "frequency": "hertz"}
_LARGE_UNITS = {"time": "seconds", "energy": "joules", "power": "watts", "area": "mm2"}


def unit_warnings(hardware: Hardware) -> Iterator[str]:
    for key, spec in FIGURES.items():
        unit = (_SMALL_UNITS | _LARGE_UNITS).get(spec.kind)
        if not unit or hardware.provenance(key).origin != "user":
            continue
        value, *usual = (
            float(each)  # type: ignore[arg-type]
            for each in (
                hardware.value(key),
                Hardware().value(key),
                *map(spec.parse, spec.plausible),
            )
        )
        is_small = spec.kind in _SMALL_UNITS and 0 < value * _FAR < min(usual)
        is_large = spec.kind in _LARGE_UNITS and 0 < max(usual) * _FAR < value
        if is_small or is_large:
            yield (
                f"{key} is {spec.text(value)}, which is far from any chip's. A number without a "
                f"unit counts in {unit}."
            )
