"""The user's own files: as people save them, and as they should not."""

import hashlib
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scaffold.core.errors import InputError
from scaffold.core.text import read_text
from scaffold.reading import log as reading
from scaffold.reading.options import Options

KEYS = list("1321231321132312" * 3)
FINGERS = list("fdjdkkjfdk" * 6)


def read(files, **options):
    return reading.read(Options(file=tuple(files), **options))


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.fixture
def log_of(write):
    return lambda content, **options: read([write(content)], **options)


def words(log):
    return [log.tokens[item] for item in log.trials["item"]]


def said(log):
    return " ".join(log.report)


def table(header, row, keys=FINGERS):
    return header + "\n" + "".join(row.format(n=n, k=k) + "\n" for n, k in enumerate(keys, 1))


def trial_log(delimiter=",", key="{}", end="\n"):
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
        " ".join(KEYS).encode("utf-16"),
    ],
)
def test_typed_files_give_the_same_tokens(log_of, text):
    assert words(log_of(text)) == KEYS


@pytest.mark.parametrize(
    "text",
    [
        trial_log(),
        trial_log("\t"),
        trial_log(" "),
        trial_log(";", key="{},0"),
        trial_log(key="{}.0"),
        trial_log(key=' "{}"', end=",\r\n"),
        trial_log(end=",\n").replace("rt,", "rt"),
        "\ufeffSubject 4;;\n\n" + trial_log(";", end="\n;;\n"),
        trial_log().replace("\n7,", "\n,,12.0\n7,").replace("key", " Key "),
        trial_log().replace("\n24,", "\n\ufefftrial,key,rt\n24,"),
        trial_log()[:-9] + f"key,rt,trial\n{KEYS[-1]},0.5,47\n",
        trial_log() + "\nextraInfo\nparticipant,01\n",
        trial_log().replace("0.5\n8", '"two\nlines"\n8'),
        trial_log().replace(",0.5\n8", "\n8"),
        table("key", "{k}", [*KEYS[:20], "key", *KEYS[20:]]),
        trial_log("\t").encode("utf-16"),
    ],
)
def test_trial_logs_give_the_same_tokens(log_of, text):
    assert words(log_of(text, column="key")) == KEYS


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table('"block"\t"key"\t"rt"', '"{n}"\t1\t"{k}"\t0.5'), {}),
        (table('"block" "key"', '"{n}" 1 "{k}"'), {}),
        (table("block\tkey", "{n}\t1\t{k}"), {"row_names": True}),
        (table("trial,key", "{n},{k},0.5"), {"row_names": False}),
        (table("Subject,1\nKey,tones\n\nTrial,Block,Key", "{n},0,{k}"), {}),
        (table("Key,tones\nTrial,Key", "{n},{k}"), {"header": 2}),
        (table("trial,kind,key", "{n},key,{k}"), {}),
        (table("name;trial;key", "Müller;{n};{k}").encode("cp1252"), {}),
        (table("trial\tkey\trt\tnote\t", "{n}\t{k}\t300\t"), {}),
        (table("trial,key", "{n},{k}"), {"column": "2"}),
        (table("", "{n}.0\t0.25\t{k}").lstrip(), {"column": 3}),
        (table("kind,key", "tone,{k}"), {"column": "2", "header": 1}),
    ],
)
def test_the_right_column_is_found(log_of, text, options):
    assert words(log_of(text, **{"column": "key"} | options)) == FINGERS


@pytest.mark.parametrize(
    ("header", "row", "keys"),
    [("A", "{k}", "BADCA"), ("key", "{k}", "l;kj;"), ("trial,key", '{n},"{k}"', "a  b")],
)
def test_the_header_a_semicolon_and_a_space_can_be_keys(log_of, header, row, keys):
    log = log_of(table(header, row, keys * 20), column=header.split(",")[-1])
    assert words(log) == list(keys * 20)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_files_keep_their_accents(write, encoding):
    path = write("é ñ ü € é".encode(encoding))
    assert words(read([path])) == ["é", "ñ", "ü", "€", "é"]
    assert ("Windows-1252" in said(read([path]))) == (encoding == "cp1252")


def test_text_has_unix_line_ends(tmp_path):
    (tmp_path / "model.toml").write_bytes(b"\xef\xbb\xbfa = 1\r\nb = 2\r\n")
    assert read_text(tmp_path / "model.toml") == "a = 1\nb = 2\n"


