"""Both RNNs and each named variant on the community task, with nothing else changed."""

from protocols.common import write
from protocols.dey.common import cohort, draw_error, finish_curves
from scaffold.plots import canvas, styled

VARIANTS = {
    "chunked-rnn": {
        "default": {},
        "default, awake": {"condition": "wake"},
        "default, tag = current": {"settings": {"chunked.tag": "current"}},
        **{
            f"chunked-{n}": {"model": f"chunked-{n}"}
            for n in ("constant-tag", "dey", "algorithm-1")
        },
    },
    "rnn": {
        "default": {},
        **{f"rnn-{n}": {"model": f"rnn-{n}"} for n in ("replay", "srtt", "dey")},
    },
}


@styled
def main():
    figure, rows = canvas(8, 3.6), []
    grid = figure.subplots(1, len(VARIANTS), sharex=True, sharey=True)
    for ax, (learner, variants) in zip(grid, VARIANTS.items(), strict=True):
        for name, choices in variants.items():
            result = cohort(learner, **choices)
            rows.append({"learner": learner, "model": name} | draw_error(ax, result, label=name))
        ax.axvline(result.settings["task.training"] / 1000, color="grey", lw=0.8, label="Sleep")
        ax.set_title(learner)
    finish_curves(figure, grid)
    for ax in grid:
        ax.legend(loc="upper right", ncols=2, fontsize="small")
    write("dey/variants", figure, rows)


if __name__ == "__main__":
    main()
