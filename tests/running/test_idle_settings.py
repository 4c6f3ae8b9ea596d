"""A setting either changes what a learner does, or sweeping it is refused."""

import numpy as np
import pytest

import scaffold
from scaffold import InputError
from scaffold.builtin import LEARNERS
from scaffold.running.job import run_job

SMALL = {
    "nrt": {"task.training": 40, "task.retest": 40, "sleep.replays": 600, "stdp.a_plus": 0.05},
    "srtt": {
        "task.training": 300,
        "task.retest": 100,
        "task.criterion_trials": 20,
        "task.criterion": 0.95,
        "sleep.replays": 600,
        "stdp.a_plus": 0.05,
        "replay.span": 4,
        "hippocampus.context": 1,
        "chunked.replayed": 200,
        "chunked.rate": 0.01,
        "rnn.rate": 0.02,
    },
}
# Half the value, or 1 in place of 0, is a real change for all but these.
OTHER = {
    "dt_ms": 0.1,
    "task.members": 4,
    "task.communities": 3,
    "task.criterion": 0.01,
    "task.criterion_trials": 1,
    "replay.earliest_ms": 6,
    "replay.tail_ms": 5.5,
    "readout.close_ms": 1,
    "readout.margin": 0.3,
    "hippocampus.context": 2,
    "sleep.fragment": 3,
    "sleep.downscaling": 0.5,
    "record.max_cells": 1,
    "record.snapshots": 2,
    "rnn.layers": 2,
    "rnn.clip": 0.01,
    "chunked.clip": 0.01,
    "chunked.window": 3,
    "chunked.replayed": 3,
    "ngram.order": 1,
}


def output(protocol, learner, settings):
    """All that one sleeping subject gives."""
    choices = {"learners": [learner], "conditions": ["sleep"], "subjects": 1, "engine": "fast"}
    outcome = run_job(scaffold.prepare(protocol, settings=settings, **choices).entries[0].job)
    trials = [group["surprise"][1] for group in outcome.details.values() if "surprise" in group]
    return repr(outcome.measures), np.concatenate(trials).tobytes()


@pytest.mark.parametrize("protocol", SMALL)
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_numerical_setting_acts_or_is_refused(protocol, learner):
    small, wrong = SMALL[protocol], {}
    usual = output(protocol, learner, small)
    values = scaffold.settings(protocol, learners=[learner], settings=small).value
    numerical = {k: v for k, v in values.items() if type(v) in (int, float) and "run." not in k}
    for key, value in (numerical | {"dt_ms": 0.5}).items():
        other = OTHER.get(key, type(value)(value / 2) if value else 1)
        if key == "sleep.cue_bias":  # which is refused without sleep.cued
            continue
        try:
            choices = {"learners": [learner], "conditions": ["sleep"], "settings": small}
            scaffold.prepare(protocol, {key: [value, other]}, subjects=1, **choices)
            refused = False
        except InputError as error:
            assert "means nothing" in str(error) or "mean the same" in str(error), error
            refused = True
        if refused != (output(protocol, learner, small | {key: other}) == usual):
            wrong[key] = "refused, but acts" if refused else "accepted, but does nothing"
    assert wrong == {}
    assert len(numerical) > 60


@pytest.mark.parametrize(
    "arguments",
    [
        "nrt --vary replay.span=4,8",
        "nrt --learner rnn --vary rnn.window=4,8",
        "srtt --learner chunked-rnn --vary sleep.replays=0,100,1000",
        "srtt --learner chunked-rnn --vary chunked.threshold=0.2,0.4",
        "nrt --vary sleep.cued=1,4",
        "nrt --vary sleep.compression=20,80 --condition wake",
        "nrt --vary brian2.constants.typo=1,2",
        "nrt --vary stdp.a_minus=0.1,0.2 --set brian2.depression=w-=0.01",
        "nrt --vary task.training=50,90 --set task.chain=50",
        "nrt --vary record.snapshots=2,4",
        "nrt --vary readout.open_ms=2,4",
        "nrt --learner ngram --vary ngram.order=6,9,12",
        "nrt --learner counts --vary task.interval_ms=500,1000",
    ],
)
def test_a_flat_sweep_is_refused(command, arguments):
    status, _, error = command("sweep", *arguments.split(), "--dry-run", "--scheduler", "later")
    assert status == 2
    assert "means nothing" in error or "mean the same" in error


@pytest.mark.parametrize(
    ("settings", "conditions", "notice"),
    [
        ({"replay.span": 4}, None, "reads replay.span"),
        ({"sleep.cued": "4"}, None, "acts only where sleep.cue_bias"),
        ({"task.training": 50, "task.chain": "90 sleep 90"}, None, "reads task.training"),
        ({"sleep.shuffle": True}, ["shuffled"], "reads sleep.shuffle"),
        ({"sleep.shuffle": True}, ["sleep", "shuffled"], "'sleep' and 'shuffled' are the same"),
        ({"conditions.nap.rnn.units": 5}, ["nap"], "reads rnn.units in the condition 'nap'"),
        ({"sleep.compression": 640, "dt_ms": 0.5}, None, "numerical artefacts"),
    ],
)
def test_an_idle_setting_is_pointed_out(caplog, settings, conditions, notice):
    scaffold.prepare("nrt", settings=settings, conditions=conditions, engine="fast")
    assert notice in caplog.text


def test_a_cue_that_no_memory_has_is_refused():
    with pytest.raises(InputError, match="No memory"):
        scaffold.prepare("srtt", settings={"sleep.cued": "G G", "sleep.cue_bias": 5})


def test_a_flat_line_from_a_plain_function_is_pointed_out(caplog):
    def steady(schedule, settings, subject):
        return scaffold.Record([np.zeros((len(phase.items), 3)) for phase in schedule.awake])

    scaffold.sweep("nrt", {"stdp.a_plus": [1, 2]}, learners=[steady], subjects=1, out=False)
    assert "exactly the same at every value of stdp.a_plus" in caplog.text


def test_a_second_value_is_never_dropped_in_silence(command):
    assert command("settings", "srtt", "--model", "rnn-dey", "--model", "rnn-srtt")[0] == 2
    assert "only the last" in command("settings", "nrt", "--seed", 1, "--seed", 2)[2]
