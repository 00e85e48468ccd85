"""One core's share of a convolution: some images, a band of rows, or some filters."""

from collections.abc import Iterator
from typing import Any

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.conv.shape import ConvShape
from trinity_sim.compiler.kernels.shares import largest_share
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.work import ceil_div, round_up

_MOST_ROUNDING = 1.125  # Whole granules move in long runs, but every core counts as the busiest.


def share_fields(conv: ConvShape, cores: int) -> Iterator[dict[str, Any]]:
    """For each way, the fields that differ from the whole's."""
    source, result = conv.input, conv.output
    if images := largest_share(result.batch, cores):
        source_images = ceil_div(source.batch * images, result.batch)
        yield {
            "input": source._replace(batch=source_images),
            "output": result._replace(batch=images),
        }
    name, extent = ("rows", "height") if conv.rows.size > 1 else ("columns", "width")
    if band := _band(getattr(conv, name), cores):
        yield {
            name: band,
            "input": source._replace(**{extent: band.input_size}),
            "output": result._replace(**{extent: band.output_size}),
        }
    multiple = conv.filters_per_group if conv.groups > 1 else 1
    in_granules = cores * round_up(ceil_div(result.channels, cores), result.granule)
    if in_granules <= _MOST_ROUNDING * result.channels and result.granule % multiple == 0:
        multiple = result.granule
    if filters := largest_share(result.channels, cores, multiple):
        weight_bytes = ceil_div(conv.weights.size_bytes * filters, result.channels)
        fields: dict[str, Any] = {
            "output": _with_channels(result, filters, cores),
            "weights": conv.weights._replace(size_bytes=weight_bytes),
        }
        if conv.groups > 1:
            groups = filters // conv.filters_per_group
            fields |= {"input": _with_channels(source, groups * conv.in_channels, cores)}
            fields["groups"] = groups
        yield fields


def _band(axis: WindowAxis, cores: int) -> WindowAxis | None:
    """One inside the image, which reads its halo on both sides."""
    if not (size := largest_share(axis.size, cores)):
        return None
    window = (size - 1) * axis.stride + axis.span
    stored = min(axis.output_size, max(size * axis.scale, ceil_div(axis.output_size, cores)))
    read = min(axis.input_size, max(window, ceil_div(axis.input_size, cores)))
    return axis._replace(size=size, input_size=read, output_size=stored, pad=0)


def _with_channels(tensor: DeviceTensor, channels: int, cores: int) -> DeviceTensor:
    """The granule stays, so a share of one is moved in short runs."""
    return tensor._replace(channels=channels, depth=max(channels, ceil_div(tensor.depth, cores)))
