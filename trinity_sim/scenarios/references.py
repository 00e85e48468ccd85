"""How a scenario or a measurement file refers to a model, and a refusal to its place."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from trinity_sim.errors import TrinitySimError


def model_source(written: str, folder: Path) -> str:
    """A path counts from the folder. A bare word that is no file there is a built-in name."""
    path = str(folder / written.replace("\\", "/"))
    is_bare = not set(written) & set("./\\")
    # os.path answers False for a name that the system rejects, where pathlib raises.
    return written if is_bare and not os.path.isfile(path) else path  # noqa: PTH113


@contextmanager
def refusals_at(place: str) -> Iterator[None]:
    """Start the message of any refusal with the place that led to it."""
    try:
        yield
    except TrinitySimError as error:
        error.args = (f"{place}: {error}",)
        raise


def within(file: str, stream_name: str) -> AbstractContextManager[None]:
    return refusals_at(f'{file}: streams["{stream_name}"]')