def test_a_workbook(write):
    book, frame = io.BytesIO(), pd.DataFrame({"key": map(int, KEYS), "rt": 0.25})
    with pd.ExcelWriter(book) as writer:
        frame.to_excel(writer, sheet_name="one", index=False)
        frame[::-1].to_excel(writer, sheet_name="two", startrow=2)
    path = write(book.getvalue(), "log.xlsx")
    with pytest.raises(InputError, match=r"one, two.*task\.sheet"):
        read([path], column="key")
    log = read([path], column="key", rt="rt", sheet="two")
    assert (words(log), set(log.trials.rt)) == (KEYS[::-1], {0.25})


@pytest.mark.parametrize(
    ("suffix", "name"), [("mat", "MATLAB"), ("npy", "NumPy"), ("xlsx", "Excel")]
)
def test_other_formats_are_named(write, suffix, name):
    with pytest.raises(InputError, match=name):
        read([write(b"\x93\0\1", f"log.{suffix}")])


def test_a_first_line_of_other_tokens_is_no_title(log_of):
    assert words(log_of("a b c a " * 10 + "\n" + "d e f " * 10)) == list("abca" * 10 + "def" * 10)


def test_a_title_is_reported_and_can_be_kept(log_of):
    assert "title: 'Start'" in said(log_of("Start\n" + "a b " * 9))
    assert words(log_of("Start\n" + "a b " * 9, header=0))[0] == "Start"


@pytest.mark.parametrize(
    "names",
    [
        ["stimuli/faces/neutral/face_0001.png", "house", "tool"],
        ["faceNeutralYoungFrontal00000001", "house", "tool"],
        ["left", "right"],
        ["ba", "bi", "bu", "da", "di", "du"],
        ["NA", "None", "$x$", "=1+1", "é", r"$\bad$", "_hidden"],
        [str(n) for n in range(1, 121)],
    ],
)
def test_words_stay_words(log_of, names):
    assert words(log_of("\n".join(names * 20))) == names * 20


def test_bouts_are_blocks(log_of):
    log = log_of("abc\nabbc\n\nac\n" * 6, letters=True, block="line")
    assert (len(log.trials), log.trials.block.nunique()) == (54, 18)
    assert log.rows.iloc[7].tolist() == ["4", "a"]
    assert log_of("the dog ran\nthe dog\n" * 9, block="line").trials.block.max() == 17


def test_a_rare_token_is_pointed_out(log_of):
    assert "misspelt? rihgt" in said(log_of("left right " * 100 + "rihgt left"))


@pytest.mark.parametrize("mark", ["None", "NA", "n/a", ""])
def test_missing_values_are_counted(log_of, mark):
    log = log_of(table("trial,key", "{n},{k}", [*"wxyz", mark] * 5), column="key")
    assert (words(log), len(log.rows)) == (list("wxyz" * 5), 25)
    assert f"5 {mark or 'empty'}" in said(log)


def test_na_among_syllables(log_of):
    text = table("key", "{k}", ["BA", "NA", "KU"] * 5)
    with pytest.raises(InputError, match=r"line 3.*task\.missing=NA.*task\.missing=empty"):
        log_of(text, column="key")
    assert log_of(text, column="key", missing="NA").tokens == ["BA", "KU"]
    assert log_of(text, column="key", missing="empty").tokens == ["BA", "KU", "NA"]


@pytest.mark.parametrize(
    ("header", "line", "options"),
    [
        ("", "1 4 9 9 4 4", {}),
        ("", "149944", {"letters": True}),
        ("0,1,2,3,4,5\n", "1,4,9,9,4,4", {}),
        ("a,b,c,d,e,f\n", "1,4,9,9,4,4", {}),
        ("episode\n", "1 4 9 9 4 4", {"column": "episode"}),
        ("episode\n", "149944", {"column": "episode", "letters": True}),
    ],
)
def test_episodes(log_of, header, line, options):
    log = log_of(header + f"{line}\n{line[::-1]}\n" * 15, episode_length=6, **options)
    assert "".join(words(log)) == "149944449941" * 15


def test_words_as_long_as_an_episode_stay_words(log_of):
    assert words(log_of("cat dog cat\n" * 20, episode_length=3)) == ["cat", "dog", "cat"] * 20


