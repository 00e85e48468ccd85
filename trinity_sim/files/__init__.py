"""Files as people save them. What a plain run does not need is imported apart: `files.tables`,
`files.writing`, and `files.validation`, since pydantic is slow."""

from typing import TYPE_CHECKING

from trinity_sim.files.documents import check_format_version, parse_document
from trinity_sim.files.reading import is_input, read_bytes, recording_inputs
from trinity_sim.files.text import OwnText, decode_text

__all__ = [
    "OwnText",
    "Row",
    "Table",
    "check_format_version",
    "decode_text",
    "is_input",
    "parse_document",
    "parse_table",
    "read_bytes",
    "recording_inputs",
]

if TYPE_CHECKING:
    from trinity_sim.files.tables import Row, Table, parse_table
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import trinity_sim.files.tables as tables

        return getattr(tables, name)
