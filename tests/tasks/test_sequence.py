"""The user's own files: as people save them, and as they should not."""

import numpy as np
import pandas as pd
import pytest

import scaffold
from scaffold import InputError, plots

from helpers import settings_for

QUICK = {"sleep.replays": 200, "run.subjects": 1, "run.engine": "fast"}


@pytest.fixture
def schedule_of(tmp_path):
    def read(content, **task):
        path = tmp_path / "tokens.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        chosen = {f"task.{key}": value for key, value in task.items()} | {"task.file": path}
        return settings_for("sequence", chosen).task.for_subject(0).schedule(None)

    return read


@pytest.mark.parametrize(("text", "cause"), [("A B", "at least 3"), ("A B A B A B", "at least 11")])
def test_a_file_too_short_for_a_night_is_refused(tmp_path, text, cause):
    (tmp_path / "short.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        scaffold.run("sequence", settings={"task.file": tmp_path / "short.txt"})


@pytest.mark.parametrize(("length", "retest"), [(30, 10), (24_000, 4000)])
def test_the_end_of_the_file_comes_after_sleep(schedule_of, length, retest):
    schedule = schedule_of("ABC" * (length // 3))
    assert [len(phase.items) for phase in schedule.awake] == [length - retest, retest]


def test_awkward_tokens_stay_text(tmp_path):
    tokens = ["NA", "None", "$x$", "=1+1", "é", r"$\bad$", "_hidden"]
    file = tmp_path / "log.csv"
    file.write_text("key\n" + "\n".join(tokens * 30), encoding="utf-8")
    settings = QUICK | {
        "task.file": file,
        "task.column": "key",
        "task.missing": "empty",
        "hippocampus.context": 0,
        "replay.span": 2,
    }
    scaffold.run("sequence", settings=settings, out=tmp_path / "run")
    result = scaffold.load(tmp_path / "run")
    assert result.tokens == sorted(tokens)
    assert set(result.weights().pre_item.values) == set(tokens)
    figure = plots.voltages(result, "retest")
    plots.save(figure, tmp_path / "voltages")  # would fail on $\bad$, were it read as mathematics
    legend = figure.axes[0].get_legend().get_texts()
    assert {text.get_text().removesuffix(" (right)") for text in legend} == set(tokens)

    scaffold.sweep(
        "sequence",
        {"sleep.cued": ["=1+1"]},
        settings=settings | {"sleep.cue_bias": 2},
        out=tmp_path / "sweep",
    )
    assert set(pd.read_csv(tmp_path / "sweep/summary.csv")["sleep.cued"]) == {"'=1+1"}


def test_a_large_alphabet_lowers_the_context_and_says_so(tmp_path, caplog):
    file = tmp_path / "tokens.txt"
    file.write_text(" ".join(map(str, np.random.default_rng(0).integers(12, size=5000))))
    experiment = scaffold.prepare("sequence", settings={"task.file": file})
    assert experiment.entries[0].job.settings.hippocampus.context == 1
    assert "context is lowered to 1" in caplog.text


def test_the_defaults_find_a_noisy_distant_conjunction_only_with_sleep(tmp_path):
    rng, stream = np.random.default_rng(0), [0] * 5
    for exception in rng.random(24_000) < 0.1:
        stream.append(stream[-1] ^ stream[-5] ^ int(exception))
    (tmp_path / "xor.txt").write_text("".join(map(str, stream)))
    settings = {"task.file": tmp_path / "xor.txt"}
    summary = scaffold.run("sequence", settings=settings, subjects=1, engine="fast").summary
    accuracy = summary.query("phase == 'retest'").set_index("condition").accuracy
    assert accuracy["sleep"] > 0.87
    assert accuracy["wake"] < 0.65


def test_an_edited_file_never_mixes_with_old_results(tmp_path):
    file, vary = tmp_path / "tokens.txt", {"replay.span": [2]}
    file.write_text("ABC" * 20)
    scaffold.sweep("sequence", vary, settings=QUICK | {"task.file": file}, out=tmp_path / "out")
    file.write_text("ACB" * 20)
    with pytest.raises(InputError, match="other settings"):
        scaffold.sweep("sequence", vary, settings=QUICK | {"task.file": file}, out=tmp_path / "out")