@pytest.mark.parametrize(("header", "row"), [("n,key", "{n},{k}"), ("key", "{k}")])
def test_blanks_do_not_shift_episodes(log_of, header, row):
    keys = ["" if n in (1, 8, 16) else key for n, key in enumerate("abc" * 10)]
    log = log_of(table(header, row, keys), column="key", episode_length=3)
    assert words(log) == list("abc" * 7)
    assert "3 episodes that have an item missing" in said(log)


def test_blanks_between_episodes(log_of):
    options = {"column": "key", "episode_length": 3}
    assert words(log_of(table("n,key", "{n},{k}", [*"abc", ""] * 4), **options)) == list("abc" * 4)
    text = table("n,key", "{n},{k}", [*"abc", ""] * 6)
    with pytest.raises(InputError, match=r"line 5.*task\.gaps"):
        log_of(text, **options)
    assert words(log_of(text, gaps="breaks", **options)) == list("abc" * 6)


def test_an_episode_cannot_straddle_a_block(log_of):
    text = "block,key\n1,a\n1,b\n1,c\n1,a\n2,b\n2,c\n"
    with pytest.raises(InputError, match="line 2: the 4 items"):
        log_of(text, column="key", block="block", episode_length=3)


STUDY = """\
subject;day;block;trial;kind;key;rt;ok
p2;1;1;;welcome;;;
p2;1;1;1;test;a;0,5;1
p10;1;1;1;test;b;0,25;TRUE
p2;1;1;2;test;b;0;0
p2;1;1;2;test;b;0,7;1
p2;1;2;1;practice;c;0,6;1
p2;1;3;1;test;a;NA;1.0
p2;2;3;1;test;007;0,40;false
"""
ROLES = {"column": "key", "participant": "subject", "session": "day", "block": "block"}


def test_a_study(write):
    path = write(STUDY)
    log = read([path], trial="trial", where=["kind!=practice"], rt="rt", correct="ok", **ROLES)
    expected = {
        "row": [1, 3, 6, 7, 2],
        "item": np.int16([1, 2, 1, 0, 2]),
        "subject": [0, 0, 0, 0, 1],
        "session": [0, 0, 0, 1, 0],
        "block": [0, 0, 1, 2, 0],
        "rt": [0.5, np.nan, np.nan, 0.4, 0.25],
        "correct": [True, False, True, False, True],
    }
    pd.testing.assert_frame_equal(log.trials, pd.DataFrame(expected))
    assert (log.tokens, log.participants) == (["007", "a", "b"], ["p2", "p10"])
    assert log.rows.to_csv(sep=";", index=False, lineterminator="\n") == STUDY
    assert log.inputs == {path: hashlib.sha256(STUDY.encode()).hexdigest()}
    for sentence in ("2 participants", "1 rows by --where", "1 further rows", "1 rows with no"):
        assert sentence in said(log)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (["block=1.0"], [1, 3, 4, 2]),
        (["block=2", "block=3"], [5, 6, 7]),
        (["block=3", "block=2", "day!=2"], [5, 6]),
    ],
)
def test_where(log_of, where, rows):
    assert log_of(STUDY, where=where, trial="none", **ROLES).trials.row.tolist() == rows


def test_blocks_around_a_dropped_one_stay_apart(log_of):
    text = "kind,key\nx,a\nx,b\ny,a\nx,b\n"
    log = log_of(text, column="key", block="kind", where=["kind=x"])
    assert log.trials.block.tolist() == [0, 0, 1]


def test_participants_are_asked_for(log_of):
    text = "participant,key\n" + "1,a\n1,b\n" * 10 + "2,a\n2,b\n" * 5
    with pytest.raises(InputError, match=r"line 22.*--participant participant.*--participant none"):
        log_of(text, column="key")
    log = log_of(text, column="key", participant="participant")
    assert np.bincount(log.trials.subject).tolist() == [20, 10]
    assert len(log_of(text, column="key", participant="none").participants) == 1
    assert len(log_of(text, column="key", where=["participant=2"]).trials) == 10


