"""What every generating model offers, and how its cache is told from its other ports."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from trinity_sim.graph import Graph

# The names that exporters give, which our own graphs follow.
PAST = re.compile("past|(kv|key|value)s?_cache", re.I)
PRESENT = re.compile(f"present|{PAST.pattern}", re.I)
OF_ENCODER = re.compile("encoder|cross", re.I)  # These keys and values do not grow.


class Step(NamedTuple):
    """One pass through the model, which ends with the logits of one more token."""

    past: int  # Tokens in the cache before it.
    tokens: int = 1
    batch: int = 1


class Decoder(Protocol):
    @property
    def windows(self) -> Iterable[int]:
        """The lengths at which the cache of some layer stops growing."""

    def check_context(self, tokens: int) -> Iterator[str]:
        """Warns of a context that the model was not made for, and refuses an impossible one."""

    def graph(self, step: Step) -> Graph: ...


def cache_ports(inputs: Iterable[str], outputs: Iterable[str]) -> set[str]:
    """The keys and values that are kept after the step, each once."""
    fixed = {name for name in inputs if PAST.search(name) and OF_ENCODER.search(name)}
    presents = filter(PRESENT.search, outputs)
    return fixed | {name for name in presents if not (fixed and OF_ENCODER.search(name))}
