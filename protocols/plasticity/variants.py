"""What other rules, downscaling and plasticity at wake do to the effect of sleep on the NRT."""

import pandas as pd

import scaffold
from protocols.common import retest, write
from scaffold import plots, statistics

SUBJECTS = 22
SETTINGS = {}  # for every variant
SOFT = {"brian2.potentiation": "w += a_plus * exp(-lag / tau_plus) * (1 - w / w_max)"}
WINDOW = "a_plus * exp(-abs(lag) / tau_plus)"
SYMMETRIC = {"brian2.post_before_pre": f"w += {WINDOW}"}
BACKWARDS = {"sleep.reverse": 1}
VARIANTS = {
    "Default": {},
    "Soft bound at 0.5": SOFT | {"brian2.constants.w_max": 0.5},
    "Soft bound at 0.05": SOFT | {"brian2.constants.w_max": 0.05},
    "Post before pre potentiates": SYMMETRIC,
    "Post before pre depresses": {"brian2.post_before_pre": f"w -= {WINDOW}"},
    "Reverse replay": BACKWARDS,
    "Reverse replay, post before pre potentiates": BACKWARDS | SYMMETRIC,
    **{f"Downscaling by {share:.0%}": {"sleep.downscaling": share} for share in (0.2, 0.9)},
    "Downscaling by 50%, on waking": {"sleep.downscaling": 0.5, "sleep.downscaling_steps": 1},
    **{f"Wake plasticity {share}": {"wake.plasticity": share} for share in (0.1, 1)},
    "Wake plasticity 1, all rates × 10": {
        "wake.plasticity": 1,
        "stdp.a_plus": 0.05,
        "stdp.a_minus": 0.5,
    },
}


@plots.styled
def main():
    figure, rows = plots.canvas(8, 4.2), []
    panels = figure.subplots(1, 2, sharey=True)
    for place, (name, settings) in enumerate(VARIANTS.items()):
        result = scaffold.run("nrt", subjects=SUBJECTS, engine="fast", settings=SETTINGS | settings)
        last, row = retest(result), {"variant": name}
        for ax, measure in zip(panels, ("accuracy", "completion"), strict=True):
            values = last.pivot(index="subject", columns="condition", values=measure)
            for condition, offset in (("sleep", -0.15), ("wake", 0.15)):
                mean, (low, high) = values[condition].mean(), statistics.interval(values[condition])
                look = {"color": plots.CONDITIONS[condition], "markersize": 4}
                ax.plot([low, high], [place + offset] * 2, **look)
                ax.plot(mean, place + offset, "o", label=None if place else condition, **look)
                row[f"{measure}_{condition}"] = mean
            effect = statistics.paired_effect(last, measure).iloc[0]
            row |= effect[["mean", "low", "high"]].add_prefix(f"{measure}_effect_").to_dict()
        reached = last.groupby("condition").trials_to_criterion.count()
        rows.append(row | reached.add_prefix("reached_").to_dict())
    panels[0].set_yticks(range(len(VARIANTS)), VARIANTS)
    panels[0].set(xlabel="Accuracy at the end of the retest", ylim=(len(VARIANTS) - 0.5, -0.5))
    panels[1].set(xlabel="Share of held-out mirrors' items completed")
    for ax in panels:
        ax.set_xlim(-0.03, 1.03)
        ax.grid(axis="y", color="0.92")
    plots.legend_beside(panels[1])
    write("plasticity/variants", figure, pd.DataFrame(rows))


if __name__ == "__main__":
    main()
