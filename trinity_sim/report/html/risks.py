"""Odds, ranges and unknowns, as every page shows them."""

from collections.abc import Callable, Iterator, Sequence

from trinity_sim.report import odds
from trinity_sim.report.html.parts import Card, Rows, Section, Tone
from trinity_sim.report.words import duration, percent
from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.sweep import BreakEven

RULINGS = {"pass": "Pass", "doubtful": "Doubtful", "fail": "Fail", "plain": ""}
_NO_ODDS = "The odds were left out, so this holds only if the assumed figures do."


def range_card(
    label: str,
    prefix: str,
    value: float,
    bounds: Range | None,
    remark: str,
    written: Callable[[float], str] = duration,
) -> Card:
    likely = f"80%: {odds.span(bounds, written)}\n" if bounds else ""
    return Card(label, prefix + written(value), likely + remark)


def chance_cards(probability: float | None, tone: Tone) -> list[Card]:
    if probability is None:
        return []
    return [Card("Chance to pass", odds.chance(probability), "given what is assumed", tone)]


def chance_sentence(probability: float | None, tone: Tone) -> str:
    """It starts with a space, to follow the verdict."""
    if probability is None:
        return f" {_NO_ODDS}" * (tone == "pass")
    return (
        f" The chance that it passes is {'only ' * (tone == 'doubtful')}{odds.chance(probability)}."
    )


def sections(
    uncertainty: Uncertainty | None, warnings: Sequence[str], break_even: Sequence[BreakEven] = ()
) -> Iterator[Section]:
    """The risks, if there are any."""
    turns = [("Break-even" * (n == 0), each.sentence) for n, each in enumerate(break_even)]
    if uncertainty or warnings or turns:
        unknowns = [unknown_rows(uncertainty)]
        yield Section("Risks", explanation(uncertainty), (), unknowns, turns, has_warnings=True)


def explanation(uncertainty: Uncertainty | None) -> str:
    return uncertainty.explanation if uncertainty else ""


def unknown_rows(uncertainty: Uncertainty | None) -> Rows:
    return Rows(
        ["unknown", "could be", ">share of the doubt", "what would settle it"],
        [
            [each.key, each.range, percent(each.share), each.measurement]
            for each in (uncertainty.unknowns if uncertainty else ())
        ],
        is_prose=True,
    )
