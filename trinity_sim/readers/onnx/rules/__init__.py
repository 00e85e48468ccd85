"""A rule for each ONNX operator type, which adds the graph's operators for one node."""

from trinity_sim.readers.onnx.rules import (
    attention,
    blocks,
    constants,
    elementwise,
    fused,
    images,
    movement,
    products,
    quantized,
    reductions,
    signals,
)
from trinity_sim.readers.onnx.scope import Rule

RULES: dict[str, Rule] = {
    **attention.RULES,
    **blocks.RULES,
    **constants.RULES,
    **elementwise.RULES,
    **fused.RULES,
    **images.RULES,
    **movement.RULES,
    **products.RULES,
    **quantized.RULES,
    **reductions.RULES,
    **signals.RULES,
}
