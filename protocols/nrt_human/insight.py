"""Wagner's experiment: who gains insight, how early they then answer, and the night's length."""

import scaffold
from protocols.common import retest, write
from scaffold import plots, statistics

SUBJECTS, SUBJECTS_A_NIGHT = 300, 100
REPLAYS = [0, 300, 600, 893, 1200, 1500, 2000, 3000, 5000]


def table(result, keys):
    """Early solvers are counted, and left out of the rest."""
    rows = retest(result)
    solvers = statistics.counted(rows).query("insight == 1")
    shares = statistics.means(rows, "insight").set_index(keys)[["subjects", "mean", "low", "high"]]
    return (
        shares.assign(
            early_solvers=rows.groupby(keys).early_solver.sum(),
            mean_trial=solvers.groupby(keys).trials_to_criterion.mean(),
            need_only_two=(solvers.responses_needed == 2)
            .groupby([solvers[k] for k in keys])
            .mean(),
        )
        .rename(columns={"mean": "insight"})
        .reset_index()
    )


@plots.styled
def main():
    figure = plots.canvas(11.5, 3.6)
    by_trial, needed, by_night = figure.subplots(1, 3, width_ratios=[1.4, 1, 1])
    conditions = ["sleep", "wake", "untrained"]
    result = scaffold.run("nrt-human", conditions=conditions, subjects=SUBJECTS, engine="fast")
    plots.insight_by_trial(result, by_trial)
    plots.responses_needed(result, needed)
    vary = {"sleep.replays": REPLAYS}
    nights = scaffold.sweep(
        "nrt-human", vary, conditions=["sleep"], subjects=SUBJECTS_A_NIGHT, out=False
    )
    plots.curves(nights, "insight", ax=by_night)
    by_night.axvline(result.settings["sleep.replays"], color="0.4", ls=":", label="Fitted night")
    by_night.set(xlabel="Replays in the night", ylabel="Share with insight", ylim=(-0.03, 1.03))
    by_night.legend()
    write("nrt-human/insight", figure, table(result, ["condition"]))
    write("nrt-human/nights", table=table(nights, ["sleep.replays"]))


if __name__ == "__main__":
    main()
