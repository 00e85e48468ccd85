"""The sizes that a user asks for, resolved against the inputs that a model declares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from trinity_sim.errors import ModelError, suggest
from trinity_sim.graph.model import Shape
from trinity_sim.graph.rules.common import show_shape

# A size, the name of an unknown size, or None for an unknown size without a name.
DeclaredShape = Sequence[int | str | None]

_SHORT_FOR_BATCH = ("n", "b", "bs")


@dataclass(frozen=True, slots=True)
class Sizes:
    """What the user says about a model's sizes, on top of its file."""

    shapes: Mapping[str, Shape] = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)
    batch: int | None = None
    signature: str | None = None
    trips: int | None = None  # Of the loops whose count depends on the data.
    depth_axes: Mapping[str, int] = field(default_factory=dict)  # By input or output.


@dataclass(frozen=True, slots=True)
class InputShapes:
    shapes: Mapping[str, Shape]
    batch: int
    # The shapes at which the model was exported, if it has such and `shapes` differ from them.
    original: Mapping[str, Shape] | None
    batch_growth: int  # `batch` if the original's is 1, and otherwise 1.
    warnings: tuple[str, ...]
    batch_was_asked: bool = False
    trips: int | None = None


def refuse_signature(source: str, signature: str | None) -> None:
    if signature is not None:
        raise ModelError(f"{source}: the model has no signatures. Leave out --signature.")


def refuse_trips(source: str, trips: int | None) -> None:
    if trips is not None:
        raise ModelError(
            f"{source}: the model has no loop whose count depends on the data. Leave out --trips."
        )


def resolve_inputs(
    source: str,
    declared: Mapping[str, DeclaredShape],
    sizes: Sizes,
    *,
    channels_first: bool = False,
) -> InputShapes:
    """Every input's shape. `channels_first` names the unknown axes of images in messages.

    An input whose rank is unknown is declared as a scalar, and takes any shape that it is given.
    """
    refuse_signature(source, sizes.signature)
    sizes = _with_names(source, declared, sizes)
    _check_request(source, declared, sizes)
    declared = {name: axes or sizes.shapes.get(name, ()) for name, axes in declared.items()}
    batch_names = _batch_names(declared)
    batched = _batched_inputs(declared, batch_names)
    leading_batch, dims = set(batched), _named_sizes(source, declared, sizes)
    if (
        sizes.batch is not None
    ):  # A batch's name may recur on an inner axis, as in a recurrent state.
        batch_names |= {lead for name in batched if isinstance(lead := declared[name][0], str)}
    for label in batch_names:
        dims.setdefault(label, sizes.batch or 1)
    shapes, warnings = {}, []
    for name, axes in declared.items():
        known = [dims.get(size) if isinstance(size, str) else size for size in axes]
        known = list(sizes.shapes.get(name, known))
        places = (
            [0] if name in leading_batch else [i for i, n in enumerate(axes) if n in batch_names]
        )
        for axis in places if sizes.batch is not None else ():
            if known[axis] != sizes.batch and (name in sizes.shapes or axes[axis] in dims):
                raise ModelError(
                    f'{source}: --batch is {sizes.batch}, but input "{name}" was given a batch of '
                    f"{known[axis]}. Make them agree, or leave out --batch."
                )
            known[axis] = sizes.batch
        if sizes.batch is not None and not places and name not in sizes.shapes:
            warnings.append(f'--batch leaves input "{name}" as it is: it has no batch axis.')
        if name in leading_batch and known[0] is None:
            known[0] = 1
        shapes[name] = _complete(source, name, axes, known, channels_first)
        if 0 in axes and 0 in shapes[name] and name not in sizes.shapes:
            warnings.append(
                f'Input "{name}" is declared as {show_shape(shapes[name])}, and so is empty. '
                "If its 0 stands for an unknown size, give that with --shape."
            )
    if sizes.batch is not None and not batched and not batch_names:
        raise ModelError(f"{source}: no input has a batch axis. Give --shape instead of --batch.")
    original, asked = (
        _original(declared, shapes, leading_batch, batch_names),
        sizes.batch is not None,
    )
    batch, growth = sizes.batch or min((dims[label] for label in batch_names), default=1), 1
    if batched:
        first = batched[0]
        exported, leading = declared[first][0], shapes[first][0]
        if not batch_names:
            batch = sizes.batch or _batch(declared[first], shapes[first], shapes)
        growth = leading if original and original[first][0] == 1 else 1
        if len(batched) < len(declared) and asked and isinstance(exported, int) and exported > 1:
            warnings.append(f'--batch replaces the leading {exported} of input "{first}".')
    return InputShapes(
        shapes,
        batch or 1,
        original,
        growth or 1,
        tuple(warnings),
        asked and bool(batched),
        sizes.trips,
    )


