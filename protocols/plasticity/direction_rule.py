"""Where the SRTT's direction rule lies in the weights after a night.

A ring is run clockwise if exactly one of the last two visits was to it. With two rings, that is
when the last visit switched rings. A cell with a context of two items can stand for that switch:
`C G D` is the end of one visit, the hub and the start of the next.
"""

import numpy as np
import xarray as xr

import scaffold
from protocols.common import write
from scaffold import plots, statistics

SUBJECTS = 6
SETTINGS = {}
RINGS, HUB, LAST_SLOT = ("ABC", "DEF"), "G", 8
ACROSS_THE_HUB = 5  # slots from the last visit's entry to this visit's second item


def ring(token):
    return next(each for each in RINGS if token in each)


def role(slot, items):
    """Entries by the rings that they join; second items, in the last slot, by their direction."""
    if slot == LAST_SLOT - ACROSS_THE_HUB and items[1:2] == (HUB,):
        return f"{ring(items[0])} then {ring(items[2])}"
    if slot == LAST_SLOT and items[0] == HUB:
        own = ring(items[1])
        step = (own.index(items[2]) - own.index(items[1])) % len(own)
        return f"{own} {'clockwise' if step == 1 else 'anticlock.'}"
    return None


def contrast(result, subject, lag):
    """How strongly any one assembly, `lag` slots back, favours one direction: the mean size."""

    def sides(slot, items):
        if slot == LAST_SLOT - lag:
            return f"from {' '.join(items)}"
        return role(slot, items) if slot == LAST_SLOT else None

    weights = result.weights(subject=subject, by=sides)
    weights = weights.sel(pre=weights.pre.str.startswith("from"))
    both = [weights.sel(post=[f"{r} {way}" for r in RINGS]) for way in ("clockwise", "anticlock.")]
    return float(abs(both[0].values - both[1].values).mean())


@plots.styled
def main():
    result = scaffold.run("srtt", subjects=SUBJECTS, conditions=["sleep"], settings=SETTINGS)
    figure, lags, subjects = plots.canvas(11, 3.6), range(1, LAST_SLOT + 1), range(SUBJECTS)
    order, by_lag, rule = figure.subplots(1, 3, width_ratios=[1, 1.2, 1.1])

    plots.weights(result.weights(subject=None, by="lag").sel(lag=1), ax=order)
    order.set_title("By item, at lag 1: both directions alike")

    contrasts = np.array([[contrast(result, n, lag) for lag in lags] for n in subjects])
    for lag, values in zip(lags, contrasts.T, strict=True):
        plots.dots(by_lag, lag, values, plots.PALETTE[0])
    by_lag.set(xlabel="Lag (slots before a visit's second item)", xticks=lags)
    by_lag.set(ylabel="Difference in weight between the directions")
    by_lag.set_title("The direction is set from five slots back")

    each = xr.concat([result.weights(subject=n, by=role) for n in subjects], "subject")
    entries = each.pre.str.contains("then").values
    each = each.isel(pre=entries, post=~entries)
    plots.weights(each.mean("subject"), ax=rule)
    rule.set(xlabel="To this visit's second item", ylabel="From the last visit's entry")
    rule.set_title("At lag 5: clockwise after a switch of rings")

    rows = []
    for (pre, post), values in each.to_series().groupby(["pre", "post"]):
        low, high = statistics.interval(values)
        rows.append({"from": pre, "to": post, "weight": values.mean(), "low": low, "high": high})
    write("plasticity/direction-rule", figure, rows)


if __name__ == "__main__":
    main()
