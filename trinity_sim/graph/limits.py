"""How large a model may be. Each limit is far above real models, and checked before any work."""

import math

from trinity_sim.dtypes import DType
from trinity_sim.graph.model import Shape, Tensor
from trinity_sim.graph.rules.common import ShapeError, show_shape

MAX_OPERATORS = 100_000
MAX_OPERANDS = 4_096  # Inputs, or outputs, of one operator.
MAX_RANK = 12
MAX_DIMENSION = 2**31 - 1
MAX_ELEMENTS = 2**48
MAX_FOLDED_ELEMENTS = 2**16  # In one constant that is computed while reading.
MAX_FOLDED_TOTAL = 2**24  # In all of them.
MAX_TRIPS = 2**31 - 1  # Of a loop, times those of the loops around it.
MAX_LOOP_NESTING = 4  # Each level reads the levels inside it several times.
MAX_UNROLLED_NODES = 4_096  # In a loop whose trips differ.
MAX_TRIAL_NODES = 2 * MAX_OPERATORS  # Read on the side, to learn about loops and branches.


def is_index(tensor: Tensor) -> bool:
    """Whether it could be a counter or a shape, and not a weight. Some exports count in floats."""
    is_whole = tensor.dtype in (DType.INT32, DType.INT64, DType.BOOL)
    return tensor.elements <= (2 * MAX_RANK if is_whole else 1)


def check_shape(name: str, shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise ShapeError(f'tensor "{name}" has rank {len(shape)}; the limit is {MAX_RANK}')
    if min(shape, default=1) < 0:
        fault = "a negative size"
    elif max(shape, default=1) > MAX_DIMENSION:
        fault = f"a size above the limit of {MAX_DIMENSION:,}"
    elif math.prod(size or 1 for size in shape) > MAX_ELEMENTS:
        fault = f"more elements than the limit of {MAX_ELEMENTS:,}"
    else:
        return
    raise ShapeError(f'tensor "{name}" is {show_shape(shape)}, which has {fault}')
