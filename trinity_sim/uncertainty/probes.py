"""Small cases to time on a board: one layer, or a chain of equal ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from trinity_sim.analysis.options import Options
from trinity_sim.graph import Graph


class Probe(NamedTuple):
    """Its fields are the columns of a measurement file. Its image is square."""

    op: str
    side: int
    in_channels: int
    out_channels: int
    kernel: int = 1
    stride: int = 1
    activation: str = ""
    chain: int = 1
    chain_adds: bool = False
    precision: str = ""

    @property
    def name(self) -> str:
        parts = [self.op, f"{self.side}x{self.side}x{self.in_channels}"]
        parts += [f"to-{self.out_channels}", f"k{self.kernel}", self.activation, self.precision]
        if self.stride > 1:
            parts.append(f"s{self.stride}")
        if self.chain > 1:
            parts.append(f"residuals-{self.chain}" if self.chain_adds else f"chain-{self.chain}")
        return "-".join(filter(None, parts))

    @property
    def row(self) -> dict[str, object]:
        cells = self._asdict() | {"chain_adds": "yes" if self.chain_adds else ""}
        image = dict.fromkeys(("height", "width"), cells.pop("side"))
        return {"name": self.name, "latency_us": "", "model": "", "op": self.op} | image | cells

    def case(self) -> tuple[Graph, Options]:
        layer: dict[str, Any] = {"op": self.op}
        if self.op in ("conv", "dense"):
            layer["out_channels"] = self.out_channels
        if self.op in ("conv", "depthwise", "max_pool"):
            layer |= {"kernel": self.kernel, "stride": self.stride, "padding": "same"}
        if self.activation:
            layer["activation"] = self.activation
        shape, options = (
            [1, self.side, self.side, self.in_channels],
            Options(self.precision or None),
        )
        return chain_case(self.name, self.name, shape, layer, self.chain, self.chain_adds, options)


def chain_case(
    name: str,
    place: str,
    shape: Sequence[int],
    layer: Mapping[str, Any],
    count: int,
    adds: bool,
    options: Options,
) -> tuple[Graph, Options]:
    """`count` such layers in a row. With `adds`, each one's input is added to its result."""
    from trinity_sim.readers.description import read_description

    others, layers, last = ["other"] if layer["op"] == "add" else [], [], "input"
    for index in range(count):
        layers.append({"name": f"layer{index or ''}", "inputs": [last, *others], **layer})
        if adds:
            layers.append(
                {"name": f"sum{index}", "op": "add", "inputs": [last, layers[-1]["name"]]}
            )
        last = layers[-1]["name"]
    inputs = [{"name": each, "shape": shape, "dtype": "int8"} for each in ("input", *others)]
    description = {"format_version": 1, "name": name, "inputs": inputs, "layers": layers}
    graph = read_description(description, place)
    assert isinstance(graph, Graph)
    return graph, options if len(layers) > 1 else replace(options, schedule="layerwise")


# Each leans on one or two parameters. A form has the dozen that tell most about its answer.
PROBES = (
    # Fixed costs.
    Probe("conv", 4, 64, 64),
    Probe("conv", 4, 64, 64, activation="relu", chain=32),
    Probe("conv", 14, 64, 64, 3, activation="relu", chain=8),
    # The array.
    Probe("conv", 56, 256, 256, 3),
    Probe("conv", 56, 32, 256, 5),
    Probe("conv", 56, 256, 16, 5),
    Probe("conv", 224, 3, 32, 3, 2),
    Probe("conv", 224, 3, 64, 7, 2),
    Probe("conv", 224, 8, 64, 5),
    Probe("conv", 224, 16, 16, 3),
    Probe("depthwise", 56, 256, 256, 3),
    Probe("depthwise", 56, 256, 256, 7),
    Probe("conv", 56, 128, 128, 3, precision="int16"),
    Probe("max_pool", 28, 256, 256, 3, chain=6),
    # Memory, and loads beside compute.
    Probe("add", 224, 64, 64),
    Probe("add", 224, 16, 16),
    Probe("dense", 1, 2048, 2048),
    Probe("conv", 112, 64, 64, 3),
    Probe("conv", 14, 512, 512, 3),
    Probe("conv", 7, 512, 512, 3),
    Probe("conv", 28, 512, 128),
    # Look-ups.
    Probe("conv", 112, 64, 64, activation="sigmoid"),
    Probe("conv", 56, 64, 64, activation="sigmoid", chain=6),
    # What stays on chip.
    Probe("conv", 56, 64, 64, activation="relu", chain=8),
    Probe("conv", 224, 16, 16, 3, activation="relu", chain=4),
    Probe("depthwise", 28, 256, 256, 3, activation="relu", chain=6),
    Probe("conv", 56, 64, 64, chain=6, chain_adds=True),
    Probe("conv", 56, 256, 256, chain=4, chain_adds=True),
)
