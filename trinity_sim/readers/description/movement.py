"""Layers that rearrange values."""

import math
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, PlainValidator

from trinity_sim.graph import ShapeError, slice_attrs
from trinity_sim.graph.limits import MAX_DIMENSION
from trinity_sim.graph.window import Pads
from trinity_sim.readers.description.layer import Layer, Site
from trinity_sim.readers.description.values import Count, Counts, Integer, Integers, as_list, one_of
from trinity_sim.readers.description.windows import read_pads

_Scale = Annotated[float, Field(gt=0, le=MAX_DIMENSION)]


class Identity(Layer):
    def add_to(self, site: Site) -> None:
        self.emit(site, "identity")


class Flatten(Layer):
    def add_to(self, site: Site) -> None:
        batch, *rest = site.x.shape or (1,)
        self.emit(site, "reshape", attrs={"shape": (batch, math.prod(rest))})


class Reshape(Layer):
    shape: Integers

    def add_to(self, site: Site) -> None:
        self.emit(site, "reshape", attrs={"shape": tuple(self.shape)})


class Transpose(Layer):
    perm: Integers

    def add_to(self, site: Site) -> None:
        self.emit(site, "transpose", attrs={"perm": tuple(self.perm)})


class Concat(Layer):
    arity: ClassVar[tuple[int, int | None]] = (2, None)

    axis: Integer = -1

    def add_to(self, site: Site) -> None:
        self.emit(site, "concat", attrs={"axis": self.axis})


class Slice(Layer):
    axis: Integer = -1
    start: Integer | None = None
    end: Integer | None = None
    step: Integer = 1

    def add_to(self, site: Site) -> None:
        try:
            attrs = slice_attrs(site.x.shape, {self.axis: slice(self.start, self.end, self.step)})
        except ShapeError as error:
            raise site.refusal(f"{error}. Correct the slice.") from None
        size = site.x.shape[self.axis]
        # Python would clip these without a word.
        if any(abs(bound or 0) > size for bound in (self.start, self.end)):
            raise site.refusal(f"it slices past the {size} values of its axis. Correct the slice.")
        self.emit(site, "slice", attrs=attrs)


class Pad(Layer):
    padding: Annotated[Pads, PlainValidator(read_pads)]

    def add_to(self, site: Site) -> None:
        pads = ((0, 0), *site.per_axis("padding", self.padding), (0, 0))
        self.emit(site, "pad", attrs={"pads": pads})


class Resize(Layer):
    takes_like: ClassVar[bool] = True

    scale: Annotated[list[_Scale], Field(min_length=1), BeforeValidator(as_list)] | None = None
    size: Counts | None = None
    mode: Annotated[str, one_of("mode", "nearest", "bilinear")] = "nearest"

    def add_to(self, site: Site) -> None:
        if sum(each is not None for each in (self.scale, self.size, site.layer.like)) != 1:
            raise site.refusal("its new size is unclear. Give exactly one of scale, size and like.")
        attrs: dict[str, tuple[float, ...]]
        if self.scale:
            attrs = {"scales": (1, *site.per_axis("scale", self.scale), 1)}
        else:
            sizes = site.per_axis("size", self.size or site.like_sizes or ())
            attrs = {"sizes": (site.x.shape[0], *sizes, site.x.shape[-1])}
        self.emit(site, "resize_nearest" if self.mode == "nearest" else "resize", attrs=attrs)


class Shuffle(Layer):
    """depth_to_space and space_to_depth."""

    factor: Count

    def add_to(self, site: Site) -> None:
        self.emit(site, self.op, attrs={"block": self.factor})
