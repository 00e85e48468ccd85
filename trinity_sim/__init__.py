"""A discrete-event model of Samsung's TRIV2 NPU: padded buffer footprints and timing."""

import importlib
from typing import TYPE_CHECKING

from trinity_sim.errors import TrinitySimError
from trinity_sim.version import __version__

__all__ = [
    "TrinitySimError",
    "__version__",
    "advise",
    "calibrate",
    "compare",
    "describe_hardware",
    "diff",
    "footprint",
    "generate",
    "list_hardware",
    "list_models",
    "pack",
    "scenario",
    "sensitivity",
    "simulate",
    "sweep",
    "unpack",
]

if TYPE_CHECKING:
    from trinity_sim.analysis.api import (
        describe_hardware,
        footprint,
        list_hardware,
        list_models,
        simulate,
    )
    from trinity_sim.generation.api import generate
    from trinity_sim.packing import pack, unpack
    from trinity_sim.planning.advice import advise
    from trinity_sim.planning.calibration import calibrate
    from trinity_sim.planning.comparison import compare
    from trinity_sim.planning.diff import diff
    from trinity_sim.planning.sensitivity import sensitivity
    from trinity_sim.planning.sweep import sweep
    from trinity_sim.scenarios.api import scenario
else:
    # A function's module is imported on first use, which keeps start-up short.
    _MODULES = {
        "advise": "planning.advice",
        "calibrate": "planning.calibration",
        "compare": "planning.comparison",
        "diff": "planning.diff",
        "generate": "generation.api",
        "pack": "packing",
        "scenario": "scenarios.api",
        "sensitivity": "planning.sensitivity",
        "sweep": "planning.sweep",
        "unpack": "packing",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__name__}.{_MODULES.get(name, 'analysis.api')}")
        return getattr(module, name)

    def __dir__() -> list[str]:
        return __all__
