"""Says once what several warnings say about different things."""

import re
from collections.abc import Iterable, Sequence

# Whom a warning is about: the name before its sentence, or else the first name in quotes. In a
# sweep, a scenario's name comes before its stream's.
_SUBJECT = re.compile(r'^(?:[^:]+: )??([^:]+)(?=: [A-Z])|("[^"]*")')
_MOST_NAMED = 4


def merged(warnings: Iterable[str]) -> list[str]:
    """Warnings that differ in anything but their subject, such as a number, stay apart."""
    alike: dict[tuple[str, str], list[str]] = {}
    for warning in dict.fromkeys(warnings):
        found = _SUBJECT.search(warning)
        start, end = found.span(found.lastindex or 0) if found else (0, 0)
        alike.setdefault((warning[:start], warning[end:]), []).append(warning[start:end])
    return [before + _listed(subjects) + after for (before, after), subjects in alike.items()]


def _listed(subjects: Sequence[str]) -> str:
    more = len(subjects) - _MOST_NAMED
    separator = "; " if any(", " in subject for subject in subjects) else ", "
    return separator.join(subjects[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
