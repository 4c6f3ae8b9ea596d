"""Sweeps over ranges and over the user's own points."""

import numpy as np
import pandas as pd
import pytest

import scaffold
from scaffold import InputError
from scaffold.core.settings.ranges import Range

from helpers import indifferent

COUNTS = {"learners": ["counts"], "conditions": ["wake"], "subjects": 2, "workers": 1}
RANGES = {"counts.memory": "lin:0.2:1", "counts.order": "lin:0:4"}


class Ishigami(scaffold.Task):
    x1: float = scaffold.setting(0.0, "The first input")
    x2: float = scaffold.setting(0.0, "The second input")
    x3: float = scaffold.setting(0.0, "The third input")

    def schedule(self, rng):
        return scaffold.Schedule("ab", [scaffold.Wake(np.zeros((20, 2), int))], cue=1)

    def measure(self, trials, probes):
        y = np.sin(self.x1) * (1 + 0.1 * self.x3**4) + 7 * np.sin(self.x2) ** 2
        return super().measure(trials, probes) | {"y": y}


class Linear(scaffold.Learner):
    """Its completion is a + 2b awake, and 3c more after sleep."""

    a: float = scaffold.setting(0.0, "Counts once", le=1)
    b: float = scaffold.setting(0.0, "Counts twice")
    c: float = scaffold.setting(0.0, "Counts only in sleep")

    def learn(self, schedule, settings, subject):
        if self.b > 2 and subject.number:
            raise ArithmeticError("too large")
        record = indifferent(schedule)
        value = self.a + 2 * self.b + 3 * self.c * bool(settings.sleep.replays)
        record.columns = [{"completion": np.full(20, value)}]
        record.log_probabilities = True
        return record


def guesser(schedule, settings, subject):
    return scaffold.Record(indifferent(schedule).scores, log_probabilities=True)


def test_the_indices_of_the_ishigami_function():
    ranges = {f"task.x{n}": f"lin:{-np.pi}:{np.pi}" for n in (1, 2, 3)}
    choices = COUNTS | {"learners": [guesser], "subjects": 1}
    result = scaffold.sweep(Ishigami, ranges=ranges, points=1024, out=False, **choices)
    assert len(result.design) == 1024 * 5
    rows = result.sensitivity.query("measure == 'y'")
    # The variances of its three terms.
    one, two, both = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    for name, parts in {"first_order": [one, two, 0], "total": [one + both, two, both]}.items():
        known = np.divide(parts, one + two + both)
        assert rows[name].to_numpy() == pytest.approx(known, abs=0.03)
        assert ((rows[f"{name}_low"] < known) & (known < rows[f"{name}_high"])).all()
    assert result.sensitivity.query("measure == 'accuracy'").total.isna().all()


def test_the_effect_of_sleep_has_indices_of_its_own(tmp_path):
    ranges = {f"linear.{name}": "lin:0:1" for name in "abc"}
    choices = {"learners": [Linear], "subjects": 1, "workers": 1}
    scaffold.sweep(Ishigami, ranges=ranges, points=64, out=tmp_path, **choices)
    table = pd.read_csv(tmp_path / "sensitivity.csv").query("measure == 'completion'")
    known = {"sleep": [1, 4, 9], "wake": [1, 4, 0], "sleep-minus-wake": [0, 0, 9]}
    for condition, parts in known.items():
        found = table[table.condition == condition].total.to_numpy()
        assert found == pytest.approx(np.divide(parts, sum(parts)), abs=0.06)


def test_a_failed_job_leaves_no_index_and_one_setting_explains_all():
    choices = COUNTS | {"learners": [Linear], "points": 32, "out": False}
    whole, broken = (
        scaffold.sweep(Ishigami, ranges={"linear.b": f"lin:0:{high}"}, **choices) for high in (1, 3)
    )
    found = whole.sensitivity.query("measure == 'completion'").total.item()
    assert found == pytest.approx(1, abs=0.2)
    assert broken.sensitivity.total.isna().all()


def test_ranges_extend_and_repeat(tmp_path, caplog):
    choices = COUNTS | {"ranges": RANGES, "indices": False, "out": tmp_path / "a"}
    small = scaffold.sweep("nrt", points=5, **choices)
    large = scaffold.sweep("nrt", points=7, **choices)
    assert "Reusing 10 finished jobs; 4 are left" in caplog.text
    assert large.design[:5].equals(small.design)
    assert not (tmp_path / "a/sensitivity.csv").exists()
    scaffold.sweep("nrt", model=tmp_path / "a/settings.toml", out=tmp_path / "b", workers=1)
    assert (tmp_path / "a/summary.csv").read_text() == (tmp_path / "b/summary.csv").read_text()
    with pytest.raises(InputError, match="more of point"):
        scaffold.sweep("nrt", points=5, **choices)
    with pytest.raises(InputError, match="other points"):
        scaffold.sweep(
            "nrt", points=7, **choices | {"ranges": RANGES | {"counts.order": "lin:0:3"}}
        )


