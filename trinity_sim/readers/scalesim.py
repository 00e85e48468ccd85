"""SCALE-Sim's topology tables. Each row is an independent 8-bit layer without a bias."""

import re
from collections.abc import Sequence
from dataclasses import replace

from trinity_sim.dtypes import DType
from trinity_sim.errors import ModelError
from trinity_sim.files.summaries import mark_summaries
from trinity_sim.files.tables import CsvTable, Row, parse_table
from trinity_sim.graph import Graph, GraphBuilder, Sizes, Window, with_depth_axes
from trinity_sim.graph.sizes import UnknownDimension, refuse_signature, refuse_trips

# Each column, in SCALE-Sim's order, and how tables spell it, in letters and digits alone.
_CONVOLUTION = {
    "ifmap_height": r"(ifmap|input|in|i)?(height|h|rows)",
    "ifmap_width": r"(ifmap|input|in|i)?(width|w|cols)",
    "filter_height": r"(filter|filt|kernel)(height|h|rows)",
    "filter_width": r"(filter|filt|kernel)(width|w|cols)",
    "channels": r"(num|input|in)?channels?",
    "num_filter": r"(num|numof|numberof)?filters?|(out|output)channels?",
    "strides": r"strides?(height|h)?",
}
_GEMM = {"m": "m", "n": "n", "k": "k"}
_OPTIONAL = {
    "layer_name": r"(layer)?name|layers?",
    "batch_size": r"(num|mini)?batch(es|size|count)?|bs|b",
    "stride_width": r"strides?(width|w)",
}
# SCALE-Sim has no such columns. Each would change the work, unless it holds the value given here.
_NOT_APPLIED = {
    r"(num)?groups?": ("1",),
    r"dilations?(rate)?(height|h|width|w)?": ("1",),
    r"pad(s|ding)?(height|h|width|w)?": ("0", "valid", "none"),
    r"repeats?|repetitions?|count|times": ("1",),
    r"precision|d(ata)?type|bits|bitwidth": ("8", "int8", "uint8"),
}
# SCALE-Sim reads by position, so a table that works there may have typos in its header.
_LOOSELY_IN_ORDER = ("", "ifmap", "ifmap", "filt", "filt", "chan", "num", "strid")
_DESCRIBE = "Delete the column if the sizes allow for it, or write the layers as a description."
_HEADERS = (
    '"Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, '
    'Strides" or "Layer, M, N, K"'
)


def read_scalesim(data: bytes, name: str, sizes: Sizes) -> Graph:
    refuse_signature(name, sizes.signature)
    refuse_trips(name, sizes.trips)
    if sizes.shapes or sizes.dims:
        raise UnknownDimension(
            f"{name}: each row of a SCALE-Sim table has its own sizes. "
            "Edit the rows instead of giving --shape or --dim."
        )
    builder = GraphBuilder(name, "scalesim")
    builder.warn(
        "Each row of a SCALE-Sim table is taken as an independent 8-bit layer without a bias, "
        "from DRAM to DRAM."
    )
    table = _with_standard_columns(parse_table(data, name, _is_header, _HEADERS), builder)
    is_convolution = _CONVOLUTION.keys() <= set(table.columns)
    add_layer = _add_convolution if is_convolution else _add_gemm
    not_applied = _not_applied(table)
    outputs, titles, summaries, batches = [], [], [], set()
    size_columns = list(_CONVOLUTION if is_convolution else _GEMM)
    for row, is_summary in mark_summaries(table.rows, "layer_name", size_columns):
        if is_summary:
            summaries.append(str(row.line))
        elif _is_title(row):
            titles.append(str(row.line))
        else:
            row.refuse_overflow()
            for column, neutral in not_applied.items():
                row.refuse_unless(column, neutral, _DESCRIBE)
            batch = sizes.batch or (row.integer("batch_size") if row.text("batch_size") else 1)
            batches.add(batch)
            outputs.append(add_layer(builder, row, batch))
    if not outputs:
        raise ModelError(f"{name}: no row has sizes. Fill in the columns of the header.")
    if ignored := table.other_columns([*size_columns, *_OPTIONAL, *not_applied]):
        builder.warn("These columns of the table are ignored: {subject}.", *ignored)
    if titles:
        builder.warn("These lines have a name and no sizes, and are skipped: {subject}.", *titles)
    if summaries:
        builder.warn("These lines sum up the others, and are skipped: {subject}.", *summaries)
    # Rows with different batches make one inference, which cannot be split into items.
    graph = builder.build(outputs, batch=batches.pop() if len(batches) == 1 else 1)
    return with_depth_axes(graph, sizes.depth_axes, name)


