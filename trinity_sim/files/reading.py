"""The one place that reads users' files, and so knows which ones no output may replace."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from trinity_sim.errors import TrinitySimError
from trinity_sim.units import format_quantity

TEXT_LIMIT_BYTES = 16 * 2**20
_CHUNK_BYTES = 16 * 2**20

# By inode, which is the same under every link to a file and every spelling of its path.
_inputs: ContextVar[list[os.stat_result]] = ContextVar("inputs")


@contextmanager
def recording_inputs() -> Iterator[None]:
    """Within this, `is_input` knows every file that has been read."""
    token = _inputs.set([])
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
    return is_kept and any(os.path.samestat(status, read) for read in _inputs.get([]))


def read_bytes(path: str | os.PathLike[str], limit: int = TEXT_LIMIT_BYTES) -> bytes:
    """The whole content of a file that is neither empty nor longer than `limit` bytes."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        raise TrinitySimError(f"{path}: this is a folder. Give a file inside it.")
    chunks = []
    try:
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
            _inputs.get([]).append(status)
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
