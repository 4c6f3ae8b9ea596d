"""How the line of each learner and condition looks."""

from typing import Any

from scaffold.plots.style import CONDITIONS, PALETTE
from scaffold.results.result import Result

LINE_STYLES = ["-", "--", ":", "-."]


def group_line(result: Result, learner: str, condition: str) -> dict[str, Any]:
    """Return the arguments of `Axes.plot` that give a group its colour, dashes and label.

    Colour tells conditions apart. With several learners it tells those apart instead, and dashes
    tell the conditions.
    """
    learners = list(dict.fromkeys(name for name, _ in result.groups))
    conditions = list(dict.fromkeys(name for _, name in result.groups))
    if len(learners) == 1:
        spare_colour = PALETTE[::-1][conditions.index(condition) % len(PALETTE)]
        return {"color": CONDITIONS.get(condition, spare_colour), "label": condition}
    return {
        "color": PALETTE[learners.index(learner) % len(PALETTE)],
        "linestyle": LINE_STYLES[conditions.index(condition) % len(LINE_STYLES)],
        "label": f"{learner}, {condition}",
    }


def is_solid(line: dict[str, Any]) -> bool:
    """Tell whether a `group_line` has no dashes. Dots and bars must show that in other ways."""
    return line.get("linestyle", "-") == "-"
