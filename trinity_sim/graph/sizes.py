"""The sizes that a user asks for, resolved against the inputs that a model declares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from trinity_sim.errors import ModelError, suggest
from trinity_sim.graph.model import Shape
from trinity_sim.graph.rules.common import show_shape

# A size, the name of an unknown size, or None for an unknown size without a name.
DeclaredShape = Sequence[int | str | None]


@dataclass(frozen=True, slots=True)
class Sizes:
    """What the user says about a model's sizes, on top of its file."""

    shapes: Mapping[str, Shape] = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)
    batch: int | None = None
    signature: str | None = None
    trips: int | None = None  # Of the loops whose count depends on the data.
    depth_axes: Mapping[str, int] = field(default_factory=dict)  # By input or output.

    def __bool__(self) -> bool:
        return bool(self.shapes or self.dims) or self.batch is not None


@dataclass(frozen=True, slots=True)
class InputShapes:
    shapes: Mapping[str, Shape]
    batch: int
    # The shapes at which the model was exported, if it has such and `shapes` differ from them.
    original: Mapping[str, Shape] | None
    batch_growth: int  # `batch` if the original's is 1, and otherwise 1.
    warnings: tuple[str, ...]
    batch_was_asked: bool = False


def resolve_inputs(
    source: str,
    declared: Mapping[str, DeclaredShape],
    sizes: Sizes,
    *,
    channels_first: bool = False,
) -> InputShapes:
    """Every input's shape. `channels_first` names the unknown axes of images in messages."""
    sizes = _with_names(source, declared, sizes)
    _check_request(source, declared, sizes)
    dims = dict(sizes.dims)
    for name, shape in sizes.shapes.items():
        _check_shape(source, name, declared[name], shape)
        for old, new in zip(declared[name], shape, strict=True):
            if isinstance(old, str) and sizes.dims.get(old, new) != new:
                raise ModelError(
                    f'{source}: --dim makes "{old}" {dims[old]}, but --shape makes it {new} in '
                    f'input "{name}". Give only one of them.'
                )
            if isinstance(old, str):
                dims.setdefault(old, new)
    batched = _batched_inputs(declared)
    for name in batched:  # A batch's name may recur on an inner axis, as in a recurrent state.
        if sizes.batch is not None and isinstance(lead := declared[name][0], str):
            dims.setdefault(lead, sizes.batch)
    shapes, warnings = {}, []
    for name, axes in declared.items():
        known = [dims.get(size) if isinstance(size, str) else size for size in axes]
        known = list(sizes.shapes.get(name, known))
        if sizes.batch is not None and name in batched:
            if known[0] != sizes.batch and (name in sizes.shapes or axes[0] in sizes.dims):
                raise ModelError(
                    f'{source}: --batch is {sizes.batch}, but input "{name}" was given a batch of '
                    f"{known[0]}. Make them agree, or leave out --batch."
                )
            known[0] = sizes.batch
        elif sizes.batch is not None and name not in sizes.shapes:
            warnings.append(f'--batch leaves input "{name}" as it is: it has no batch axis.')
        if known and known[0] is None:
            known[0] = 1
        shapes[name] = _complete(source, name, axes, known, channels_first)
    if sizes.batch is not None and not batched:
        raise ModelError(f"{source}: no input has a batch axis. Give --shape instead of --batch.")
    original, asked = _original(declared, shapes), sizes.batch is not None
    batch = growth = 1
    if batched:
        first = batched[0]
        exported, leading = declared[first][0], shapes[first][0]
        batch = sizes.batch or _batch(declared[first], shapes[first], shapes)
        growth = leading if original and original[first][0] == 1 else 1
        if len(batched) < len(declared) and asked and isinstance(exported, int) and exported > 1:
            warnings.append(f'--batch replaces the leading {exported} of input "{first}".')
    return InputShapes(shapes, batch, original, growth, tuple(warnings), asked)


def _batch(axes: DeclaredShape, shape: Shape, shapes: Mapping[str, Shape]) -> int:
    """The axis that is named so, else the leading one, unless that looks like time."""
    for axis, size in zip(axes, shape, strict=True):
        if "batch" in str(axis).lower():
            return size
    disagree = any(len(other) > 1 and other[0] != shape[0] for other in shapes.values())
    return 1 if disagree and isinstance(axes[0], int) and axes[0] > 1 else shape[0]