def _letters(column: str) -> str:
    return re.sub(r"[\W_]", "", column)


def _not_applied(table: CsvTable) -> dict[str, tuple[str, ...]]:
    return {
        column: neutral
        for column in table.columns
        for spelling, neutral in _NOT_APPLIED.items()
        if re.fullmatch(spelling, _letters(column))
    }


def _standard_name(column: str) -> str:
    letters = _letters(column)
    spellings = (_CONVOLUTION | _GEMM | _OPTIONAL).items()
    return next((name for name, spelling in spellings if re.fullmatch(spelling, letters)), column)


def _is_in_order(header: Sequence[str]) -> bool:
    return len(header) >= len(_LOOSELY_IN_ORDER) and all(
        column.startswith(start) for column, start in zip(header, _LOOSELY_IN_ORDER, strict=False)
    )


def _is_header(header: Sequence[str]) -> bool:
    names = set(map(_standard_name, header))
    return _CONVOLUTION.keys() <= names or _GEMM.keys() <= names or _is_in_order(header)


def _with_standard_columns(table: CsvTable, builder: GraphBuilder) -> CsvTable:
    columns = [_standard_name(column) for column in table.columns]
    figures = slice(1, len(_LOOSELY_IN_ORDER))
    if _is_in_order(table.columns) and columns[figures] != list(_CONVOLUTION):
        columns[figures] = _CONVOLUTION
        builder.warn(
            "The header differs from SCALE-Sim's, so its columns are read by position, as "
            "SCALE-Sim reads them: {columns}.",
            columns=", ".join(_CONVOLUTION),
        )
    if "layer_name" not in columns and columns[0] not in _CONVOLUTION | _GEMM | _OPTIONAL:
        columns[0] = "layer_name"
    return replace(table, columns=tuple(columns))


def _is_title(row: Row) -> bool:
    """Tables that hold several networks name each on a line of its own."""
    name = row.text("layer_name")
    # Several numbers in one cell are a row with other separators, which must not be skipped.
    has_figures = re.search(r"(\W++\d++){3}", name[:500])
    return [cell for cell in row.cells if cell] == [name] and not has_figures


def _layer_name(row: Row) -> str:
    return row.text("layer_name") or f"line{row.line}"


def _add_convolution(builder: GraphBuilder, row: Row, batch: int) -> str:
    height, width, *kernel, channels, filters, stride = map(row.integer, _CONVOLUTION)
    strides = stride, row.integer("stride_width") if row.text("stride_width") else stride
    if kernel[0] > height or kernel[1] > width:
        raise ModelError(
            f"{row.place}: the {kernel[0]}x{kernel[1]} filter is larger than the {height}x{width} "
            "input. SCALE-Sim does not pad, so add the padding to the input's size."
        )
    name = _layer_name(row)
    # SCALE-Sim runs a layer with DP in its name once for each channel: it is depthwise.
    groups = channels if "DP" in name else 1
    x = builder.add_input(f"{name}:input", (batch, height, width, channels), DType.UINT8)
    shape = (filters * groups, *kernel, channels // groups)
    weights = builder.add_constant(f"{name}:weights", shape, DType.UINT8)
    window = Window(tuple(kernel), strides, (1, 1), ((0, 0), (0, 0)), round_up=True)
    return builder.add_op("conv", [x, weights], name, window=window, attrs={"groups": groups})[0]


def _add_gemm(builder: GraphBuilder, row: Row, batch: int) -> str:
    """M x K activations by K x N weights."""
    m, n, k = map(row.integer, _GEMM)
    name = _layer_name(row)
    x = builder.add_input(f"{name}:input", (batch, m, k), DType.UINT8)
    weights = builder.add_constant(f"{name}:weights", (n, k), DType.UINT8)
    return builder.add_op("dense", [x, weights], name, attrs={"transpose_b": True})[0]
