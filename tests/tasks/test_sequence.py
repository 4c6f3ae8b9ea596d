"""The user's own files: as people save them, and as they should not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaffold
from scaffold import InputError, plots
from scaffold.tasks.sequence_file import read_tokens

from helpers import settings_for

KEYS = list("1321231321132312" * 3)
QUICK = {"sleep.replays": 200, "run.subjects": 1, "run.engine": "fast"}


@pytest.fixture
def schedule_of(tmp_path):
    def read(content, **task):
        path = tmp_path / "tokens.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        chosen = {f"task.{key}": value for key, value in task.items()} | {"task.file": path}
        return settings_for("sequence", chosen).task.for_subject(0).schedule(None)

    return read


def words(schedule):
    return [schedule.tokens[item] for phase in schedule.awake for item in phase.items.ravel()]


def log(delimiter=",", key="{}", end="\n"):
    rt = "0,5" if delimiter == ";" else "0.5"
    rows = [("trial", "key", "rt"), *((str(n), key.format(k), rt) for n, k in enumerate(KEYS))]
    return "".join(delimiter.join(row) + end for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        " ".join(KEYS),
        ", ".join(KEYS),
        ";".join(KEYS),
        "".join(KEYS),
        "Sequence\n" + "".join(KEYS),
        "Sequence,Remarks\n" + "".join(KEYS) + ",\n",
        "".join(KEYS[:5]) + "\n" + "".join(KEYS[5:40]) + "\n" + "".join(KEYS[40:]),
        "```text\n" + "".join(KEYS) + "\n```\n",
        "\ufeff" + "\r\n".join(KEYS) + "\r\n",
        "\r".join(KEYS),
        "Subject 1 session 2\n" + " ".join(KEYS),
        str(KEYS),
        "\n".join(f"{int(key):.18e}" for key in KEYS),
        "My experiment, day one\n\nkey\n" + "\n\n".join(f" {key}.0 " for key in KEYS),
        "\n".join(f'"{key}"' for key in KEYS),
    ],
)
def test_typed_files_give_the_same_tokens(schedule_of, text):
    assert words(schedule_of(text)) == KEYS


@pytest.mark.parametrize(
    "text",
    [
        log(),
        log("\t"),
        log(";", key="{},0"),
        log(key="{}.0"),
        log(key=' "{}"', end=",\r\n"),
        "\ufeffSubject 4;;\n\n" + log(";", end="\n;;\n"),
        log().replace("\n7,", "\n,,12.0\n7,").replace("key", " Key "),
        log().replace("\n24,", "\n\ufefftrial,key,rt\n24,"),
        log()[:-9] + f"key,rt,trial\n{KEYS[-1]},0.5,47\n",
        log() + "\nextraInfo\nparticipant,01\n",
    ],
)
def test_trial_logs_give_the_same_tokens(schedule_of, text):
    assert words(schedule_of(text, column="key")) == KEYS


@pytest.mark.parametrize(
    ("header", "line", "task"),
    [
        ("", "1 4 9 9 4 4", {}),
        ("", "149944", {"letters": "true"}),
        ("0,1,2,3,4,5\n", "1,4,9,9,4,4", {}),
        ("a,b,c,d,e,f\n", "1,4,9,9,4,4", {}),
        ("episode\n", "1 4 9 9 4 4", {"column": "episode"}),
    ],
)
def test_episodes(schedule_of, header, line, task):
    schedule = schedule_of(header + f"{line}\n{line[::-1]}\n" * 15, episode_length=6, **task)
    assert (schedule.cue, schedule.tokens) == (5, ["1", "4", "9"])
    assert [phase.items.shape for phase in schedule.awake] == [(20, 6), (10, 6)]


@pytest.mark.parametrize(
    "name", ["stimuli/faces/neutral/face_0001.png", "faceNeutralYoungFrontal00000001"]
)
def test_long_names_are_tokens(name):
    names = [name, "house", "tool"] * 20
    assert read_tokens("\n".join(names)) == names


def test_words_as_long_as_an_episode_stay_words():
    assert read_tokens("cat dog cat\n" * 20, episode_length=3) == ["cat", "dog", "cat"] * 20


def test_a_rare_token_is_pointed_out(schedule_of, caplog):
    schedule_of("left right " * 100 + "rihgt left")
    assert "misspelt? rihgt" in caplog.text


@pytest.mark.parametrize(
    ("content", "task", "cause"),
    [
        (log(), {}, "--column from: trial, key, rt"),
        (log(), {"column": "kye"}, "Did you mean 'key'"),
        ("key,key\n1,2\n", {"column": "key"}, "2 columns"),
        ("1 4 9 9 4 1\n" * 30, {}, "task.episode_length=6"),
        ("1 4 9 9 4 1\n1 4 9\n", {"episode_length": 6}, "Row 2"),
        ("".join(KEYS) + "\nend of block\n", {}, "'end of block'"),
        ("cat\ndog\n" * 30, {"episode_length": 3}, "task.letters"),
        ("\n".join(f"{n:06b}" for n in range(64)), {}, "task.letters"),
        (log().replace("0.5\n8", '"a\n8').replace("0.5\n12", '"b\n12'), {"column": "key"}, "quot"),
        ("A", {}, "17 to"),
        ("", {}, "0 tokens"),
        ("A B A B A B", {}, "at least 17"),
        (" ".join(map(str, range(600))), {}, "2 to 500"),
        (" ".join(KEYS).encode("utf-16"), {}, "UTF-8"),
        ('key\n"1\n' + "2\n" * 50, {"column": "key"}, "quotation mark"),
    ],
)
def test_unclear_files_are_refused_with_the_cause(schedule_of, content, task, cause):
    with pytest.raises(InputError, match=cause):
        schedule_of(content, **task)


@pytest.mark.parametrize(("length", "retest"), [(30, 10), (24_000, 4000)])
def test_the_end_of_the_file_comes_after_sleep(schedule_of, length, retest):
    schedule = schedule_of("ABC" * (length // 3))
    assert [len(phase.items) for phase in schedule.awake] == [length - retest, retest]


@given(
    st.lists(st.sampled_from([*"AB1 ,;\t\n\n\"'é.", "key", "1.0", "AB" * 20]), max_size=60),
    st.sampled_from(["", "key"]),
    st.sampled_from(["auto", "stream", 2, 3]),
)
def test_any_text_gives_tokens_or_a_clear_error(pieces, column, episode_length):
    try:
        tokens = read_tokens("".join(pieces), column, episode_length)
    except InputError as error:
        assert len(str(error)) > 15
    else:
        assert all(token and token == token.strip() for token in tokens)


def test_awkward_tokens_stay_text(tmp_path):
    tokens = ["NA", "None", "$x$", "=1+1", "é", r"$\bad$", "_hidden"]
    file = tmp_path / "log.csv"
    file.write_text("key\n" + "\n".join(tokens * 30), encoding="utf-8")
    settings = QUICK | {"task.file": file, "hippocampus.context": 0, "replay.span": 2}
    scaffold.run("sequence", settings=settings, out=tmp_path / "run")
    result = scaffold.load(tmp_path / "run")
    assert result.tokens == sorted(tokens)
    assert set(result.weights().pre_item.values) == set(tokens)
    figure = plots.voltages(result, "retest")
    plots.save(figure, tmp_path / "voltages")  # would fail on $\bad$, were it read as mathematics
    legend = figure.axes[0].get_legend().get_texts()
    assert {text.get_text().removesuffix(" (right)") for text in legend} == set(tokens)

    scaffold.sweep("sequence", {"sleep.cued": ["=1+1"]}, settings=settings, out=tmp_path / "sweep")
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
