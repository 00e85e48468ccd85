"""The SimPy model: control processor, DMA, compute units, host and a shared DRAM."""

from trinity_sim.machine.alone import (
    DeadlockError,
    run_alone,
    run_contended,
    time_group,
    time_program,
)
from trinity_sim.machine.control import Device
from trinity_sim.machine.engine import Process
from trinity_sim.machine.memory import Dram

__all__ = [
    "DeadlockError",
    "Device",
    "Dram",
    "Process",
    "run_alone",
    "run_contended",
    "time_group",
    "time_program",
]
