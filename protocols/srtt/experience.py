"""How few tokens before the night are enough to find the direction rule."""

import pandas as pd

import scaffold
from protocols.common import retest, write
from scaffold import statistics
from scaffold.plots import band, canvas, log_scale, styled

STORED, PEOPLE = [650, 1300, 2613, 5000, 10_000, 20_000], 2613
RETEST = {"task.retest": 4000}
SHORT = {"rnn.window": 7, "replay.span": 7}  # as far back as spiking-srtt sees
ARMS = {  # learner, condition, model, settings
    "Spiking, sleep": ("spiking", "sleep", None, {}),
    "spiking-srtt, sleep": ("spiking", "sleep", "spiking-srtt", {}),
    "spiking-srtt, wake": ("spiking", "wake", "spiking-srtt", {}),
    "rnn-replay, rate 0.001": ("rnn", "sleep", "rnn-replay", SHORT | {"rnn.rate": 1e-3}),
    "rnn-replay, rate 0.004": ("rnn", "sleep", "rnn-replay", SHORT | {"rnn.rate": 4e-3}),
    "rnn-srtt, wake": ("rnn", "wake", "rnn-srtt", {}),
    "Ideal observer": ("ngram", "wake", None, {}),
}


@styled
def main():
    ax, tables = canvas(6.4, 3.2).subplots(), []
    for name, (learner, condition, model, settings) in ARMS.items():
        result = scaffold.sweep(
            "srtt",
            {"task.training": STORED},
            learners=[learner],
            conditions=[condition],
            model=model,
            settings=RETEST | settings,
            out=False,
        )
        rows = retest(result)
        accuracy = rows.pivot(
            index="subject", columns="task.training", values="accuracy_position_2"
        )
        band(ax, STORED, accuracy.to_numpy(), marker=".", label=name)
        table = statistics.criterion(rows)[["task.training", "reached", "median_trials"]]
        tables.append(table.assign(position_2=accuracy.median().to_numpy(), learner=name))
    ax.axvline(PEOPLE, color="0.3", ls=":", lw=0.8, label="What people saw")
    log_scale(ax)
    ax.set(xlabel="Tokens before the night", ylabel="Position 2, at the end of 4,000 more tokens")
    ax.set_xticks(STORED)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    write("srtt/experience", ax.figure, pd.concat(tables))


if __name__ == "__main__":
    main()