def test_a_row_of_a_design_is_the_run_with_those_settings(command, tmp_path):
    (tmp_path / "points.csv").write_text("counts.order;counts.memory\n1;0,5\n4;1\n1;0,5\n")
    arguments = "--learner counts --condition wake --subjects 2 --no-figures --out out"
    assert command("sweep", "nrt", "--design", "points.csv", *arguments.split())[0] == 0
    result = scaffold.load(tmp_path / "out")
    assert result.design.to_numpy().tolist() == [[1, 0.5], [4, 1], [1, 0.5]]
    run = scaffold.run("nrt", settings={"counts.order": 4, "counts.memory": 1}, **COUNTS).summary
    assert result.summary.query("point == 1")[run.columns].reset_index(drop=True).equals(run)
    again = scaffold.prepare("nrt", model=tmp_path / "out/settings.toml")
    assert again.request.points == result.design.to_dict("records")
    figure = scaffold.plots.standard_figures(result)["accuracy"](result)
    assert [ax.get_xlabel() for ax in figure.axes] == ["Counts order", "Counts memory"]


def test_a_centre_and_a_spread_move_each_subjects_own_draw():
    design = pd.DataFrame({"linear.b.centre": [0, 1], "linear.b.spread": [0.1, 0.2]})
    choices = COUNTS | {"learners": [Linear], "settings": {"linear.b": "normal(9, 9)"}}
    drawn = scaffold.sweep(Ishigami, design=design, out=False, **choices).dataset["linear.b"]
    assert drawn[1].values == pytest.approx(1 + 2 * drawn[0].values)
    assert drawn[0].std() > 0


def test_whole_numbers_are_equally_likely():
    span = Range.parse("order", "lin:1:4", [int])
    assert [span.at(place) for place in np.linspace(0, 1, 8)] == [1, 1, 2, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--range sleep.compression=lin:80:80 --points 8", "is empty"),
        ("--range stdp.a_plus=log:0:1 --points 8", "above 0"),
        ("--range stdp.a_plus=lin:0:1:5 --points 8", "lin:LOW:HIGH"),
        ("--range replay.failure=lin:0:1.001 --points 2", "at most 1"),
        ("--range sleep.shuffle=lin:0:1 --points 8", "not a number"),
        ("--range sleep.replays=lin:0.5:9 --points 8", "whole number"),
        ("--range stdp.a_plus=lin:0:1", "needs --points"),
        ("--range stdp.a_plus=lin:0:1 --points 0", "points = 0"),
        ("--range stdp.a_plus=lin:0:1 --points 100", "such as 128"),
        ("--vary stdp.a_plus=0,1 --points 8", "go with --range"),
        ("--vary stdp.a_plus=0,1 --range stdp.a_minus=lin:0:1 --points 8", "only one of"),
        ("--range stdp.a_plus.spread=lin:0:1 --points 8", "to be drawn"),
        ("--range replay.span=lin:2:9 --range stdp.a_plus=lin:0:1 --points 8", "means nothing"),
        ("--range ngram.order=lin:6:12 --learner ngram --points 8", "mean the same"),
    ],
)
def test_a_bad_range_is_refused_before_any_work(command, tmp_path, arguments, message):
    status, _, error = command("sweep", "nrt", *arguments.split())
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert message in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sleep.compresion\n20\n", "Did you mean 'sleep.compression'"),
        ("sleep.compression\n", "no rows"),
        ("", "is empty"),
        ("stdp.a_plus,stdp.a_plus\n1,2\n", "two columns"),
        ("stdp.a_plus,sleep.replays\n1,2\n0,5,2\n", "Line 3 .* has 3 cells"),
        ("stdp.a_plus,sleep.replays\n1,\n", "Line 2 .* no value for sleep.replays"),
        ("stdp.a_plus;sleep.replays\n0,5;1.000\n", "decimal or thousands"),
        ("stdp.a_plus\n1\n-1\n", "Row 2 of the design: stdp.a_plus"),
        ("stdp.a_plus,replay.span\n1,4\n2,5\n", "replay.span is varied, but means nothing"),
    ],
)
def test_a_bad_design_is_refused(tmp_path, text, message):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        scaffold.prepare("nrt", design=tmp_path / "points.csv")


def test_a_large_dry_run_counts_all_and_checks_the_corners(command):
    grid = "sweep nrt --dry-run --vary stdp.a_plus=lin:0:1:100 --vary replay.drive_ms=lin:1:{}:100"
    status, printed, _ = command(*grid.format(10).split())
    assert (status, "440,000 jobs" in printed, "Checked" in printed) == (0, True, True)
    assert "ends the event" in command(*grid.format(11).split())[2]
