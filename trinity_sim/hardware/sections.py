"""Every parameter that affects size or time, with all that is known of it."""

import math
from dataclasses import dataclass

from trinity_sim.hardware.parameter import Stage, parameter
from trinity_sim.work import round_up

_DLA_OPCODES = ("conv", "pool", "mean", "add", "multiply", "relu", "rescale")
_DSP_OPCODES = ("table", "arithmetic", "compare", "softmax", "norm", "reduce", "move", "resize")
OPCODES = _DLA_OPCODES + _DSP_OPCODES

LOWERING, TILING, COMPUTE, TIMING, SCHEDULING, SYSTEM, _ = Stage
_MEMORY_SIZES = (1024, math.inf, "KiB")  # What a size without a unit can mean in bytes.


# fmt: off
@dataclass(frozen=True)
class Layout:
    granularity: int = parameter(
        LOWERING, 64, "count", "A tensor's depth is rounded up to a multiple of this",
        16, 32, minimum=1, typical=32, designed=True, probe="narrow",
        reason="The RK3588 and the Ethos-U55 have 16, and only TRIV2 is known to have 64",
    )
    image_depths: tuple[int, ...] = parameter(
        LOWERING, (1, 3), "counts", "Model inputs of these depths are images, which stay unpadded",
        designed=True,
    )
    order: str = parameter(
        LOWERING, "grouped", "choice",
        "Order in memory: grouped is [group][H][W][granularity], nhwc keeps a pixel together",
        "grouped", "nhwc", choices=("grouped", "nhwc"), designed=True, probe="narrow",
    )
    pad_weights: bool = parameter(
        LOWERING, False, "switch", "Whether weights are stored with their channels padded",
        False, True, designed=True, probe="narrow",
    )
    tiled_weights: bool = parameter(
        LOWERING, True, "switch",
        "Whether weights are packed tile by tile, or else are a plain matrix with a row for each "
        "input channel", designed=True,
    )
    page: int = parameter(
        SYSTEM, "4 KiB", "size", "Program and weights are rounded up to this",
        "1 B", "4 KiB", minimum=1, designed=True,
    )

    def padded_depth(self, depth: int, *, is_input: bool = False) -> int:
        """The padding rule. Only a model's input can be an image."""
        if is_input and depth in self.image_depths:
            return depth
        return int(round_up(depth, self.granularity))


@dataclass(frozen=True)
class ControlProcessor:
    issue_cycles: int = parameter(
        TIMING, 16, "count", "Cycles to decode and issue one command", 4, 64,
        better="lower", probe="overhead",
    )
    axis_cycles: float = parameter(
        TIMING, 0, "number",
        "Further cycles to issue a tile, for each axis that it walks: six in a convolution, and "
        "otherwise three",
        0, 64, typical=24, reason="Gemmini's host takes 44", better="lower", probe="overhead",
    )
    barrier_cycles: int = parameter(
        TIMING, 200, "count", "Cycles for several cores to meet at the end of a group", 50, 2_000,
        better="lower", probe="overhead",
    )
    queue_depth: int = parameter(
        TIMING, 8, "count", "Commands that an engine holds at once", 2, 16, minimum=1, maximum=256,
        better="higher", probe="overhead",
    )
    command_size: int = parameter(
        SYSTEM, "32 B", "size", "Size of one command in the program", "16 B", "128 B",
        better="lower",
    )
    layer_overhead: float = parameter(
        TIMING, "0 s", "time", "Fixed cost of each layer", "0.1 us", "15 us", typical="4 us",
        reason="Measured chips have 0.4 us to 13 us", better="lower", probe="overhead",
    )
    inference_overhead: float = parameter(
        TIMING, "0 s", "time", "Fixed cost of each inference", "5 us", "1.5 ms", typical="80 us",
        reason="Measured chips have 20 us to 600 us, with their drivers",
        better="lower", probe="overhead",
    )
    request_slots: int = parameter(
        SYSTEM, 8, "count", "Requests that a device's driver holds at once", 4, 16, minimum=1,
        better="higher",
    )


