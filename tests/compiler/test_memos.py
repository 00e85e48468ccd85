"""What the compiler remembers between designs."""

import gc
import weakref

from tests.networks import conv, network
from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.options import Options
from trinity_sim.hardware import load_hardware


def test_a_loop_over_models_keeps_only_the_last_few_alive():
    hardware, workloads = load_hardware(), []
    for _ in range(40):
        graph = network([1, 4, 4, 8], conv(8)).content
        workloads.append(weakref.ref(execute(graph, hardware, Options()).compilation.workload))
    gc.collect()
    assert [workload() for workload in workloads[:8]] == [None] * 8
