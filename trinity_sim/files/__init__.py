"""Files as people save them. What a plain run does not need is imported apart: `files.tables`,
`files.writing`, and `files.validation`, since pydantic is slow."""

from trinity_sim.files.documents import check_format_version, parse_document
from trinity_sim.files.reading import is_input, read_bytes, record_companion, recording_inputs
from trinity_sim.files.text import OwnText, decode_text

__all__ = [
    "OwnText",
    "check_format_version",
    "decode_text",
    "is_input",
    "parse_document",
    "read_bytes",
    "record_companion",
    "recording_inputs",
]
