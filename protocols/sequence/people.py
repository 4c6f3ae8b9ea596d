"""Every learner against people's reaction times, in two public data sets that you supply.

    python -m protocols.sequence.people SRTT.csv ASRT.csv

Both need the columns block, stimulus, rt and correct; the first also participant and trial, and the
second session. docs/results.md names their sources.
"""

import sys

import pandas as pd

import scaffold
from protocols.common import write
from scaffold import plots

COLUMNS = {"column": "stimulus", "block": "block", "rt": "rt", "correct": "correct"}
ARMS = {  # learner, model, settings
    "spiking-people": ("spiking", "spiking-people", {}),
    "spiking-sequence": ("spiking", "spiking-sequence", {}),
    "counts, order 1, memory 0.9": ("counts", None, {"counts.order": 1, "counts.memory": 0.9}),
    "counts, order 2, memory 0.95": ("counts", None, {}),
    "ngram": ("ngram", None, {}),
    "rnn": ("rnn", None, {}),
    "chunked-rnn": ("chunked-rnn", None, {}),
}
LEFT_OUT = slice(2, None, 3)  # the participants that fit_people.py does not fit to


def srtt(file):
    return {"task": {"file": file, "participant": "participant", "trial": "trial", **COLUMNS}}


def asrt(file):
    return {"task": {"file": file, "session": "session", **COLUMNS}}


def added(task):
    """By participant and arm."""
    columns = {}
    for name, (learner, model, settings) in ARMS.items():
        choices = {"learners": [learner], "conditions": ["wake"], "engine": "fast", "model": model}
        result = scaffold.run("sequence", settings=task | settings, **choices)
        columns[name] = result.comparison.added_r2
    return pd.DataFrame(columns)


@plots.styled
def main(srtt_file, asrt_file):
    many = added(srtt(srtt_file))
    groups = {
        "SRTT, participants left out of the fit": many[LEFT_OUT],
        "SRTT, all participants": many,
        "Alternating SRTT, one participant": added(asrt(asrt_file)),
    }
    figure = plots.canvas(10, 3.6)
    for ax, (title, table) in zip(figure.subplots(1, 3, sharey=True), groups.items(), strict=True):
        ax.barh(list(ARMS), table.mean(), color=plots.PALETTE[0], alpha=0.4)
        ax.plot(table.T, list(ARMS), ".", color=plots.PALETTE[0], markersize=3)
        ax.set(title=title, xlabel="Added variance explained (held-out R²)")
        ax.locator_params(axis="x", nbins=4)
    ax.invert_yaxis()
    means = pd.DataFrame({title: 100 * table.mean() for title, table in groups.items()})
    write("sequence/people", figure, means.rename_axis("added_r2, in percent").reset_index())


if __name__ == "__main__":
    main(*sys.argv[1:])
