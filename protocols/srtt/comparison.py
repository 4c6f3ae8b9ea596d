"""Every learner on the same streams of the community task, with what each was given."""

import numpy as np

import scaffold
from protocols.common import retest, tokens_to_criterion, write
from scaffold.plots import PALETTE, band, canvas, dots, log_scale, running_mean, styled
from scaffold.tasks.srtt import Srtt

AS_SPIKING = {"task.training": 20_000, "task.retest": 4000, "rnn.window": 10, "replay.span": 10}
AS_SPIKING["rnn.rate"] = 1e-3  # the best for this much replay, on other seeds
ARMS = {  # learner, condition, model, settings
    "Spiking, sleep": ("spiking", "sleep", None, {}),
    "Spiking, wake": ("spiking", "wake", None, {}),
    "Chunked RNN, sleep": ("chunked-rnn", "sleep", None, {}),
    "Chunked RNN, wake": ("chunked-rnn", "wake", None, {}),
    "Naive RNN": ("rnn", "wake", None, {}),
    "Naive RNN, with replay": ("rnn", "sleep", "rnn-replay", AS_SPIKING),
    "Ideal observer": ("ngram", "wake", None, {}),
}
PHASES = {"training": "Before the night", "retest": "End of the retest"}


def allowance(learner, settings):
    """How far back a learner can look, and how many items it replays."""
    events = settings.sleep.replays
    reach = settings.replay.span + settings.hippocampus.context
    look_back, replayed = {
        "spiking": (reach, events * (settings.replay.span + 1)),
        "rnn": (settings.rnn.window, settings.rnn.replay * events * (settings.rnn.window + 1)),
        "chunked-rnn": ("1, with state and tag carried", bool(events) * settings.chunked.replayed),
        "ngram": (settings.ngram.order, 0),
    }[learner]
    return {"look_back": look_back, "tokens": settings.task.total, "items_replayed": replayed}


@styled
def comparison():
    figure, rows = canvas(9, 6), []
    panels = figure.subplot_mosaic([["errors", "errors"], list(PHASES)], height_ratios=[3, 2])
    for n, (name, (learner, condition, model, settings)) in enumerate(ARMS.items()):
        choices = {"learners": [learner], "conditions": [condition], "model": model}
        result = scaffold.run("srtt", settings=settings, **choices)
        correct = np.hstack([result.trials(learner, condition, phase).correct for phase in PHASES])
        band(panels["errors"], *running_mean(1.0 - correct, 1000), color=PALETTE[n], label=name)
        for phase in PHASES:
            accuracy = result.summary.query("phase == @phase").filter(like="position")
            for position, (_, values) in enumerate(accuracy.items()):
                dots(panels[phase], position + (n - 3) / 8, values, PALETTE[n], width=1 / 8)
        job = scaffold.prepare("srtt", settings=settings, **choices).entries[0].job
        last = retest(result)
        rows.append(
            {"learner": name, **allowance(learner, job.settings)}
            | {"solved": (last.accuracy_position_2 >= 0.95).sum()}
            | {"tokens_to_criterion": tokens_to_criterion(result.summary)}
            | last.filter(like="accuracy").median().to_dict()
        )
    ax = panels["errors"]
    ax.axhline(1 - Srtt().ceiling(), color="black", ls=":", lw=0.8, label="Ceiling")
    for night, who in ((20_000, "spiking"), (40_000, "chunked")):
        ax.axvline(night, color="0.6", lw=0.6)
        ax.text(night, 0.59, f" Night:\n {who}", va="top", fontsize=7)
    log_scale(ax)
    ax.set(xlabel="Tokens experienced", ylabel="Error over 1,000 tokens", ylim=(0.15, 0.6))
    ax.set_xlim(left=1000)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7)
    for phase, title in PHASES.items():
        panels[phase].set(title=title, xlabel="Position", ylabel="Accuracy", xticks=range(4))
    write("srtt/comparison", figure, rows)


def contexts():
    vary = {"task.rule": ["xor", "both-same"], "hippocampus.context": [0, 1, 2]}
    groups = retest(scaffold.sweep("srtt", vary, out=False)).groupby([*vary, "condition"])
    table = groups.accuracy_position_2.agg(["median", "min", "max"])
    write("srtt/contexts", table=table.reset_index())


def main():
    comparison()
    contexts()


if __name__ == "__main__":
    main()
