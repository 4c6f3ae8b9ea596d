"""Figures show the numbers that the result holds."""

import numpy as np
import pytest
from PIL import Image

import scaffold
from scaffold import plots


@pytest.fixture(scope="module")
def run():
    return scaffold.run("mirror", subjects=3, engine="fast", workers=1)


def sweep(vary):
    return scaffold.sweep("mirror", vary, subjects=2, conditions=["sleep"], workers=1, out=False)


def test_the_error_curve_ends_at_the_median_error(run):
    ax = plots.canvas().subplots()
    assert plots.errors(run, window=50, ax=ax) is ax.figure
    wake = run.summary.query("condition == 'wake' and phase == 'retest'")
    assert ax.lines[-1].get_xydata()[-1] == pytest.approx([390, 1 - wake.accuracy.median()])


def test_a_difference_of_weights_is_centred_on_zero(run):
    difference = run.weights("sleep") - run.weights("wake")
    (image,) = plots.weights(difference).axes[0].images
    assert image.norm(0) == 0.5
    np.testing.assert_array_equal(image.get_array(), difference)


def test_the_animation_has_a_frame_for_each_snapshot(run, tmp_path):
    with Image.open(plots.animate(run, tmp_path / "night.gif")) as animation:
        assert animation.n_frames == 5


def test_one_axis_gives_curves_in_order():
    result = sweep({"sleep.compression": [80, 5, 20]})
    means = result.dataset.accuracy.sel(phase="retest").mean("subject").squeeze()
    line = plots.grid(result).axes[0].lines[0]
    assert list(line.get_xdata()) == [5, 20, 80]
    assert line.get_ydata() == pytest.approx(means.values[[1, 2, 0]])


def test_two_axes_give_a_heat_map():
    result = sweep({"sleep.compression": [5, 20, 80], "sleep.replays": [50, 2000]})
    means = result.dataset.accuracy.sel(phase="retest").mean("subject").squeeze()
    np.testing.assert_allclose(plots.grid(result).axes[0].images[0].get_array(), means.T)


def test_a_sweeps_grid_points_are_never_pooled():
    with pytest.raises(scaffold.InputError, match="pool"):
        plots.criterion(sweep({"sleep.reverse": [0, 1]}))


def test_subjects_with_episodes_of_different_lengths_are_drawn(tmp_path):
    drawn = {"task.length": "choice(4, 6)", "sleep.replays": 100}
    result = scaffold.run("mirror", subjects=4, settings=drawn, workers=1)
    assert result.summary["task.length"].nunique() == 2
    assert len(plots.save_figures(result, tmp_path)) == 4


def test_plot_draws_a_saved_run_in_each_format(run, command, tmp_path):
    run.save(tmp_path / "run")
    assert command("plot", "run", "--format", "svg", "--format", "pdf")[0] == 0
    assert (tmp_path / "run/figures/overview.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (tmp_path / "run/figures/weights.svg").read_text()
