"""Tables separated by commas, semicolons or tabs."""

import csv
import io
import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from trinity_sim.errors import TrinitySimError
from trinity_sim.files.documents import normalize_key
from trinity_sim.files.numbers import readings
from trinity_sim.files.text import decode_text

MAX_ROWS = 100_000
MAX_COLUMNS = 1_000
_MAX_TITLE_ROWS = 50
_MAX_INTEGER = 2**63
_DELIMITERS = ",;\t"

Cells = tuple[str, ...]
HeaderTest = Callable[[Cells], bool]


@dataclass(frozen=True)
class CsvTable:
    name: str
    columns: Cells  # In lower case, with underscores for spaces. An unnamed column is "".
    delimiter: str
    records: tuple[tuple[int, Cells], ...]  # Each with its line number.

    @property
    def rows(self) -> list["Row"]:
        return [Row(self, line, cells) for line, cells in self.records]

    def other_columns(self, used: Collection[str]) -> list[str]:
        """The columns outside `used` that hold something, for a warning."""
        filled = {index for _, cells in self.records for index, cell in enumerate(cells) if cell}
        names = dict(enumerate(self.columns))
        return [
            names.get(index) or f"column {index + 1}"
            for index in sorted(filled)
            if names.get(index) not in used
        ]

    @cached_property
    def decimal_marks(self) -> dict[str, set[str]]:
        """For each column, the marks that its unambiguous numbers use."""
        marks: dict[str, set[str]] = {column: set() for column in self.columns}
        for _, cells in self.records:
            for column, cell in zip(self.columns, cells, strict=False):
                if len(found := readings(cell)) == 1:
                    marks[column].update(found)
        return marks


@dataclass(frozen=True, slots=True)
class Row:
    table: CsvTable
    line: int
    cells: Cells

    @property
    def place(self) -> str:
        """The file, the line, and the first cell, which as a rule names the row."""
        label = f' ("{self.cells[0][:60]}")' if self.cells[0] else ""
        return f"{self.table.name}: line {self.line}{label}"

    def text(self, column: str) -> str:
        """The cell, or "" where the cell or its whole column is missing."""
        columns = self.table.columns
        if columns.count(column) > 1:
            raise TrinitySimError(f'{self.table.name}: two columns are named "{column}". Keep one.')
        index = columns.index(column) if column in columns else len(self.cells)
        return self.cells[index] if index < len(self.cells) else ""

    def number(self, column: str) -> float:
        return float(self._choose(column, self._readings(column), "a number"))

    def integer(self, column: str, minimum: int = 1) -> int:
        whole = [value for value in self._readings(column) if value == int(value)]
        value = int(self._choose(column, whole, "a whole number"))
        if value < minimum:
            raise self.error(column, f"{value} is too small. Write {minimum} or more.")
        if value >= _MAX_INTEGER:
            raise self.error(column, f"{self.text(column)} is too large for 64 bits. Correct it.")
        return value

    def refuse_overflow(self) -> None:
        """An unquoted 1,280 or 3,5 is two cells, which moves the later ones past the header."""
        beyond = self.cells[len(self.table.columns) :]
        if beyond and beyond[0].isdecimal():
            raise TrinitySimError(
                f"{self.place} has more cells than the header. Write numbers without thousands "
                f'commas or decimal commas, or name the column that holds "{beyond[0][:60]}".'
            )

    def refuse_unless(self, column: str, neutral: Collection[str], remedy: str) -> None:
        """For a column that would change the result, and that is not applied."""
        cell = self.text(column)
        spellings = {cell.lower(), *(f"{each.normalize():f}" for each in readings(cell).values())}
        if cell and spellings.isdisjoint(neutral):
            raise self.error(column, f'"{cell[:60]}" cannot be applied. {remedy}')

    def error(self, column: str, problem: str) -> TrinitySimError:
        return TrinitySimError(f'{self.place}, column "{column}": {problem}')

    def _readings(self, column: str) -> list[Decimal]:
        """What the cell may mean. 1.234 is settled by its column, or by commas between cells."""
        found = readings(self.text(column))
        if len(set(found.values())) > 1:
            marks = self.table.decimal_marks[column]
            if not marks and self.table.delimiter == "," and "." in self.text(column):
                marks = {"."}
            found = {mark: found[mark] for mark in marks or found}
        return sorted(set(found.values()))

    def _choose(self, column: str, values: list[Decimal], kind: str) -> Decimal:
        cell = self.text(column)
        if not cell:
            raise self.error(column, f"the cell is empty. Write {kind}.")
        if not values:
            raise self.error(column, f'"{cell[:60]}" is not {kind}. Write one in digits.')
        if len(values) == 1:
            return values[0]
        raise self.error(
            column,
            f'"{cell}" could mean {values[0].normalize():f} or {values[1]}. '
            "Leave out a thousands separator, or write more or fewer than three decimals.",
        )


def parse_table(data: bytes, name: str, is_header: HeaderTest, expected: str) -> CsvTable:
    """Read the rows below the header, leaving out blank ones, # comments and repeated headers.

    The header is the first row whose cells, spelt as `CsvTable.columns`, satisfy `is_header`.
    `expected` describes such a row, for the refusal.
    """
    text = decode_text(data, name)
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter, name)
        for _, cells in itertools.islice(records, _MAX_TITLE_ROWS):
            columns = _as_header(cells)
            if len(columns) <= MAX_COLUMNS and is_header(columns):
                return CsvTable(name, columns, delimiter, _body(records, columns, name))
    raise TrinitySimError(
        f"{name}: no header row was found. Start the table with {expected}, "
        "separated by commas, semicolons or tabs."
    )


def _as_header(cells: Cells) -> Cells:
    return tuple(normalize_key(cell.removeprefix("#")) for cell in cells)


def _records(text: str, delimiter: str, name: str) -> Iterator[tuple[int, Cells]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, tuple(cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise TrinitySimError(
            f"{name}: line {line} is not a table row ({error}). Check its quotes."
        ) from None


def _body(
    records: Iterator[tuple[int, Cells]], columns: Cells, name: str
) -> tuple[tuple[int, Cells], ...]:
    body = []
    for line, cells in records:
        # An open quote swallows the rows after it, which would silently shorten the table.
        if any(_holds_rows(cell, len(columns)) for cell in cells):
            raise TrinitySimError(
                f"{name}: line {line} opens a quote and leaves it open. Close it."
            )
        is_comment = cells[0].startswith(("#", "```")) and not cells[0][1:2].isdigit()
        if not is_comment and _as_header(cells) != columns:
            body.append((line, cells))
        if len(body) > MAX_ROWS:
            raise TrinitySimError(f"{name}: more than the limit of {MAX_ROWS:,} rows. Split it.")
    if not body:
        raise TrinitySimError(f"{name}: the table has a header and no rows. Add at least one.")
    return tuple(body)


def _holds_rows(cell: str, width: int) -> bool:
    _, *later_lines = cell.split("\n")
    separators = max(1, min(width - 1, 3))
    return any(line.count(mark) >= separators for line in later_lines for mark in _DELIMITERS)
