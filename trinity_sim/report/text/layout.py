"""Plain text that fits 100 columns. Nothing in it is read as markup."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from trinity_sim.report.words import printable

WIDTH = 100
_GAP = "  "
_LEAST_COLUMN = 12
_SHAPE = re.compile(r"\d+(x\d+)+")


def paragraph(text: str, label: str = "") -> str:
    """Wrapped text, hanging beside its label."""
    indent = " " * len(label)
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=label,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def facts(rows: Iterable[tuple[str, str]]) -> str:
    labelled = list(rows)
    width = max(len(label) for label, _ in labelled) + len(_GAP)
    return "\n".join(paragraph(text, label.ljust(width)) for label, text in labelled)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A heading that starts with ">" aligns its column right. Text is wrapped, numbers never."""
    right = [heading.startswith(">") for heading in headings]
    cells = [
        [heading.removeprefix(">") for heading in headings],
        *([printable(cell) for cell in row] for row in rows),
    ]
    widths = [max(map(_columns, column)) for column in zip(*cells, strict=True)]
    text_columns = [index for index, is_right in enumerate(right) if not is_right]
    longest_word = {
        i: max(len(word) for row in cells for word in row[i].split(" ")) for i in text_columns
    }
    shapes = {i for i in text_columns if any(_SHAPE.fullmatch(row[i]) for row in cells)}
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - WIDTH):
        # Narrow the widest column that can break between words, then the others, shapes last.
        narrowable = [index for index in text_columns if widths[index] > _LEAST_COLUMN]
        if narrowable:
            ranks = {
                i: (widths[i] > longest_word[i], i not in shapes, widths[i]) for i in narrowable
            }
            widths[max(ranks, key=ranks.__getitem__)] -= 1
    cells.insert(1, ["-" * width for width in widths])
    lines = []
    for row in cells:
        wrapped = [_wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
        for line in range(max(map(len, wrapped))):
            parts = ("".join(cell[line : line + 1]) for cell in wrapped)
            lines.append(_GAP.join(map(_pad, parts, widths, right)).rstrip())
    return "\n".join(lines)


def sections(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _columns(text: str) -> int:
    return (
        len(text)
        if text.isascii()
        else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
    )


def _wrap(cell: str, width: int) -> list[str]:
    if _columns(cell) <= width:
        return [cell]
    if _SHAPE.fullmatch(cell):  # Cut inside a size, it would read as another shape.
        return [line.replace(" ", "") for line in textwrap.wrap(cell.replace("x", "x "), width)]
    return textwrap.wrap(cell, width if _columns(cell) == len(cell) else width // 2)


def _pad(text: str, width: int, right: bool) -> str:
    padding = " " * (width - _columns(text))
    return padding + text if right else text + padding
