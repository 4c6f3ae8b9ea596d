"""A log that makes no sense as an experiment is refused, and one that does is not."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaffold import InputError
from scaffold.reading.log import read
from scaffold.reading.options import Options

ROLES = {name: name for name in ("participant", "session", "block", "rt", "correct")}
ROLES["column"] = "key"
PLACE = ["participant", "session", "block"]


def study(seed=0, people=2, blocks=3, length=40):
    rng = np.random.default_rng(seed)
    levels = [range(1, people + 1), (1, 2), range(1, blocks + 1), range(1, length + 1)]
    log = pd.MultiIndex.from_product(levels, names=[*PLACE, "trial"]).to_frame(index=False)
    log["key"] = rng.choice(list("dfjk"), len(log))
    log["rt"] = np.round(200 + rng.lognormal(5.3, 0.5, len(log)))
    log["correct"] = (rng.random(len(log)) < 0.9).astype(int)
    return log


def trials(table, **options):
    return read(Options(**ROLES | options), table.to_csv(index=False)).trials.drop(columns="row")


def of_files(path, **options):
    return read(Options(file=str(path), **ROLES | options)).trials.drop(columns="row")


def with_onsets(log):
    onset = (log.rt + 250).groupby([log.participant, log.session]).cumsum()
    return log.drop(columns="trial").assign(onset=onset)


LOG = study()
LATER = LOG.session == 2
SCREENS = pd.concat([LOG.assign(rt=500, screen="cross"), LOG.assign(screen="answer")])
WARM_UP = LOG.block == 1
SOME = LOG.trial % 13 == 0
FAULTS = {
    "sorted by token": ("order", LOG.sort_values([*PLACE, "key"]), {}),
    "sorted across blocks": ("order", LOG.sort_values(["participant", "session", "key"]), {}),
    "sorted, with no count": ("order", LOG.sort_values([*PLACE, "key"]).drop(columns="trial"), {}),
    "sorted by accuracy": ("order", LOG.sort_values([*PLACE[:2], "correct", "block", "trial"]), {}),
    "sorted by time": ("order", LOG.sort_values([*PLACE, "rt"]), {"trial": "trial"}),
    "sorted as text": ("order", LOG.astype({"trial": str}).sort_values([*PLACE, "trial"]), {}),
    "sorted by trial": ("order", LOG.sort_values([*PLACE[:2], "trial"]), {}),
    "newest first": ("order", LOG[::-1], {}),
    "sessions swapped": ("order", pd.concat([LOG[LATER], LOG[~LATER]]), {}),
    "blocks as text": ("order", study(blocks=11).astype({"block": str}).sort_values(PLACE), {}),
    "one row moved": ("order", LOG.iloc[[0, 2, 3, 4, 1, *range(5, len(LOG))]], {}),
    "onsets": ("order", with_onsets(LOG).sort_values([*PLACE, "correct"]), {}),
    "errors as correct": ("correct", LOG.assign(correct=1 - LOG.correct), {}),
    "correct as errors": ("correct", LOG, {"correct": "", "error": "correct"}),
    "named as errors": ("correct", LOG.assign(err=LOG.trial % 5 > 1), {"correct": "err"}),
    "one session backwards": ("correct", LOG.assign(correct=LOG.correct ^ (LOG.index < 120)), {}),
    "no answers": ("correct", LOG.assign(correct=np.nan), {}),
    "a clock": ("times", LOG.assign(rt=LOG.groupby(PLACE).rt.cumsum()), {}),
    "a key": ("times", LOG.assign(rt=LOG.trial % 4 + 1), {}),
    "two units": ("times", LOG.assign(rt=LOG.rt.mask(LATER, LOG.rt / 1000)), {}),
    "one block in seconds": ("times", LOG.assign(rt=LOG.rt.mask(WARM_UP, LOG.rt / 1000)), {}),
    "a code": ("times", LOG.assign(rt=LOG.rt.mask(LOG.trial == 7, 9999)), {}),
    "a deadline": ("times", LOG.assign(rt=LOG.rt.mask(LOG.trial % 9 == 0, 1000)), {}),
    "a low code": ("times", LOG.assign(rt=LOG.rt.mask(LOG.trial == 7, 1)), {}),
    "padded": ("participants", LOG.assign(participant=np.where(LATER, "01", "1")), {}),
    "prefixed": ("participants", LOG.assign(participant=np.where(LATER, "sub-01", "1")), {}),
    "accents": ("participants", LOG.assign(participant=np.where(LATER, "José L", "JoseL")), {}),
    "errors first": ("order", LOG.sort_values([*PLACE, "correct"]).drop(columns="trial"), {}),
    "capitals": ("participants", LOG.assign(participant=np.where(LATER, "Ann", "ann")), {}),
    "a copied person": ("copies", pd.concat([LOG, LOG[:240].assign(participant=3)]), {}),
    "a half copy": ("copies", pd.concat([LOG, LOG[360:400]]), {}),
    "rows doubled": ("copies", LOG.loc[LOG.index.repeat(2)].drop(columns="trial"), {}),
    "screens": ("rows", SCREENS.sort_index(kind="stable"), {"trial": "trial"}),
    "screens, no number": ("rows", SCREENS.sort_index(kind="stable").drop(columns="trial"), {}),
    "two codes": ("times", LOG.assign(rt=LOG.rt.mask(LOG.trial < 3, 7777 + 1111 * LOG.trial)), {}),
    "a jittered deadline": ("times", LOG.assign(rt=LOG.rt.mask(SOME, 2000 + LOG.index % 17)), {}),
    "scattered seconds": ("times", LOG.assign(rt=LOG.rt.mask(SOME, LOG.rt / 1000)), {}),
    "shuffled, renumbered": (
        "order",
        LOG.groupby(PLACE).sample(frac=1, random_state=0).assign(trial_id=LOG.index),
        {},
    ),
    "a cleaned copy": (
        "copies",
        pd.concat([LOG, LOG[:240].query("correct == 1").assign(participant=3)]),
        {},
    ),
    "capital tokens": ("tokens", LOG.assign(key=LOG.key.mask(LATER, LOG.key.str.upper())), {}),
    "two loops": ("tokens", LOG.assign(key=LOG.key.mask(WARM_UP), warm=LOG.key[WARM_UP]), {}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_and_can_be_overruled(fault):
    check, table, options = FAULTS[fault]
    with pytest.raises(InputError, match=rf"data, row \d+: .*task\.skip_checks={check}\.$"):
        trials(table, **options)
    assert len(trials(table, skip_checks=(check, "times", "copies", "rows"), **options)) >= 300


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (LOG.assign(correct=1 - LOG.correct, is_error=1 - LOG.correct), {"error": "is_error"}),
        (LOG.assign(outcome=np.where(LOG.correct, "correct", "error")), {"error": "outcome"}),
        (FAULTS["screens"][1], {"where": ["screen=answer"]}),
        (pd.concat([LOG, LOG.assign(rt=np.nan)]).sort_index(kind="stable"), {"trial": "trial"}),
        (with_onsets(LOG), {}),
        (with_onsets(LOG).eval("feedback_onset = onset * (1 - correct)"), {}),
        (LOG.assign(slip=np.where(LOG.correct, "", "1")), {"error": "slip"}),
        (LOG.assign(slips=(1 - LOG.correct) * LOG.trial), {"error": "slips"}),
        (LOG.assign(session=LOG.session.map({1: "cond2", 2: "cond1"})), {}),
        (LOG.assign(trial_id=np.random.default_rng(0).permutation(len(LOG))), {}),
        (LOG.assign(cue_onset=np.random.default_rng(0).uniform(500, 900, len(LOG))), {}),
        (LOG.assign(block=LOG.block.map({1: "fixed", 2: "random", 3: "fixed"})), {}),
        (LOG.assign(block=LOG.block.map({1: 2, 2: 3, 3: 1})), {}),
        (LOG.assign(participant=LOG.participant.map({1: "C1", 2: "P1"})), {}),
    ],
)
def test_other_forms_give_the_clean_result(table, options):
    options = {"correct": ""} | options if "error" in options else options
    assert trials(table, **options).equals(trials(LOG))


@given(
    seed=st.integers(0, 2**32),
    blocks=st.integers(1, 12),
    length=st.integers(8, 90),
    resolution=st.sampled_from([1, 8, 17, 50, 100]),
    unit=st.sampled_from([1, 0.001]),
    same_keys=st.booleans(),
    onsets=st.booleans(),
    unused=st.sets(st.sampled_from(["session", "block", "correct"])),
)
def test_good_data_pass(seed, blocks, length, resolution, unit, same_keys, onsets, unused):
    log = study(seed, 3, blocks, length)
    log = with_onsets(log) if onsets else log
    practice = 1 + 0.6 * np.exp(-log.groupby("participant").cumcount() / 30)
    log["rt"] = np.round(np.round(log.rt * practice / resolution) * resolution * unit, 3)
    if same_keys:
        log["key"] = np.resize(list("dfjkfdkj"), len(log))
    assert len(trials(log, **dict.fromkeys(unused, ""))) == len(log)


def test_where_on_accuracy_is_pointed_out():
    options = Options(**ROLES | {"correct": "", "where": ("correct=1",)})
    assert "give --correct" in " ".join(read(options, LOG.to_csv(index=False)).report)


def test_a_bids_folder_gives_its_events_alone(tmp_path):
    for (sub, ses, run), rows in with_onsets(LOG).groupby(PLACE):
        for root in ("", "derivatives/clean"):
            folder = tmp_path / root / f"sub-{sub}/ses-{ses}/beh"
            folder.mkdir(parents=True, exist_ok=True)
            name = f"sub-{sub}_ses-{ses}_task-keys_run-{run}_events.tsv"
            rows.drop(columns=PLACE).to_csv(folder / name, sep="\t", index=False)
    (tmp_path / "participants.tsv").write_text("participant_id\nsub-1\n")
    bids = {"participant": "sub", "session": "ses", "block": ""}
    for given_as in (tmp_path, tmp_path / "**/*_events.tsv", tmp_path / "derivatives"):
        assert of_files(given_as, **bids).equals(trials(LOG))
    other = tmp_path / "sub-1/ses-1/beh/sub-1_ses-1_task-faces_events.tsv"
    with_onsets(study(1))[:40].drop(columns=PLACE).to_csv(other, sep="\t", index=False)
    with pytest.raises(InputError, match="another task"):
        of_files(tmp_path, **bids)


def test_files_of_one_person_and_copies_of_a_file(tmp_path):
    for (who, day), rows in LOG.groupby(PLACE[:2]):
        rows.drop(columns="rt").to_csv(tmp_path / f"p{who}_day{day}.csv", index=False)
    untimed = {"rt": "", "correct": ""}
    with pytest.raises(InputError, match="Give --participant participant"):
        of_files(tmp_path, participant="file", **untimed)
    (tmp_path / "p2_day2 (1).csv").write_bytes((tmp_path / "p2_day2.csv").read_bytes())
    with pytest.raises(InputError, match="same as an earlier one"):
        of_files(tmp_path, **untimed)


def test_merged_cells_are_filled_and_unsaved_formulas_refused(tmp_path):
    LOG.set_index([*PLACE, "trial"]).to_excel(tmp_path / "log.xlsx", merge_cells=True)
    assert of_files(tmp_path / "log.xlsx").equals(trials(LOG))
    book = openpyxl.load_workbook(tmp_path / "log.xlsx")
    book.active["G9"] = "=IF(F9>0,1,0)"
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match=r"line 9: 'correct' .* formula"):
        of_files(tmp_path / "log.xlsx")


def test_lines_of_text_short_rows_and_a_second_table(tmp_path):
    lines = ["Scenario - keys", "", "key\tkind\trt\tcorrect\ttime"]
    for row in LOG.itertuples():
        lines += [f"=== Block {row.block} ==="] if row.trial == 1 else []
        lines += [f"{row.key}\tshown\t{row.rt}\t{row.correct}\t1", "2\tpress"]
    lines += ["", "kind\tkey\toutcome", *(f"shown\t{key}\thit" for key in LOG.key)]
    (tmp_path / "keys.log").write_text("\n".join(lines))
    alone = dict.fromkeys(PLACE, "")
    found = of_files(tmp_path / "keys.log", where=("kind=shown",), **alone)
    assert found[["item", "rt"]].equals(trials(LOG)[["item", "rt"]])
    with pytest.raises(InputError, match="line 6: it has fewer cells"):
        of_files(tmp_path / "keys.log", **alone)


def test_another_format_points_to_python(tmp_path):
    for name, message in {"log.RData": "an R file", "log.bin": "another format"}.items():
        (tmp_path / name).write_bytes(b"\x1f\x8b\x08\0")
        with pytest.raises(InputError, match=f"{message}.*data="):
            of_files(tmp_path / name)


def test_long_tokens_are_told_apart():
    log = read(Options(column="key"), "key\n" + "".join(f"{'x' * 300}{n}\n" for n in "1212"))
    assert "x1" in log.report[0] and "x2" in log.report[0]


def test_a_code_for_no_response_touches_no_other_column():
    log = LOG.assign(key=LOG.key.map(dict(zip("dfjk", "1234", strict=True))))
    found = trials(log.assign(rt=log.rt.mask(SOME, 1)), no_response=("1",))
    assert found.equals(trials(log.assign(rt=log.rt.mask(SOME))))


def test_joined_logs_keep_every_trial_and_a_token_may_have_a_space(tmp_path):
    log = LOG[["key", *PLACE, "rt", "correct"]]
    parts = [rows.to_csv(index=False) + "\nextraInfo\nid,1\n" for _, rows in log.groupby(PLACE[0])]
    (tmp_path / "joined.csv").write_text("".join(parts))
    assert of_files(tmp_path / "joined.csv").equals(trials(LOG))
    (tmp_path / "nogo.csv").write_text("key,rt\n" + "a,1\nb,2\na,3\nb,1\na,3\nno go,\n" * 9)
    assert read(Options(file=str(tmp_path / "nogo.csv"), column="key")).tokens[-1] == "no go"
