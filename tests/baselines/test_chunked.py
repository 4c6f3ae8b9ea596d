"""Chunk boundaries, context tags, and what the chunked RNN gains from them."""

import numpy as np
import pytest

from scaffold.baselines import tags
from scaffold.baselines.bptt import Optimiser
from scaffold.core.seeds import Subject
from scaffold.tasks.srtt import Srtt

import helpers

SUBJECT = Subject(seed=1000, number=0)


def learn(task, replays=1, **options):
    schedule = task.schedule(SUBJECT.rng("stimuli"))
    chosen = {"chunked": options, "sleep.replays": replays}
    return schedule, helpers.learn("chunked-rnn", schedule, chosen, SUBJECT)


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("current", "GBBBBDDDDCCCC"),  # as in the paper's text
        ("delayed", "GGBBBBDDDDCCC"),
        ("previous", "GGGGGBBBBDDDD"),
        ("constant", "AAAAAAAAAAAAA"),
    ],
)
def test_tags(tag, expected):
    run = np.array([["ABCDEFG".index(letter) for letter in "GBCAGDEFGCABG"]])
    entries = np.arange(run.size)[None] % 4 == 1
    assert (
        "".join("ABCDEFG"[token] for token in tags.context_tags(run, entries, tag)[0]) == expected
    )


def test_cosine_distance_is_one_beside_a_silent_state():
    states = np.array([[[1, 0], [3, 0], [1, 1], [0, 0], [0, 1], [1, 0]]], np.float32)
    np.testing.assert_allclose(tags.cosine_distances(states), [[1, 0, 1 - 0.5**0.5, 1, 1, 1]])


@pytest.mark.parametrize(
    ("boundary", "expected"), [("median", [1, 4]), ("threshold", [1, 5]), ("drop", [0, 1, 4])]
)
def test_boundary_rules(boundary, expected):
    distances = np.array([[0.8, 0.6, 0.1, 0.2, 0.9, 0.4]])
    marks = tags.mark_boundaries(distances, boundary, threshold=0.4)
    assert np.flatnonzero(marks).tolist() == expected


def test_both_detectors_find_entries_despite_wrong_marks():
    rng = np.random.default_rng(0)
    stream = Srtt().schedule(rng).phases[0].items[None]
    entries = np.arange(stream.size)[None] % 4 == 1
    marks = entries ^ (rng.random(stream.shape) < 0.1)
    for detect in (
        tags.table_detector(stream, marks, 7),
        tags.rnn_detector(stream, marks, 7, 10, Optimiser(4e-4, 0.95, 0.0), rng),
    ):
        assert (detect(stream, False) == entries).mean() > 0.99


@pytest.mark.parametrize(
    ("changes", "low", "high"),
    [({}, 0.95, 1), ({"tag": "constant"}, 0.4, 0.6), ({"replays": 0}, 0.4, 0.6)],
)
def test_only_tags_from_sleep_give_the_direction_rule_at_window_1(changes, low, high):
    schedule, record = learn(Srtt(training=40_000, retest=200_000), **changes)
    correct = record.scores[-1].argmax(axis=1) == schedule.phases[-1].items
    by_position = correct[-2000:].reshape(-1, 4).mean(axis=0)
    assert low <= by_position[2] <= high
    assert by_position[[0, 3]].min() >= 0.98
    assert by_position[1] < 0.25  # the entry is random: more would mean that it had been seen


def test_staying_awake_differs_from_sleep_only_in_the_tags():
    task = Srtt(training=2000, retest=500)
    (_, slept), (_, awake) = learn(task), learn(task, replays=0)
    np.testing.assert_array_equal(slept.scores[0], awake.scores[0])
    assert "chunks" in slept.details and "chunks" not in awake.details
    _, other_tag = learn(task, replays=0, tag="constant")
    _, other_rate = learn(task, replays=0, rate_after_sleep=1e-4)
    np.testing.assert_array_equal(awake.scores[1], other_tag.scores[1])
    assert not np.array_equal(awake.scores[1], other_rate.scores[1])


@pytest.mark.parametrize(("retag", "day"), [(False, 0), (True, 1)])
def test_a_second_night_finds_new_boundaries_only_if_asked(retag, day):
    schedule, record = learn(Srtt(chain="1000 sleep 1000 sleep 10"), retag=retag)
    _, replayed = record.details["chunks"]["item"]
    np.testing.assert_array_equal(replayed, schedule.awake[day].items[-len(replayed) :])
