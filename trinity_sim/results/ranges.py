"""How sure a time is."""

from trinity_sim.results.record import Record, not_in_json


class Range(Record):
    """The 10th and the 90th percentile."""

    low: float
    high: float


class Unknown(Record):
    """An assumed figure that widens a range."""

    key: str
    share: float  # Of the variance of the time's logarithm.
    range: str
    measurement: str  # What would settle it.


class Uncertainty(Record):
    """Why a range is as wide as it is."""

    basis: str  # assumed, calibrated, or extrapolated from a calibration.
    explanation: str
    unknowns: tuple[Unknown, ...]  # The widest first.
    measurements_csv: str = not_in_json()  # A measurement file for them, with no times yet.
