"""What compiled schedules would take on other hardware, without compiling or simulating again.

Each group keeps its tiles, and its estimate is scaled to what it took in simulation. A new compile
may find a better schedule, so far from the hardware that it was compiled for this errs high.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from trinity_sim.compiler.compile import Compilation
from trinity_sim.compiler.kernels.base import Kernel
from trinity_sim.compiler.kernels.estimate import Rates, SetupLoads, estimate
from trinity_sim.compiler.kernels.table import CandidateTable, Column
from trinity_sim.compiler.schedule.candidates import candidate_table
from trinity_sim.compiler.schedule.routes import problems_of
from trinity_sim.hardware import PARAMETERS, Hardware, Stage, target_of
from trinity_sim.hardware.costs import compute_cycles, overhead_cycles
from trinity_sim.hardware.link import Link
from trinity_sim.program import Compute, Group, commands
from trinity_sim.work import Count, Unit, Work

# Many designs at once: for each parameter in which they differ, an array with their values.
Designs: TypeAlias = Mapping[str, Column]

# These decide only how long a given tile computes. Other early parameters change its traffic.
_COMPUTE_KEYS = (
    "dla.rows",
    "dla.columns",
    "dsp.lanes",
    *(
        key
        for key in PARAMETERS
        if key.startswith("dla.") and PARAMETERS[key].stage is Stage.COMPUTE
    ),
)
_CELLS_AT_ONCE = 12_000  # Designs x groups.
_EXTENTS = [name for name, kind in Work.__annotations__.items() if kind is Count]


def needs_compile(key: str) -> bool:
    """Whether a Repricer cannot follow this parameter."""
    stage = PARAMETERS[key].stage
    return stage < Stage.SYSTEM and stage is not Stage.TIMING and key not in _COMPUTE_KEYS


def count_of(designs: Designs) -> int:
    return max(map(len, designs.values()), default=1)


def alike_in(designs: Designs, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], Column]]:
    """Each combination of these parameters' values, with the rows of the designs that have it."""
    keys = [key for key in keys if key in designs]
    if not keys:
        yield {}, np.arange(count_of(designs))
    rows = defaultdict(list)
    for row, values in enumerate(zip(*(designs[key].tolist() for key in keys), strict=True)):
        rows[values].append(row)
    for values, own in rows.items():
        yield dict(zip(keys, values, strict=True)), np.array(own)