def _with_names(source: str, declared: Mapping[str, DeclaredShape], sizes: Sizes) -> Sizes:
    """A shape without a name is for the first input of unknown size, or else for the first."""
    if "" not in sizes.shapes or "" in declared or not declared:
        return sizes
    unsized = (
        name for name, axes in declared.items() if not all(isinstance(n, int) for n in axes[1:])
    )
    name = next(unsized, next(iter(declared)))
    if name in sizes.shapes:
        raise ModelError(f'{source}: input "{name}" is given two shapes. Name the input of each.')
    return replace(sizes, shapes={key or name: shape for key, shape in sizes.shapes.items()})


def _batched_inputs(declared: Mapping[str, DeclaredShape]) -> list[str]:
    """The inputs that lead with the batch: an unknown size, or the size that the first has."""
    leading = {
        name: axes[0]
        for name, axes in declared.items()
        if len(axes) > 1 or (axes and not isinstance(axes[0], int))
    }
    first = next(iter(leading.values()), None)
    return [name for name, size in leading.items() if size == first or not isinstance(size, int)]


def _original(
    declared: Mapping[str, DeclaredShape], shapes: Mapping[str, Shape]
) -> dict[str, Shape] | None:
    original = {
        name: tuple(
            old if isinstance(old, int) else new if axis else 1
            for axis, (old, new) in enumerate(zip(axes, shapes[name], strict=True))
        )
        for name, axes in declared.items()
    }
    return None if original == shapes else original


def _check_request(source: str, declared: Mapping[str, DeclaredShape], sizes: Sizes) -> None:
    for name in sizes.shapes:
        if name not in declared:
            raise ModelError(
                f'{source}: --shape names no input: "{name}". {suggest(name, declared)}'
            )
    names = {size for axes in declared.values() for size in axes if isinstance(size, str)}
    for name in sizes.dims:
        if name not in names:
            remedy = suggest(name, names) if names else "The model names none; use --shape."
            raise ModelError(f'{source}: --dim names no dimension: "{name}". {remedy}')
    asked = {f"--shape {name}": shape for name, shape in sizes.shapes.items()}
    asked |= {f"--dim {name}": (size,) for name, size in sizes.dims.items()}
    asked |= {} if sizes.batch is None else {"--batch": (sizes.batch,)}
    for option, shape in asked.items():
        if any(size < 1 for size in shape):
            raise ModelError(f"{source}: {option} is {show_shape(shape)}. Give sizes of 1 or more.")


def _check_shape(source: str, name: str, axes: DeclaredShape, shape: Shape) -> None:
    own = show_shape("?" if size is None else size for size in axes)
    both = f'{source}: input "{name}" is {own}, and --shape gives {show_shape(shape)}'
    if len(shape) != len(axes):
        raise ModelError(f"{both}. Give {len(axes)} sizes, in the model's own axis order.")
    if len(shape) < 4:
        return
    batch, first, *middle, last = shape
    if last != axes[-1] == first != axes[1] and _is_depth(axes[-1], axes[1], axes[2]):
        order, meant = "channels-first; the model is channels-last", (batch, *middle, last, first)
    elif first != axes[1] == last != axes[-1] and _is_depth(axes[1], axes[-1], axes[-2]):
        order, meant = "channels-last; the model is channels-first", (batch, last, first, *middle)
    else:
        return
    raise ModelError(f"{both}, which is {order}. Give --shape {name}={show_shape(meant)}.")


def _is_depth(size: object, far_end: object, beside_it: object) -> bool:
    """Whether `size` is the channel count: an image's, or opposite square or unknown sizes."""
    return size in (1, 2, 3, 4) or far_end == beside_it or not isinstance(far_end, int)


def _complete(
    source: str, name: str, axes: DeclaredShape, known: list[int | None], channels_first: bool
) -> Shape:
    if None not in known:
        return tuple(size for size in known if size is not None)
    roles = ["height", "width"]
    roles = ["batch", *(["channels", *roles] if channels_first else [*roles, "channels"])]
    labels = {
        axis: str(axes[axis] or (roles[axis] if len(axes) == 4 else f"axis {axis}"))
        for axis, size in enumerate(known)
        if size is None
    }
    letters = {"height": "H", "width": "W", "channels": "C"}
    example = [letters.get(labels[i], "N") if i in labels else n for i, n in enumerate(known)]
    named = dict.fromkeys(f"--dim {axes[axis]}=N" for axis in labels)
    other = f", or with {' '.join(named)}" if all(axes[axis] for axis in labels) else ""
    raise ModelError(
        f'{source}: input "{name}" has unknown {" and ".join(labels.values())}. Give '
        f"{'them' if len(labels) > 1 else 'it'} with --shape {name}={show_shape(example)}{other}."
    )
