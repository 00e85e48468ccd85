"""What every result can do. The display methods import `report` on use."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, get_args, get_origin, get_type_hints

SCHEMA_VERSION = 1


def not_in_json(*, compare: bool = True) -> Any:
    """A field that is too long for JSON and for `repr`."""
    return dataclasses.field(repr=False, compare=compare, metadata={"json": False})


@dataclasses.dataclass(frozen=True)
class Record:
    """A tuple or a mapping of records becomes a table, which has `to_dataframe()`."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, table in _table_fields(kind):
            object.__setattr__(self, name, table(getattr(self, name)))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, in base units."""
        fields = (f.name for f in dataclasses.fields(self) if f.metadata.get("json", True))
        return {name: _plain(getattr(self, name)) for name in fields}

    def _repr_html_(self) -> str:
        from trinity_sim.report.html import to_fragment

        return to_fragment(self)


@dataclasses.dataclass(frozen=True)
class Result(Record):
    """The answer of one command."""

    def __init_subclass__(cls) -> None:
        cls.__repr__ = _outline  # type: ignore[method-assign, assignment]

    def to_dict(self) -> dict[str, Any]:
        return {"schema_version": SCHEMA_VERSION, **super().to_dict()}

    def to_html(self) -> str:
        """The whole report, as `--html` writes it."""
        from trinity_sim.report.html import to_html

        return to_html(self)


class Records(tuple[Any, ...]):
    """A tuple of records."""

    def to_dataframe(self) -> Any:
        """A pandas DataFrame in base units. Nested keys are joined with a full stop."""
        from trinity_sim.report.data import to_dataframe

        return to_dataframe(self)

    def _repr_html_(self) -> str:
        from trinity_sim.report.html import rows_fragment

        return rows_fragment(self)


class RecordsByName(dict[str, Record]):
    """Records by name."""

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with the names as its index."""
        return Records(self.values()).to_dataframe().set_axis(list(self))


@functools.cache
def _table_fields(record: type) -> list[tuple[str, type]]:
    tables: list[tuple[str, type]] = []
    for name, hint in get_type_hints(record).items():
        match get_origin(hint), get_args(hint):
            case origin, (row, more) if origin is tuple and more is ... and _is_row(row):
                tables.append((name, Records))
            case origin, (_, row) if origin is Mapping and _is_row(row):
                tables.append((name, RecordsByName))
    return tables


def _is_row(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_asdict")


def _outline(result: Result) -> str:
    """The subjects' names and the tables' lengths, since the whole would fill many screens."""
    parts = []
    for field in dataclasses.fields(result):
        value = getattr(result, field.name)
        if isinstance(value, Records) and field.repr:
            parts.append(f"{field.name}: {len(value)}")
        elif isinstance(value, Record) and hasattr(value, "name"):
            parts.append(f"{field.name}: {value.name!r}")
    return f"<{type(result).__name__} {', '.join(parts)}>"


def _plain(value: object) -> object:
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value
