"""Which axes of a model's declared inputs are the batch."""

from collections.abc import Mapping

from trinity_sim.graph.model import DeclaredShape

_SHORT_FOR_BATCH = ("n", "b", "bs")


def batch_axes(declared: Mapping[str, DeclaredShape], *, is_asked: bool) -> dict[str, list[int]]:
    """For each input that has any. With --batch, any name that leads is taken for the batch's."""
    names = batch_names(declared)
    leading = _leading(declared, names)
    if is_asked:  # It may recur on an inner axis, as in a recurrent state.
        names |= {lead for name in leading if isinstance(lead := declared[name][0], str)}
    places = {
        name: [i for i, size in enumerate(axes) if size in names or (i == 0 and name in leading)]
        for name, axes in declared.items()
    }
    return {name: axes for name, axes in places.items() if axes}


def batch_names(declared: Mapping[str, DeclaredShape]) -> set[str]:
    """Names that say "batch", or else a short one that leads the first input."""
    names = {size for axes in declared.values() for size in axes if isinstance(size, str)}
    if spelled := {name for name in names if "batch" in name.lower()}:
        return spelled
    lead = next((axes[0] for axes in declared.values() if axes), None)
    is_square = any(list(axes).count(lead) > 1 for axes in declared.values())  # N x N is no batch.
    return {name for name in names & {lead} if name.lower() in _SHORT_FOR_BATCH and not is_square}


def _leading(declared: Mapping[str, DeclaredShape], names: set[str]) -> set[str]:
    """The inputs that lead with the batch: an unknown size, or the size that the first has."""
    leading = {
        name: axes[0]
        for name, axes in declared.items()
        if len(axes) > 1 or (axes and not isinstance(axes[0], int))
        if axes[0] in names or names.isdisjoint(axes)
    }
    first = next(iter(leading.values()), None)
    return {name for name, size in leading.items() if size == first or not isinstance(size, int)}
