"""Every figure that affects size or time: the stage that reads it, its default and its range."""

from trinity_sim.hardware.figure import Section, Stage, figure
from trinity_sim.work import round_up

_DLA_OPCODES = ("conv", "pool", "mean", "add", "multiply", "relu", "rescale")
_DSP_OPCODES = ("table", "arithmetic", "compare", "softmax", "norm", "reduce", "move", "resize")
OPCODES = _DLA_OPCODES + _DSP_OPCODES

LOWERING, TILING, COMPUTE, TIMING, SCHEDULING, SYSTEM, _ = Stage


# fmt: off
class Layout(Section):
    granularity: int = figure(
        LOWERING, 64, "count", "A tensor's depth is rounded up to a multiple of this",
        16, 64, minimum=1,
    )
    image_depths: tuple[int, ...] = figure(
        LOWERING, (1, 3), "counts", "Model inputs of these depths are images, which stay unpadded"
    )
    order: str = figure(
        LOWERING, "grouped", "choice",
        "Order in memory: grouped is [group][H][W][granularity], nhwc keeps a pixel together",
        "grouped", "nhwc", choices=("grouped", "nhwc"),
    )
    pad_weights: bool = figure(
        LOWERING, False, "switch", "Whether weights are stored with their channels padded",
        False, True,
    )
    tiled_weights: bool = figure(
        LOWERING, True, "switch",
        "Whether weights are packed tile by tile, or else are a plain matrix with a row for each "
        "input channel",
    )
    page: int = figure(
        SYSTEM, "4 KiB", "size", "Program and weights are rounded up to this",
        "1 B", "4 KiB", minimum=1,
    )

    def padded_depth(self, depth: int, *, is_input: bool = False) -> int:
        """The padding rule. Only a model's input can be an image."""
        if is_input and depth in self.image_depths:
            return depth
        return int(round_up(depth, self.granularity))


class ControlProcessor(Section):
    issue_cycles: int = figure(TIMING, 16, "count", "Cycles to decode and issue one command", 4, 64)
    axis_cycles: float = figure(
        TIMING, 0, "number",
        "Further cycles to issue a tile, for each axis that it walks: six in a convolution, and "
        "otherwise three",
        0, 64, reason="Gemmini's host takes 44",
    )
    barrier_cycles: int = figure(
        TIMING, 200, "count", "Cycles for several cores to meet at the end of a group", 50, 2_000
    )
    queue_depth: int = figure(
        TIMING, 8, "count", "Commands that an engine holds at once", 2, 16, minimum=1, maximum=256
    )
    command_size: int = figure(
        SYSTEM, "32 B", "size", "Size of one command in the program", "16 B", "128 B"
    )
    layer_overhead: float = figure(TIMING, "0 s", "time", "Fixed cost of each layer", "0 s", "2 us")
    inference_overhead: float = figure(
        TIMING, "0 s", "time", "Fixed cost of each inference", "0 s", "50 us",
        reason="The RK3588 has 41 us. A link such as USB adds far more, and is not assumed",
    )
    request_slots: int = figure(
        SYSTEM, 8, "count", "Requests that a device's driver holds at once", 4, 16, minimum=1
    )


class Dla(Section):
    rows: int = figure(
        TILING, 64, "count", "MAC array rows, which take input channels", 32, 128, minimum=1
    )
    columns: int = figure(
        TILING, 64, "count", "MAC array columns, which take output channels", 32, 128, minimum=1
    )
    pixels: int = figure(
        COMPUTE, 1, "count", "Output pixels that the array works on at once", minimum=1
    )
    cores: int = figure(
        LOWERING, 1, "count",
        "Cores that share one inference, each with its own array, buffer and DMA engines",
        minimum=1, maximum=64,
    )
    buffer: int = figure(
        SCHEDULING, "512 KiB", "size", "On-chip buffer of the DLA", "256 KiB", "1 MiB", minimum=1
    )
    accumulator: int = figure(
        TILING, "0 B", "size", "A separate memory for sums; at 0 they share the buffer",
        "0 B", "256 KiB",
    )
    buffer_ports: float = figure(
        COMPUTE, 4, "number", "Vectors as wide as the array that the buffer moves a cycle",
        2, 8, minimum=0.1,
    )
    single_port: bool = figure(
        TIMING, False, "switch", "Whether loads and the array take turns at the buffer",
        False, True, reason="They do on the RK3588, and not on Gemmini",
    )
    keeps: str = figure(
        LOWERING, "results", "choice",
        "What can stay in the buffer: results between layers, only operands between a layer's "
        "tiles, or nothing",
        "results", "operands", choices=("results", "operands", "nothing"),
        reason="None of the five measured chips keeps results, and TRIV2's compiler is closed",
    )
    output_stage: bool = figure(
        LOWERING, False, "switch",
        "Whether a convolution can add a residual and apply a batch norm as its results leave",
        False, True,
    )
    dataflow: str = figure(
        COMPUTE, "dot-product", "choice",
        "A dot-product array, or a systolic one that keeps weights, outputs or inputs still",
        "dot-product", "ws", choices=("dot-product", "ws", "os", "is"),
    )
    fold_overlap: bool = figure(
        COMPUTE, True, "switch", "Whether a systolic fold starts while the last one drains",
        True, False,
    )
    folds: str = figure(
        COMPUTE, "tile", "choice",
        "A ws array folds taps with channels and streams a whole tile, or takes one tap and one "
        "strip of a row at a time",
        choices=("tile", "strips"),
    )
    strip_cycles: int = figure(COMPUTE, 4, "count", "Least cycles for one such strip")
    pack_taps: bool = figure(
        COMPUTE, False, "switch", "Whether a narrow layer's kernel taps fill idle rows",
        False, True, reason="They do on the RK3588 and the Ethos-U55, and not on Gemmini",
    )
    rows_per_tap: int = figure(
        COMPUTE, 1, "count", "A tap takes a multiple of this many rows", 1, 8, minimum=1,
        reason="The Ethos-U55 takes 8",
    )
    depthwise: str = figure(
        COMPUTE, "columns", "choice",
        "Depthwise layers use one MAC in each column, a column's rows for the taps, or the array "
        "for one channel at a time (serial)",
        "columns", "taps", choices=("columns", "taps", "serial"),
        reason="The Ethos-U55 takes taps, and the other chips' networks fit columns",
    )
    int16_passes: float = figure(
        COMPUTE, 2, "number", "Slowdown for each 16-bit operand", 1.4, 2, minimum=1, maximum=16
    )
    startup_cycles: int = figure(
        TIMING, 32, "count", "Cycles to start one tile on the DLA or DSP", 0, 128
    )
    table_rate: float = figure(
        COMPUTE, 8, "number",
        "Look-ups a cycle, padded channels included, if the DLA has the table opcode",
        1, 64, minimum=0.001, reason="The Ethos-U55 makes 1, and the RK3588 2.1",
    )
    opcodes: tuple[str, ...] = figure(
        LOWERING, _DLA_OPCODES, "choices", "What the DLA runs", choices=OPCODES
    )


