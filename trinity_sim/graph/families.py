"""The few ways in which operators read their inputs, and the device features that they need."""

from enum import StrEnum


class Family(StrEnum):
    CONTRACTION = "contraction"  # Convolutions and matrix products.
    RECURRENT = "recurrent"  # Matrix products whose steps run one after another.
    ATTENTION = "attention"  # Two matrix products, with a softmax between them.
    WINDOW = "window"  # Pools.
    ELEMENTWISE = "element-wise"
    REDUCTION = "reduction"  # Each result needs a whole line along the attribute `axes`.
    MOVEMENT = "data movement"
    VIEW = "view"  # Keeps the elements in order; free where the device layout is kept too.
    OPAQUE = "opaque"


class Opcode(StrEnum):
    """What a unit must offer to run an operator. Hardware lists these for each unit."""

    CONV = "conv"
    POOL = "pool"
    MEAN = "mean"
    ADD = "add"
    MULTIPLY = "multiply"
    RELU = "relu"
    RESCALE = "rescale"
    TABLE = "table"  # Smooth functions of one value: sigmoid, tanh, exp.
    ARITHMETIC = "arithmetic"  # Divide, power, floor.
    COMPARE = "compare"
    SOFTMAX = "softmax"
    NORM = "norm"
    REDUCE = "reduce"
    MOVE = "move"
    RESIZE = "resize"