class Repricer:
    """Called with designs, it gives a row for each: every compilation's cycles there."""

    def __init__(self, compilations: Sequence[Compilation], group_cycles: Sequence[float]) -> None:
        """The compilations are for one design. `group_cycles` are all their groups' there."""
        self._hardware = compilations[0].hardware
        self._starts = np.cumsum([0, *(len(each.choices) for each in compilations[:-1])])
        choices = [choice for each in compilations for choice in each.choices]
        groups = [group for each in compilations for group in each.program.groups]
        early_bytes = np.array([choice.prefetched_bytes for choice in choices])
        for_next_bytes = np.roll(early_bytes, -1)
        # Networks repeat their blocks, and equal groups are estimated once.
        firsts: dict[object, int] = {}
        kinds = zip(choices, groups, group_cycles, early_bytes, for_next_bytes, strict=True)
        first_alike = [
            firsts.setdefault(
                (c.problem, c.cost.choice, g.trips, g.starts_inference, g.io_bytes, *rest), index
            )
            for index, (c, g, *rest) in enumerate(kinds)
        ]
        kept, self._kind = np.unique(first_alike, return_inverse=True)
        choices, groups = [choices[i] for i in kept], [groups[i] for i in kept]
        self._early_bytes, self._for_next_bytes = early_bytes[kept], for_next_bytes[kept]
        units = [choice.problem.kernel.unit for choice in choices]
        self._on_dla = np.array([unit is Unit.DLA for unit in units])
        self._cores = np.array([choice.problem.cores for choice in choices])
        values = np.hstack([_chosen_candidates(each) for each in compilations])
        self._candidates = CandidateTable(None, None, None, values[:, kept]).candidates
        self._setup = SetupLoads(*np.array(list(map(SetupLoads.of, groups))).T)
        self._computes = _Computes(groups, units, self._hardware)
        self._fixed = {
            "layers": np.array([len(group.layers) for group in groups]),
            "trips": np.array([group.trips for group in groups]),
            "on_host": np.array([unit is Unit.HOST for unit in units]),
            "starts_inference": np.array([group.starts_inference for group in groups]),
            "io_bytes": np.array([group.io_bytes for group in groups]),
        }
        fixed_cycles = overhead_cycles(self._hardware, **self._fixed)
        estimated = np.maximum(1, self._estimated_cycles(self._hardware, 1, 1))
        self._scale = (np.array(group_cycles)[kept] - fixed_cycles) / estimated

    def __call__(self, designs: Designs) -> Column:
        return np.add.reduceat(self.by_group(designs), self._starts, axis=1)

    def by_group(self, designs: Designs) -> Column:
        """Parameters that the designs leave out are as they were compiled."""
        designs = {key: values for key, values in designs.items() if not needs_compile(key)}
        own, side = self._computes.slowdowns(designs)
        cycles, step = np.empty_like(own), max(1, _CELLS_AT_ONCE // len(self._cores))
        for rows in (slice(at, at + step) for at in range(0, len(cycles), step)):
            stacked = self._hardware.with_values({k: v[rows, None] for k, v in designs.items()})
            cycles[rows] = self._scale * self._estimated_cycles(stacked, own[rows], side[rows])
            cycles[rows] += overhead_cycles(stacked, **self._fixed)
        return cycles[:, self._kind]

    def _estimated_cycles(self, hardware: Hardware, own: Count, side: Count) -> Column:
        """Of one trip of each group. A prefetch that outlasts the idle time delays its group."""
        link = Link.of_weights(hardware)
        guess = estimate(
            self._candidates._replace(
                compute_cycles=self._candidates.compute_cycles * own,
                side_cycles=self._candidates.side_cycles * side,
            ),
            Rates(hardware, Link.of(hardware), link),
            loads_take_turns=self._on_dla & hardware.dla.single_port,
            cores=self._cores if self._cores.max() > 1 else 1,
        )
        rate, is_whole = (
            link.bytes_per_cycle,
            self._early_bytes >= self._candidates.prefetchable_bytes,
        )
        flow = np.where(is_whole, np.inf, self._early_bytes / rate)
        saved = np.minimum(guess.prefetch_saving_cycles, flow)
        for_next = self._for_next_bytes / rate + link.latency_cycles
        overrun = np.maximum(0, for_next - guess.idle_cycles) * (self._for_next_bytes > 0)
        return guess.cycles - saved + overrun + self._setup.cycles(link) / self._fixed["trips"]


def _chosen_candidates(compilation: Compilation) -> Column:
    """The values of a CandidateTable, with an entry for each group."""
    problems = problems_of(compilation.workload.source)
    array = target_of(compilation.hardware).array
    wanted = [(problems.number(each.problem), each.cost.choice) for each in compilation.choices]
    by_kind: dict[type[Kernel], list[tuple[int, int]]] = defaultdict(list)
    for number, choice in dict.fromkeys(wanted):
        by_kind[type(problems[number].kernel)].append((number, choice))
    chosen: dict[tuple[int, int], Column] = {}
    for alike in by_kind.values():
        table = candidate_table(problems, sorted({number for number, _ in alike}), array)
        for number, choice in alike:
            (row,) = np.flatnonzero((table.problem == number) & (table.choice == choice))
            chosen[number, choice] = table.values[:, row]
    return np.column_stack([chosen[each] for each in wanted])


class _Tiles(NamedTuple):
    """Compute commands that differ only in their extents, as columns."""

    unit: Unit
    work: Work
    times: Column
    places: Column  # In the array of cycles.
    starts: Column  # The first command of each place.


class _Computes:
    """The groups' compute commands: those on each group's own unit, then those beside it."""

    def __init__(self, groups: Sequence[Group], units: Sequence[Unit], hardware: Hardware) -> None:
        counts: dict[tuple[Unit, Work], Counter[tuple[float, ...]]] = defaultdict(Counter)
        extents_of = attrgetter(*_EXTENTS)
        no_extents: dict[str, Count] = dict.fromkeys(_EXTENTS, 0)
        for index, group in enumerate(groups):
            for command, times in commands(group.body):
                if isinstance(command, Compute) and command.unit is not Unit.HOST:
                    style = command.unit, command.work._replace(**no_extents)
                    place = index + len(groups) * (command.unit is not units[index])
                    counts[style][place, *extents_of(command.work)] += times
        self._tiles = []
        for (unit, work), alike in counts.items():
            rows = sorted((*tile, times) for tile, times in alike.items())
            places, *extents, repeats = np.array(rows, float).T
            columns = work._replace(**dict(zip(_EXTENTS, extents, strict=True)))
            self._tiles.append(
                _Tiles(unit, columns, repeats, *np.unique(places.astype(int), return_index=True))
            )
        self._hardware, self._places = hardware, 2 * len(groups)
        self._own_cycles = np.maximum(1, self._cycles({}))

    def slowdowns(self, designs: Designs) -> list[Column]:
        """Of each group's compute, against the hardware that it was compiled for."""
        return np.hsplit(self._cycles(designs) / self._own_cycles, 2)

    def _cycles(self, designs: Designs) -> Column:
        """The formulas branch on choices, and take numbers as columns."""
        keys = [key for key in _COMPUTE_KEYS if key in designs]
        cycles = np.zeros((count_of(designs), self._places))
        for choices, rows in alike_in(designs, [k for k in keys if not PARAMETERS[k].is_numeric]):
            stacked = self._hardware.with_values(
                {k: designs[k][rows, None] for k in keys} | choices
            )
            own = np.zeros((len(rows), self._places))
            for unit, work, times, places, starts in self._tiles:
                each = compute_cycles(unit, work, stacked) * times
                own[:, places] += np.add.reduceat(each, starts, axis=-1)
            cycles[rows] = own
        return cycles
