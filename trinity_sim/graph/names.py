"""Names that no other tensor or operator has."""

from collections import ChainMap
from collections.abc import Container, MutableMapping


class Names:
    """Hands out unique names, in constant time however often one is asked for."""

    def __init__(self, uses: MutableMapping[str, int]) -> None:
        self._uses = uses

    def trial(self) -> "Names":
        return Names(ChainMap({}, self._uses))

    def claim(self, wanted: str) -> str:
        name = wanted = wanted or "unnamed"
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}#{self._uses[wanted]}"
        self._uses[name] = 1
        return name


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "'"
    return name
