"""TOML and JSON documents, read into dictionaries with lower-case keys."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from trinity_sim.errors import TrinitySimError
from trinity_sim.files.text import decode_text

MAX_NESTING = 32
_MAX_INTEGER = 2**64
_TOO_DEEP = f"it nests deeper than the limit of {MAX_NESTING} levels. Flatten it."
_TOO_LARGE = "a number is too large for 64 bits. Correct it."

_JSON_START = re.compile(r"\s*(\{|//|/\*|\[\s*\{)")
# tomllib takes quadratic time and memory over the parts of one dotted key.
_ENDLESS_TOML_KEY = re.compile(r"""\.(?:[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.){64}""")


class _Pairs(list[tuple[str, Any]]):
    """A JSON object before its keys are checked for repeats."""


def parse_document(data: bytes, name: str) -> dict[str, Any]:
    """Read TOML or JSON, whichever the content is. Keys and strings lose their outer spaces."""
    text = decode_text(data, name).replace("\u00a0", " ")
    try:
        document = _normalize(_parse_json(text) if _JSON_START.match(text) else _parse_toml(text))
    except TrinitySimError as error:
        raise TrinitySimError(f"{name}: {error}") from None
    except RecursionError:
        raise TrinitySimError(f"{name}: {_TOO_DEEP}") from None
    except ValueError:  # Python refuses to convert thousands of digits.
        raise TrinitySimError(f"{name}: {_TOO_LARGE}") from None
    if not isinstance(document, dict):
        raise TrinitySimError(f"{name}: the file holds a list. Write one object with named keys.")
    return document


def check_format_version(document: Mapping[str, Any], name: str, newest: int = 1) -> None:
    """Call this before checking other keys, which a newer format may have changed."""
    version = document.get("format_version")
    if version is None:
        raise TrinitySimError(
            f"{name}: format_version is missing. Add format_version = {newest} at the top."
        )
    if type(version) not in (int, float) or version < 1 or version % 1 != 0:
        raise TrinitySimError(
            f"{name}: format_version is {version!r}, which is not a version number. "
            f"Write format_version = {newest}."
        )
    if version > newest:
        raise TrinitySimError(
            f"{name}: format_version {version} is newer than this release reads ({newest}). "
            "Upgrade trinity-sim."
        )


def normalize_key(key: str) -> str:
    return "_".join(key.lower().split())


def _parse_json(text: str) -> object:
    import rapidjson

    class Decoder(rapidjson.Decoder):
        def start_object(self) -> Any:
            return _Pairs()

    try:
        return Decoder(parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS)(text)
    except rapidjson.JSONDecodeError as error:
        place, _, cause = str(error).rstrip(".").partition(": ")
        read = text.encode()[: int(place.split()[-1])].decode(errors="ignore")  # A byte offset.
        *earlier, last = read.split("\n")
        line = len(earlier) + 1 if text[len(read) :].strip() else None
        raise _syntax_error("JSON", text, line, f"{cause} at column {len(last) + 1}") from None


def _parse_toml(text: str) -> object:
    if _ENDLESS_TOML_KEY.search(text):
        raise TrinitySimError(_TOO_DEEP)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        if found := re.match(r"line (\d+), (column \d+)", place):
            raise _syntax_error("TOML", text, int(found[1]), f"{cause} at {found[2]}") from None
        raise _syntax_error("TOML", text, None, cause) from None


def _syntax_error(language: str, text: str, line: int | None, cause: str) -> TrinitySimError:
    """`line` is None where the parser ran off the end."""
    lines = text.split("\n")
    remedy = "Correct that line."
    if line is None:
        line = text.rstrip().count("\n") + 1
        remedy = "Close what is open, or save the file again if it was cut short."
    if re.search("[\u2018\u2019\u201c\u201d\u201e]", lines[line - 1]):
        remedy = 'Replace its curly quotes with straight ones (").'
    elif lines[line - 1].startswith("```"):
        remedy = "Remove the Markdown fences."
    elif cause.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        remedy = "A key is given twice; keep one."
    return TrinitySimError(
        f"line {line} is not valid {language} ({cause[:200]}): "
        f"{lines[line - 1].strip()[:80]!r}. {remedy}"
    )


def _normalize(value: object, path: tuple[str, ...] = ()) -> object:
    if len(path) > MAX_NESTING:
        raise TrinitySimError(_TOO_DEEP)
    if isinstance(value, dict | _Pairs):
        return _normalize_table(value.items() if isinstance(value, dict) else value, path)
    if isinstance(value, list):
        return [_normalize(item, (*path, f"[{index}]")) for index, item in enumerate(value)]
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, int) and abs(value) >= _MAX_INTEGER:
        raise TrinitySimError(f"{_dotted(path)}: {_TOO_LARGE}")
    return value


def _normalize_table(pairs: Iterable[tuple[str, Any]], path: tuple[str, ...]) -> dict[str, object]:
    table: dict[str, object] = {}
    for written, value in pairs:
        key = normalize_key(written)
        place = (*path, f".{key}")
        if key in table:
            raise TrinitySimError(f'the key "{_dotted(place)}" is given twice. Keep one.')
        table[key] = _normalize(value, place)
    return table


def _dotted(path: tuple[str, ...]) -> str:
    return "".join(path).removeprefix(".")