def _named_sizes(
    source: str, declared: Mapping[str, DeclaredShape], sizes: Sizes
) -> dict[str, int]:
    """What --dim says of named sizes, and what --shape implies."""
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
    return dims


def _batch_names(declared: Mapping[str, DeclaredShape]) -> set[str]:
    """Names that say "batch", or else a short one that leads the first input, and only leads it."""
    names = {size for axes in declared.values() for size in axes if isinstance(size, str)}
    if spelled := {name for name in names if "batch" in name.lower()}:
        return spelled
    lead = next((axes[0] for axes in declared.values() if axes), None)
    is_square = any(list(axes).count(lead) > 1 for axes in declared.values())
    return {name for name in names & {lead} if name.lower() in _SHORT_FOR_BATCH and not is_square}


def _batch(axes: DeclaredShape, shape: Shape, shapes: Mapping[str, Shape]) -> int:
    """The leading axis, unless that looks like time."""
    disagree = any(len(other) > 1 and other[0] != shape[0] for other in shapes.values())
    return 1 if disagree and isinstance(axes[0], int) and axes[0] > 1 else shape[0]


def _with_names(source: str, declared: Mapping[str, DeclaredShape], sizes: Sizes) -> Sizes:
    """A shape without a name is for the first input of unknown size, or else for the first."""
    if "" not in sizes.shapes or "" in declared or not declared:
        return sizes
    unsized = [n for n, axes in declared.items() if not all(isinstance(s, int) for s in axes[1:])]
    name = next(iter(unsized or declared))
    if name in sizes.shapes:
        raise ModelError(f'{source}: input "{name}" is given two shapes. Name the input of each.')
    return replace(sizes, shapes={key or name: shape for key, shape in sizes.shapes.items()})


def _batched_inputs(declared: Mapping[str, DeclaredShape], batch_names: set[str]) -> list[str]:
    """The inputs that lead with the batch: an unknown size, or the size that the first has."""
    leading = {
        name: axes[0]
        for name, axes in declared.items()
        if len(axes) > 1 or (axes and not isinstance(axes[0], int))
        if axes[0] in batch_names or batch_names.isdisjoint(axes)
    }
    first = next(iter(leading.values()), None)
    return [name for name, size in leading.items() if size == first or not isinstance(size, int)]


def _original(
    declared: Mapping[str, DeclaredShape],
    shapes: Mapping[str, Shape],
    batched: set[str],
    batch_names: set[str],
) -> dict[str, Shape] | None:
    """An export is taken to have had a batch of 1, where it does not say."""

    def exported(name: str, axis: int) -> int:
        old, new = declared[name][axis], shapes[name][axis]
        if isinstance(old, int) and (old or not new):
            return old
        return 1 if old in batch_names or (axis == 0 and name in batched) else new

    original = {
        name: tuple(exported(name, axis) for axis in range(len(shape)))
        for name, shape in shapes.items()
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
    asked |= {} if sizes.trips is None else {"--trips": (sizes.trips,)}
    for option, shape in asked.items():
        if any(size < 0 for size in shape):
            raise ModelError(f"{source}: {option} is {show_shape(shape)}. Give sizes of 0 or more.")
    if sizes.batch is not None and sizes.batch < 1:
        raise ModelError(f"{source}: --batch is {sizes.batch}. Give a size of 1 or more.")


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
