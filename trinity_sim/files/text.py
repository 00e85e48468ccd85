"""From bytes to text."""

import codecs
import re

from trinity_sim.errors import TrinitySimError
from trinity_sim.files.reading import TEXT_LIMIT_BYTES, check_size

# Of those that read a file, the first wins. The library's own ranking is for prose, and would take
# a few Chinese names in UTF-8 for Windows-1252. Keys and numbers are ASCII, so the wrong code page
# can only misspell a name.
_ENCODINGS = ["utf_8", "cp1252", "latin_1", "utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_ANY_MESS = 100.0  # Brackets and digits count as mess.
_TEXT = re.compile(r"(?=[^\0]*\Z).*?[\t-\r -~]{3}", re.DOTALL)  # Some ASCII, and no NUL.


class OwnText(bytes):
    """The content of a preset or a built-in model, which is plain UTF-8."""


def decode_text(data: bytes, name: str) -> str:
    """Text with plain newlines, from UTF-8, UTF-16, UTF-32 or a Windows code page."""
    if isinstance(data, OwnText):
        return data.decode()
    import charset_normalizer

    check_size(len(data), TEXT_LIMIT_BYTES, name)
    matches = charset_normalizer.from_bytes(
        data.removeprefix(codecs.BOM_UTF8), cp_isolation=_ENCODINGS, threshold=_ANY_MESS
    )
    texts = [str(match) for match in sorted(matches, key=lambda m: _ENCODINGS.index(m.encoding))]
    if not (text := next(filter(_TEXT.match, texts), None)):
        raise TrinitySimError(
            f"{name}: this is binary data, or text that is empty or cut short. "
            "Save it again, as UTF-8 text."
        )
    text = text.replace("\ufeff", "").removesuffix("\x1a")  # DOS tools end a file with Ctrl-Z.
    if not text.strip():
        raise TrinitySimError(f"{name}: the file is empty. Save or download it again.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