@dataclass(frozen=True)
class Dla:
    rows: int = parameter(
        TILING, 64, "count", "MAC array rows, which take input channels", 16, 128, minimum=1,
        designed=True,
    )
    columns: int = parameter(
        TILING, 64, "count", "MAC array columns, which take output channels", 16, 128, minimum=1,
        designed=True,
    )
    pixels: int = parameter(
        COMPUTE, 1, "count", "Output pixels that the array works on at once", minimum=1,
        designed=True,
    )
    cores: int = parameter(
        LOWERING, 1, "count",
        "Cores that share one inference, each with its own array, buffer and DMA engines",
        minimum=1, maximum=64, designed=True,
    )
    buffer: int = parameter(
        SCHEDULING, "512 KiB", "size", "On-chip buffer of the DLA", "512 KiB", "8 MiB", minimum=1,
        typical="2 MiB", scales=True, reason="Measured chips have 128 B to 2 KiB for each MAC",
        better="higher", designed=True, probe="fusion", bare=(4096, math.inf, "KiB"),
    )
    accumulator: int = parameter(
        TILING, "0 B", "size", "A separate memory for sums; at 0 they share the buffer",
        "0 B", "256 KiB", designed=True, bare=_MEMORY_SIZES,
    )
    buffer_ports: float = parameter(
        COMPUTE, 4, "number", "Vectors as wide as the array that the buffer moves a cycle",
        2, 8, minimum=0.1, better="higher",
    )
    single_port: bool = parameter(
        TIMING, False, "switch", "Whether loads and the array take turns at the buffer",
        False, True, reason="They do on the RK3588, and not on Gemmini",
        quickest=False, designed=True, probe="port",
    )
    keeps: str = parameter(
        LOWERING, "results", "choice",
        "What can stay in the buffer: results between layers, only operands between a layer's "
        "tiles, or nothing",
        "results", "operands", choices=("results", "operands", "nothing"),
        reason="Measured chips do either, and TRIV2's compiler is closed",
        quickest="results", designed=True, probe="fusion", only_its_stage=True,
    )
    output_stage: bool = parameter(
        LOWERING, False, "switch",
        "Whether a convolution can add a residual and apply a batch norm as its results leave",
        False, True, quickest=True, designed=True, probe="fusion",
        adds_area_to="array", only_its_stage=True,
    )
    dataflow: str = parameter(
        COMPUTE, "dot-product", "choice",
        "A dot-product array, or a systolic one that keeps weights, outputs or inputs still",
        "dot-product", "ws", choices=("dot-product", "ws", "os", "is"),
        odds=5, designed=True, probe="narrow",
    )
    fold_overlap: bool = parameter(
        COMPUTE, True, "switch", "Whether a systolic fold starts while the last one drains",
        True, False, odds=9, designed=True,
    )
    folds: str = parameter(
        COMPUTE, "tile", "choice",
        "A ws array folds taps with channels and streams a whole tile, or takes one tap and one "
        "strip of a row at a time",
        choices=("tile", "strips"), designed=True,
    )
    strip_cycles: int = parameter(
        COMPUTE, 4, "count", "Least cycles for one such strip",
        better="lower",
    )
    pack_taps: bool = parameter(
        COMPUTE, False, "switch", "Whether a narrow layer's kernel taps fill idle rows",
        False, True, reason="They do on most measured chips, and not on Gemmini",
        quickest=True, designed=True, probe="narrow", adds_area_to="array",
    )
    rows_per_tap: int = parameter(
        COMPUTE, 1, "count", "A tap takes a multiple of this many rows", 1, 8, minimum=1,
        reason="The Ethos-U55 takes 8", better="lower", designed=True, probe="narrow",
    )
    depthwise: str = parameter(
        COMPUTE, "columns", "choice",
        "Depthwise layers use one MAC in each column, a column's rows for the taps, or the array "
        "for one channel at a time (serial)",
        "columns", "taps", choices=("columns", "taps", "serial"),
        reason="Measured chips do either",
        quickest="taps", designed=True, probe="depthwise", adds_area_to="array",
        is_built=lambda mapping: mapping == "taps",
    )
    pool_rate: float = parameter(
        COMPUTE, 1, "number", "Elements of a pool's window that each column takes a cycle",
        1, 9, minimum=0.001, typical=3, reason="From one at a time to a whole 3 x 3 window",
        better="higher", probe="pool",
    )
    int16_passes: float = parameter(
        COMPUTE, 2, "number", "Slowdown for each 16-bit operand", 1.4, 2, minimum=1, maximum=16,
        typical=1.7, better="lower", probe="16-bit",
    )
    startup_cycles: int = parameter(
        TIMING, 32, "count", "Cycles to start one tile on the DLA or DSP", 0, 128,
        better="lower", probe="overhead",
    )
    table_rate: float = parameter(
        COMPUTE, 8, "number",
        "Look-ups a cycle, padded channels included, if the DLA has the table opcode",
        0.5, 256, minimum=0.001, typical=12, scales=True,
        reason="Measured chips make one for every 200 to several thousand MACs",
        better="higher", probe="look-up",
    )
    opcodes: tuple[str, ...] = parameter(
        LOWERING, _DLA_OPCODES, "choices", "What the DLA runs", choices=OPCODES,
        designed=True,
    )


@dataclass(frozen=True)
class Dsp:
    lanes: int = parameter(
        LOWERING, 64, "count", "Elements a cycle; 0 means that there is no DSP", 16, 128,
        better="higher", designed=True, probe="look-up",
    )
    link: bool = parameter(
        LOWERING, False, "switch", "Whether the DLA and the DSP exchange tensors on chip",
        False, True, reason="TRIV2's driver suggests a link, but does not show one",
        quickest=True, designed=True, probe="link", adds_area_to="dsp", only_its_stage=True,
    )
    scratchpad: int = parameter(
        TILING, "256 KiB", "size", "On-chip memory of the DSP", "128 KiB", "512 KiB", minimum=1,
        better="higher", designed=True, bare=_MEMORY_SIZES,
    )
    opcodes: tuple[str, ...] = parameter(
        LOWERING, _DSP_OPCODES, "choices", "What the DSP runs", choices=OPCODES,
        designed=True,
    )