def test_repeated_trials_are_asked_for(log_of):
    text = "trial,key\n1,a\n2,b\n2,b\n3,c\n1,a\n"
    with pytest.raises(InputError, match=r"line 4.*--trial trial.*--trial none"):
        log_of(text, column="key")
    log = log_of(text, column="key", trial="trial")
    assert words(log) == list("abca")
    assert words(log_of(text, column="key", trial="none")) == list("abbca")


@pytest.mark.parametrize("given", ["~/study", "~/study/*/*", "~/study/**/*_run-*"])
def test_folders_and_patterns(write, tmp_path, monkeypatch, given):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for sub in (100, 9):
        for run, keys in ((10, "cd"), (2, "ab")):
            write(table("key", "{k}", keys), f"study/sub-{sub}/sub-{sub}_run-{run}_events.tsv")
    for name in ("._sub-9_run-2_events.tsv", "~$sub-9_run-2.xlsx", "sub-9_run-2_events.json"):
        write(b"\0", f"study/sub-9/{name}")
    with pytest.raises(InputError, match="--participant sub"):
        read([given], column="key")
    log = read([given], column="key", participant="sub", session="run")
    assert (log.participants, words(log)) == (["9", "100"], list("abcd" * 2))
    assert log.trials.session.tolist() == [0, 0, 1, 1] * 2
    assert "sub-9_run-2_events.json" in said(log)


def test_several_files_without_names(write):
    files = [write("a b a", "y.txt"), write("c a c", "x.txt")]
    with pytest.raises(InputError, match=r"--participant none.*--participant file"):
        read(files)
    assert read(files, participant="file").participants == ["y.txt", "x.txt"]
    trials = read(files, participant="none").trials
    assert (trials.block.tolist(), trials.session.max()) == ([0, 0, 0, 1, 1, 1], 0)
    with pytest.raises(InputError, match="twice"):
        read(files * 2)


def test_no_file_is_lost_without_a_word(write):
    files = [write("key,rt\na,1\nb,1\n", "sub-1.csv"), write("key,RT\na,1\nb,1\n", "sub-2.csv")]
    with pytest.raises(InputError, match=r"sub-2\.csv has no column 'rt'"):
        read(files, column="key", participant="sub", rt="rt")
    assert "no trials: 'sub-2.csv'" in said(read(files, column="key", where=["sub=1"]))


def test_the_alphabet_does_not_order_sessions(write, tmp_path):
    files = [write("a b", "sub-1_ses-pre.txt"), write("c d", "sub-1_ses-post.txt")]
    with pytest.raises(InputError, match="a --file for each session"):
        read([str(tmp_path)], session="ses")
    assert "pre, post" in said(read(files, session="ses"))