class Dsp(Section):
    lanes: int = figure(
        LOWERING, 64, "count", "Elements a cycle; 0 means that there is no DSP", 16, 128
    )
    link: bool = figure(
        LOWERING, False, "switch", "Whether the DLA and the DSP exchange tensors on chip",
        False, True, reason="TRIV2's driver suggests a link, but does not show one",
    )
    scratchpad: int = figure(
        TILING, "256 KiB", "size", "On-chip memory of the DSP", "128 KiB", "512 KiB", minimum=1
    )
    opcodes: tuple[str, ...] = figure(
        LOWERING, _DSP_OPCODES, "choices", "What the DSP runs", choices=OPCODES
    )


class Dma(Section):
    bytes_per_cycle: float = figure(
        TIMING, 64, "number", "The most that one DMA engine moves", 4, 128, minimum=0.01,
        reason="The Ethos-U55 moves 4.3, a core of the RK3588 9.8 and Gemmini 16",
    )
    run_cycles: float = figure(TIMING, 2, "number", "Least cycles for each contiguous run", 0, 8)
    requests: float = figure(
        TIMING, "none", "number", "Bursts that one DMA engine has in flight, each for dram.latency",
        minimum=0.1, optional=True,
        reason="The range of dma.bytes_per_cycle stands for this limit too",
    )


class Dram(Section):
    bandwidth: float = figure(
        TIMING, "12.8 GB/s", "bandwidth", "Peak DRAM bandwidth",
        "6.4 GB/s", "25.6 GB/s", minimum=1e3, reason="LPDDR4-3200 of 16 to 64 bits",
    )
    background_bandwidth: float = figure(
        TIMING, "0 B/s", "bandwidth", "What the display and the decoder take", "0 B/s", "2 GB/s"
    )
    efficiency: float = figure(
        TIMING, 0.8, "number", "Share of the peak that long bursts get",
        0.6, 0.95, minimum=0.01, maximum=1, reason="Three cores of the RK3588 get about 0.9",
    )
    latency: float = figure(
        TIMING, "150 ns", "time", "Wait before each transfer", "80 ns", "400 ns"
    )
    burst: int = figure(
        COMPUTE, "64 B", "size", "A contiguous run is rounded up to this",
        "32 B", "128 B", minimum=1,
    )
    pool: int = figure(
        SYSTEM, "256 MiB", "size", "DRAM set aside for the NPU", "64 MiB", "512 MiB", minimum=1
    )


class Cache(Section):
    size: int = figure(
        COMPUTE, "0 B", "size", "A cache before DRAM, which a layer's operands share",
        "0 B", "1 MiB",
    )
    line: int = figure(COMPUTE, "64 B", "size", "What one miss in it fetches", minimum=1)
    warm: bool = figure(
        LOWERING, False, "switch", "Whether it still holds what it can of the last inference"
    )
    bandwidth: float = figure(
        TIMING, "32 GB/s", "bandwidth", "Bandwidth of that cache", "16 GB/s", "64 GB/s", minimum=1e3
    )


class WeightPath(Section):
    resident: int = figure(
        LOWERING, "0 B", "size", "How much of the buffer may keep weights between inferences"
    )
    bandwidth: float = figure(
        TIMING, "none", "bandwidth",
        "A link for weights alone, such as flash; without one they come from DRAM",
        minimum=1e3, optional=True,
    )
    compression: float = figure(
        TIMING, 1, "number", "Dense bytes / stored bytes of weights, decoded as they load",
        minimum=1, maximum=1_000,
    )


class Host(Section):
    clock: float = figure(
        TIMING, "1.5 GHz", "frequency", "Host CPU clock", "1 GHz", "2.2 GHz", minimum=1e3
    )
    lanes: float = figure(
        TIMING, 4, "number", "Element steps or MACs in one host cycle", 1, 16, minimum=0.001
    )
    handoff: float = figure(
        TIMING, "50 us", "time", "Interrupt and wake-up for each operator on the host",
        "10 us", "300 us",
    )