@dataclass(frozen=True)
class Dma:
    bytes_per_cycle: float = parameter(
        TIMING, 64, "number", "The most that one DMA engine moves", 16, 256, minimum=0.01,
        typical=64, scales=True, reason="Measured chips move a byte for every 16 to 100 MACs",
        better="higher", probe="memory",
    )
    run_cycles: float = parameter(
        TIMING, 2, "number", "Least cycles for each contiguous run", 0, 8, typical=4,
        better="lower", probe="memory",
    )
    requests: float = parameter(
        TIMING, "none", "number", "Bursts that one DMA engine has in flight, each for dram.latency",
        minimum=0.1, optional=True,
        reason="The range of dma.bytes_per_cycle stands for this limit too", probe="memory",
    )


@dataclass(frozen=True)
class Dram:
    bandwidth: float = parameter(
        TIMING, "12.8 GB/s", "bandwidth", "Peak DRAM bandwidth",
        "6.4 GB/s", "25.6 GB/s", minimum=1e3, reason="LPDDR4-3200 of 16 to 64 bits",
        better="higher", designed=True, probe="memory",
    )
    background_bandwidth: float = parameter(
        TIMING, "0 B/s", "bandwidth", "What the display and the decoder take", "0 B/s", "2 GB/s",
        better="lower", probe="memory",
    )
    efficiency: float = parameter(
        TIMING, 0.8, "number", "Share of the peak that long bursts get",
        0.6, 0.95, minimum=0.01, maximum=1, typical=0.6,
        reason="Three cores of the RK3588 get about 0.9", better="higher", probe="memory",
    )
    latency: float = parameter(
        TIMING, "150 ns", "time", "Wait before each transfer", "80 ns", "600 ns", typical="250 ns",
        better="lower", probe="memory", bare=(0, 1e-4, "ns"),
    )
    burst: int = parameter(
        COMPUTE, "64 B", "size", "A contiguous run is rounded up to this",
        "32 B", "128 B", minimum=1, designed=True, probe="memory",
    )
    pool: int = parameter(
        SYSTEM, "256 MiB", "size", "DRAM set aside for the NPU", "64 MiB", "512 MiB", minimum=1,
        better="higher", designed=True, bare=(65_536, math.inf, "MiB"),
    )


@dataclass(frozen=True)
class Cache:
    size: int = parameter(
        COMPUTE, "0 B", "size", "A system cache before DRAM, which keeps tensors between layers",
        "0 B", "1 MiB", designed=True, probe="memory", bare=_MEMORY_SIZES,
    )
    line: int = parameter(
        COMPUTE, "64 B", "size", "What it keeps or evicts as one", minimum=1,
        designed=True,
    )
    beat: int = parameter(
        TIMING, "16 B", "size", "A run that hits is rounded up to this", minimum=1, designed=True
    )
    warm: bool = parameter(
        COMPUTE, False, "switch", "Whether it still holds what it can of the last inference"
    )
    bandwidth: float = parameter(
        TIMING, "32 GB/s", "bandwidth", "Bandwidth of that cache", "16 GB/s", "64 GB/s",
        minimum=1e3, better="higher", probe="memory",
    )


@dataclass(frozen=True)
class WeightPath:
    resident: int = parameter(
        LOWERING, "0 B", "size", "How much of the buffer may keep weights between inferences",
        designed=True, bare=_MEMORY_SIZES,
    )
    bandwidth: float = parameter(
        TIMING, "none", "bandwidth",
        "A link for weights alone, such as flash; without one they come from DRAM",
        minimum=1e3, optional=True, designed=True, probe="memory",
    )
    compression: float = parameter(
        TIMING, 1, "number", "Dense bytes / stored bytes of weights, decoded as they load",
        minimum=1, maximum=1_000,
        better="higher", probe="memory", adds_area_to="control", is_built=lambda ratio: ratio > 1,
    )


@dataclass(frozen=True)
class Host:
    clock: float = parameter(
        TIMING, "1.5 GHz", "frequency", "Host CPU clock", "1 GHz", "2.2 GHz", minimum=1e3,
        better="higher", probe="host",
    )
    lanes: float = parameter(
        TIMING, 4, "number", "Element steps or MACs in one host cycle", 1, 16, minimum=0.001,
        better="higher", probe="host",
    )
    handoff: float = parameter(
        TIMING, "50 us", "time", "Interrupt and wake-up for each operator on the host",
        "10 us", "300 us", better="lower", probe="host",
    )
    io_overhead: float = parameter(
        TIMING, "0 s", "time", "What a runtime takes to copy or convert a MB of inputs and outputs",
        "1 ns", "10 ms", reason="Most measured times have none, and Renesas's have about 5 ms",
        better="lower", only_if_measured=True, probe="ports",
    )
