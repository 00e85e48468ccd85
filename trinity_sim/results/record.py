"""What every result can do. The display methods import `report` on use."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, dataclass_transform, get_args, get_origin, get_type_hints

SCHEMA_VERSION = 1


def not_in_json(*, compare: bool = True) -> Any:
    """A field that is too long for JSON and for `repr`."""
    return dataclasses.field(repr=False, compare=compare, metadata={"json": False})


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Record:
    """A frozen dataclass. All share these methods, since generating them slows every start.

    A tuple or a mapping of records becomes a table, which has `to_dataframe()`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)

    def __init__(self, *values: Any, **named: Any) -> None:
        kind: Any = type(self)
        defaults, tables = _layout(kind)
        own = defaults | dict(zip(kind.__match_args__, values, strict=False)) | named
        if len(own) > len(defaults) or any(each is dataclasses.MISSING for each in own.values()):
            raise TypeError(f"{kind.__name__} has the fields {', '.join(defaults)}")
        vars(self).update(own, **{name: table(own[name]) for name, table in tables})

    def __setattr__(self, name: str, value: object = None) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot change the field {name!r}")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _values(other, "compare") == _values(self, "compare")

    def __hash__(self) -> int:
        return hash(tuple(_values(self, "compare").values()))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in _values(self, "repr").items())
        return f"{type(self).__name__}({shown})"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, in base units."""
        fields = (f.name for f in dataclasses.fields(self) if f.metadata.get("json", True))
        return {name: _plain(getattr(self, name)) for name in fields}

    def _repr_html_(self) -> str:
        from trinity_sim.report.html import to_fragment

        return to_fragment(self)


class Result(Record):
    """The answer of one command."""

    def __repr__(self) -> str:
        return _outline(self)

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


def _values(record: Any, flag: str) -> dict[str, Any]:
    return {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if getattr(f, flag)}


@functools.cache
def _layout(record: type) -> tuple[dict[str, Any], list[tuple[str, type]]]:
    return {f.name: f.default for f in dataclasses.fields(record)}, _table_fields(record)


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
