"""Figure 5b of Dey et al.: the distances between hidden states in sleep, and the tags they give."""

import numpy as np
import pandas as pd

from protocols.common import write
from protocols.dey.common import SUBJECTS, cohort
from scaffold.plots import PALETTE, band, canvas, styled

MODELS = ("chunked-dey", "chunked-algorithm-1", None)
CYCLE = 4  # the hub, then three tokens; the recorded items begin at a hub
SHOWN = slice(-6 * CYCLE, None)


def draw_example(ax, night, tokens):
    steps = np.arange(len(night.step))
    ax.plot(steps, night.distance, color="grey", marker=".")
    found = night.detected.values
    ax.plot(steps[found], night.distance[found], "o", color=PALETTE[1], label="Detected boundary")
    pairs = zip(night["item"].values, night.tag.values, strict=True)
    ax.set_xticks(steps, [f"{tokens[item]}\n{tokens[tag].lower()}" for item, tag in pairs])
    ax.set_ylabel("Cosine distance")


@styled
def main():
    figure, rows = canvas(8, 5.5), []
    grid = figure.subplots(len(MODELS), 2, sharey=True, width_ratios=(3, 1))
    for (example, by_position), model in zip(grid, MODELS, strict=True):
        name = model or "default"
        result = cohort("chunked-rnn", model, {"task.retest": 1})
        nights = [result.details(*result.groups[0], "chunks", n) for n in range(SUBJECTS)]
        draw_example(example, nights[0].isel(step=SHOWN), result.tokens)
        example.set_title(f"{name}, subject 0")
        means = {
            key: np.array([night[key].values.reshape(-1, CYCLE).mean(axis=0) for night in nights])
            for key in ("distance", "marked", "detected")
        }
        band(by_position, np.arange(CYCLE), means["distance"], color="grey", marker=".")
        by_position.set(title=f"{SUBJECTS} subjects", xticks=range(CYCLE), ylim=(0, 1.05))
        medians = {key: np.median(values, axis=0) for key, values in means.items()}
        rows.append(pd.DataFrame({"model": name, "position": range(CYCLE)} | medians))
    example.set_xlabel("Token, with its tag below")
    by_position.set_xlabel("Position (0 is the hub, G)")
    figure.legend(*example.get_legend_handles_labels(), loc="outside upper left")
    write("dey/figure-5b", figure, pd.concat(rows))


if __name__ == "__main__":
    main()