def test_a_pattern_must_match(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read([str(tmp_path / "*.csv")])


KEY = {"column": "key"}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (trial_log(), {}, "--column from: trial, key, rt"),
        (table("trial,key," + "long_name" * 4, "{n},{k},1"), {}, "from: trial, key, long_name"),
        (table("trial\tkey\trt\tnote\t", "{n}\t{k}\t3{n}\t"), {}, r"from: trial, key, rt, note\."),
        (trial_log(), {"column": "kye"}, "Did you mean 'key'"),
        (table("trial,kind,item", "{n},key,{k}"), KEY, "from: trial, kind, item"),
        (trial_log(), {"column": "4"}, "Unknown column"),
        ("key,key\n1,2\n", KEY, "several columns"),
        ("trial,note,key\n0,,d\n\n1,slow, tired,f\n2,,j\n", KEY, "Line 4 has 4 cells"),
        ("trial,note,key,x\n0,,d,\n1,slow, tired,f,\n", KEY, "Line 3 has 5 cells"),
        ("trial,note,key,rt\n0,,d,1\n1,f,0.5\n2,,f,1\n", KEY, "line 3: it has fewer cells"),
        (table("block\tkey", "{n}\t1\t{k}"), KEY, "task.row_names"),
        (table("Key,tones\nTrial,Key", "{n},{k}"), KEY, "task.header"),
        (table("key,tones\nkey,rt", "{k},0.5"), KEY, "Lines 1 and 2"),
        (table("key pressed,rt", "{k},0.5"), KEY, "from: key pressed, rt"),
        (table("kind,key", "tone,{k}"), {"column": "2"}, "task.header"),
        (table("0,1", "{n},{k}", KEYS), {"column": "2"}, "task.header"),
        ("x\n" + "a\nb\n" * 20, {}, "task.header=1.*task.header=0"),
        ("1 4 9 9 4 1\n" * 30, {}, "task.episode_length=6"),
        ("1 4 9 9 4 1\n1 4 9\n", {"episode_length": 6}, "Line 2"),
        ("".join(KEYS) + "\nend of block\n", {}, "Line 2 has 'end'"),
        ("cat\ndog\n" * 30, {"episode_length": 3}, "task.letters"),
        ("\n".join(f"{n:06b}" for n in range(64)), {}, "task.letters"),
        ("abc\nabbc\nac\n" * 6, {}, "task.letters"),
        ("abc\nabbc\nac\n" * 6 + "ab" * 15, {}, "task.letters"),
        (trial_log().replace("0.5\n8", '"a\n8').replace("0.5\n12", '"b\n12'), KEY, "9 has a quot"),
        ('key\n"1\n' + "2\n" * 50, KEY, "Line 2 has a quotation mark"),
        (table("key", "sentence number {n} is about the letter {k}"), KEY, "task.letters"),
        ("A", {}, "2 to 500"),
        ("", {}, "0 tokens"),
        (" ".join(map(str, range(600))), {}, "2 to 500"),
        (b"a b\0\1", {}, "UTF-8"),
        (STUDY, ROLES | {"where": ["kind=tset"]}, "welcome, test, practice"),
        (STUDY, ROLES | {"where": ["kind!=tset"]}, "no row"),
        (STUDY, ROLES | {"where": ["kind"]}, "COLUMN=VALUE"),
        (STUDY, ROLES | {"trial": "trial", "correct": "kind"}, "line 3: 'test'"),
        (STUDY, ROLES | {"trial": "trial", "rt": "kind"}, "line 3: 'test'.*not a number"),
        (STUDY.replace("p10", ""), ROLES, "line 4.*--participant"),
        ("day,key\n1,a\n2,b\n1,a\n", KEY | {"session": "day"}, "line 4.*second time"),
        ('key,rt\na,532\nb,"1,234"\n', KEY | {"rt": "rt"}, "line 3.*thousands"),
    ],
)
def test_unclear_files_are_refused_with_the_cause(log_of, content, options, cause):
    with pytest.raises(InputError, match=cause) as error:
        log_of(content, **options)
    assert "log.csv" in str(error.value) or "--where" in str(error.value)


@pytest.mark.parametrize(("text", "column"), [("a b ", ""), ("ab", ""), ("a\nb\n", "a")])
def test_too_many_tokens(log_of, monkeypatch, text, column):
    for module in ("cells", "typed"):
        monkeypatch.setattr(f"scaffold.reading.{module}.MAX_TRIALS", 100)
    with pytest.raises(InputError, match="more than 100 tokens"):
        log_of(text * 100, column=column)


PIECES = [*"AB1 ,;\t\n\n\n\"'é.[]", "key", "1.0", "NA", "AB" * 20, "key,trial\n", "A,1\n", "B,2\n"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40),
    st.fixed_dictionaries(
        {
            "column": st.sampled_from(["", "key", "1", "2"]),
            "episode_length": st.sampled_from(["auto", "stream", 2, 3]),
        },
        optional={
            "letters": st.booleans(),
            "header": st.integers(0, 3),
            **dict.fromkeys(["participant", "block", "trial", "rt"], st.sampled_from("12")),
        },
    ),
)
def test_any_text_gives_tokens_or_a_clear_error(tmp_path_factory, pieces, options):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("".join(pieces), encoding="utf-8")
    try:
        log = read([str(path)], **options)
    except InputError as error:
        assert "any.txt" in str(error)
    else:
        assert all(log.tokens) and sorted(set(words(log))) == log.tokens


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from("PQ"), st.sampled_from('aé;,"'), st.text('x,;"\t', max_size=3))
    ),
    st.sampled_from(",;\t"),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, rows, delimiter):
    frame = pd.DataFrame([("P", "a", ""), ("P", "b", ""), *rows], columns=["who", "key", "note"])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame.to_csv(path, sep=delimiter, index=False)
    log = read([str(path)], column="key", participant="who")
    assert log.rows.to_numpy().tolist() == frame.to_numpy().tolist()
    assert words(log) == frame.sort_values("who", kind="stable").key.tolist()
