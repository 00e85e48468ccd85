"""The candidates of a convolution, with its operands in given places."""

import numpy as np

from trinity_sim.compiler.kernels.base import Place, Places
from trinity_sim.compiler.kernels.conv.loops import Tiled
from trinity_sim.compiler.kernels.conv.shape import INPUT, OUTPUT, WEIGHTS, ConvShape
from trinity_sim.compiler.kernels.table import Candidates, Column, Traffic
from trinity_sim.hardware import Hardware
from trinity_sim.work import Count


def conv_candidates(
    conv: ConvShape, tiled: Tiled, places: Places, hardware: Hardware
) -> Candidates:
    tilings = tiled.tilings
    usable = (tilings.fills_input == (places[INPUT] is Place.BOTH)) | (places[INPUT] is Place.DRAM)
    if places[INPUT] is Place.CHIP:  # Keeping what is there anyway only reloads the weights.
        usable &= tilings.order == tilings.order[0]
    space: Column = sum(tiled.ring_bytes(conv, places))
    if tiled.sums_apart:
        usable &= tiled.sums_bytes <= hardware.dla.accumulator
    else:
        space += tiled.sums_bytes
    rows = np.flatnonzero(usable)

    def picked(traffic: Traffic) -> Traffic:
        return Traffic(*[c[rows] if isinstance(c, np.ndarray) else c for c in traffic])

    inputs, weights = (
        Traffic() if places[operand] is Place.CHIP else picked(tiled.operands[operand].traffic)
        for operand in (INPUT, WEIGHTS)
    )
    moved = [place is not Place.CHIP for place in places[OUTPUT:]]
    results, residuals = sum(moved[: conv.results]), sum(moved[conv.results :])
    outputs = picked(tiled.operands[OUTPUT].traffic) if results or residuals else Traffic()
    if residuals:  # They arrive with the last step of each reduction.
        inputs = _plus(inputs, outputs, residuals)
    if results != 1:
        outputs = _plus(Traffic(), outputs, results)
    if tiled.spilled:
        spilled = picked(tiled.spilled)
        inputs, outputs = _plus(inputs, spilled, 1), _plus(outputs, spilled, 1)
    return Candidates(
        rows,
        space[rows],
        weights,
        inputs,
        outputs,
        tiled.tiles[rows],
        tiled.compute_cycles[rows],
        weights.edge_bytes * conv.weights.is_constant,
        axes=conv.work(conv.sizes, 0).axes,
        weights_vary=not conv.weights.is_constant,
    )


def _plus(traffic: Traffic, more: Traffic, times: Count) -> Traffic:
    sums = [own + times * added for own, added in zip(traffic[:-1], more, strict=False)]
    return Traffic._make([*sums, np.maximum(traffic.overlap, more.overlap * (times > 0))])
