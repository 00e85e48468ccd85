"""The one place that reads users' files, and so knows which ones no output may replace."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from trinity_sim.errors import TrinitySimError
from trinity_sim.units import format_quantity

TEXT_LIMIT_BYTES = 16 * 2**20
_CHUNK_BYTES = 16 * 2**20


@dataclass
class _Inputs:
    # By inode, which is the same under every link to a file and every spelling of its path.
    statuses: list[os.stat_result] = field(default_factory=list)
    folders: set[Path] = field(default_factory=set)


_inputs: ContextVar[_Inputs] = ContextVar("inputs")


@contextmanager
def recording_inputs() -> Iterator[None]:
    """Within this, `is_input` knows every file that has been read."""
    token = _inputs.set(_Inputs())
    try:
        yield
    finally:
        _inputs.reset(token)


def is_input(path: str | os.PathLike[str]) -> bool:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return False
    is_kept = stat.S_ISREG(status.st_mode)  # A terminal may be both read and written.
    inputs = _inputs.get(_Inputs())
    return is_kept and any(os.path.samestat(status, read) for read in inputs.statuses)


def record_companion(name: str) -> None:
    """A file beside an input that belongs to it, such as its weights, though it is never read."""
    inputs = _inputs.get(_Inputs())
    for folder in inputs.folders:
        with suppress(OSError, ValueError):
            inputs.statuses.append((folder / name).stat())


def read_bytes(path: str | os.PathLike[str], limit: int = TEXT_LIMIT_BYTES) -> bytes:
    """The whole content of a file that is neither empty nor longer than `limit` bytes."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        raise TrinitySimError(f"{path}: this is a folder. Give a file inside it.")
    chunks = []
    try:
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
            inputs = _inputs.get(_Inputs())
            inputs.statuses.append(status)
            inputs.folders.add(Path(path).parent)
            check_size(status.st_size, limit, path)
            while chunk := file.read(status.st_size or _CHUNK_BYTES):
                chunks.append(chunk)
                check_size(sum(map(len, chunks)), limit, path)  # A pipe states no size.
    except FileNotFoundError:
        raise TrinitySimError(f"{path}: there is no such file. Check the path.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TrinitySimError(
            f"{path}: the file cannot be read ({reason}). Check its path and permissions."
        ) from None
    if not chunks:
        raise TrinitySimError(f"{path}: the file is empty. Save or download it again.")
    return b"".join(chunks)


def check_size(size_bytes: int, limit_bytes: int, name: object) -> None:
    if size_bytes > limit_bytes:
        raise TrinitySimError(
            f"{name}: the file is larger than the limit of {format_quantity(limit_bytes, 'size')} "
            "for its kind. Check that it is the right file."
        )
