"""A result as one self-contained HTML file, and as a part of a notebook's page.

A report's libraries take longer to import than a run takes, so they are imported on use.
"""

from collections.abc import Sequence

from trinity_sim.results.record import Record, Result


def to_html(result: Result, command: str | None = None) -> str:
    """`command` is the one that reproduces the result."""
    from trinity_sim.report.html.pages import page_of
    from trinity_sim.report.html.rendering import render, scripts

    return render("report.html", page=page_of(result), command=command, scripts=scripts())


def to_fragment(record: Record) -> str:
    """The verdict and its main reasons, without charts or scripts."""
    from trinity_sim.report.html.pages import page_of
    from trinity_sim.report.html.rendering import render

    return render("fragment.html", page=page_of(record))


def rows_fragment(records: Sequence[Record]) -> str:
    from trinity_sim.report.html.records import field_rows
    from trinity_sim.report.html.rendering import render

    return render("rows.html", rows=field_rows(records))
