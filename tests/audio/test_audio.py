"""The audio extra, on a tiny model and sounds made here."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from typer.testing import CliRunner

soundfile = pytest.importorskip("soundfile")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from scaffold.audio import cli, detection, model, pretrain, probe, sound, stimuli  # noqa: E402
from scaffold.audio.corpus import Corpus  # noqa: E402
from scaffold.audio.recipe import Recipe  # noqa: E402
from scaffold.core.errors import InputError  # noqa: E402
from scaffold.tasks import paradigms  # noqa: E402

RECIPE = Recipe("small", steps=6, batch=2, clip_s=0.5)
CYCLE = "barascud-cycle-5-000.wav"


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def tiny(norm="layer", kind=transformers.Wav2Vec2ForPreTraining, **changes):
    """The base model's layers, a few units wide."""
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        conv_dim=(8,) * 7,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_codevectors_per_group=4,  # so few that some negatives have the target's code
        codevector_dim=8,
        proj_codevector_dim=8,
        contrastive_logits_temperature=0.2,
        feat_extract_norm=norm,
        do_stable_layer_norm=norm == "layer",
        **changes,
    )
    return kind(config).eval()


def sine(hz, seconds, rate):
    return 0.3 * np.sin(2 * np.pi * hz * np.arange(int(seconds * rate)) / rate)


def pitch(wave):
    return np.abs(np.fft.rfft(wave, sound.RATE)).argmax()


def run(*words):
    result = CliRunner().invoke(cli.app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    out = tmp_path_factory.mktemp("stimuli") / "tones"
    run("stimuli", "--paradigm", "barascud", "--trials", 2, "--out", out)
    return out


@pytest.fixture
def cycle(tones):
    onsets = stimuli.read_onsets(tones)
    return sound.read(tones / CYCLE), onsets[onsets["file"] == CYCLE]


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    rng = np.random.default_rng(0)
    (folder / "deep").mkdir()
    soundfile.write(folder / "stereo.WAV", rng.uniform(-0.5, 0.5, (44_100, 2)), 44_100)
    soundfile.write(folder / "deep/phone.flac", rng.uniform(-0.5, 0.5, 4000), 8000)
    soundfile.write(folder / "short.wav", np.zeros(100), 8000)
    (folder / "notes.txt").write_text("not sound")
    (folder / "._stereo.wav").write_text("left by macOS")
    return folder


@pytest.fixture(scope="module")
def trained(audio, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "run"
    options = ["--size", "small", "--steps", 6, "--batch", 2, "--clip-s", 0.5]
    run("pretrain", audio, "--out", out, *options)
    return out


@pytest.fixture
def recordings(tmp_path):
    for number, name in enumerate(paradigms.SYLLABLES):
        padded = np.pad(sine(300 + 100 * number, 0.2, 48_000), 9000)
        soundfile.write(tmp_path / f"{name}.flac", np.c_[padded, padded], 48_000)
    return tmp_path


def cut(wave, row):
    return wave[round(row.onset_s * sound.RATE) : round(row.offset_s * sound.RATE)]


def test_each_tone_is_where_the_table_says(cycle):
    wave, elements = cycle
    assert len(wave) == 60 * 800
    for row in elements.itertuples():
        assert pitch(cut(wave, row)) == pytest.approx(paradigms.TONES[row.token][0], abs=1.5)
        assert cut(wave, row).std() == pytest.approx(stimuli.LEVEL, rel=0.01)


def test_pattern_sounds_swap_roles_between_trials(tmp_path):
    onsets = stimuli.write_stimuli(tmp_path / "out", ["alroumi"], trials=2)
    repeat = onsets.query("stimulus == 'Repeat' and stretch == 'regular'")
    assert repeat.groupby("trial")["token"].agg(set).tolist() == [{"A"}, {"B"}]
    assert np.allclose(onsets["onset_s"], 0.25 * onsets["element"])


def test_a_trial_does_not_depend_on_the_others(tones, tmp_path):
    stimuli.write_stimuli(tmp_path / "out", ["alroumi", "barascud"], trials=1)
    assert (tmp_path / "out" / CYCLE).read_bytes() == (tones / CYCLE).read_bytes()


def test_recorded_syllables_are_trimmed_and_placed(recordings):
    onsets = stimuli.write_stimuli(recordings / "out", ["saffran"], 1, recordings=recordings)
    wave = sound.read(recordings / "out" / onsets["file"][0])
    assert np.allclose(onsets["onset_s"], onsets["element"] * 60 / 270, atol=1 / sound.RATE)
    assert np.allclose(onsets["offset_s"] - onsets["onset_s"], 0.2, atol=0.002)
    for row in onsets.itertuples():
        assert pitch(cut(wave, row)) == 300 + 100 * paradigms.SYLLABLES.index(row.token)


def test_unfit_recordings_are_refused(recordings):
    def refused(reason, **options):
        with pytest.raises(InputError, match=reason):
            stimuli.write_stimuli(recordings / "out", recordings=recordings, **options)

    refused(r"'tu' lasts 200\.\d ms", syllable_ms=150)
    soundfile.write(recordings / "pi.flac", np.zeros(8000), 8000)
    refused("'pi' is silent")
    (recordings / "pi.flac").unlink()
    refused("0 recordings of 'pi'")
    assert not (recordings / "out").exists()


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_espeak_gives_twelve_different_syllables(tmp_path):
    onsets = stimuli.write_stimuli(tmp_path / "out", ["saffran"], trials=1)
    wave = sound.read(tmp_path / "out" / onsets["file"][0])
    assert len({cut(wave, row).tobytes() for row in onsets.itertuples()}) == 12


def test_frames_of_an_element_match_a_hand_count():
    # Frame n covers samples 320 n to 320 n + 400; the elements are 800-1600 and 1600-2400.
    elements = pd.DataFrame({"onset_s": [0.05, 0.1], "offset_s": [0.1, 0.15]})
    for config in (tiny().config, model.build("small").config):
        masked, inside = probe.element_frames(config, 4000, elements)
        assert [list(frames) for frames in masked] == [[2, 3, 4], [4, 5, 6, 7]]
        assert [list(frames) for frames in inside] == [[3], [5, 6]]


def test_negatives_come_equally_from_each_other_kind():
    tokens = np.array(list("AAAAABC"))
    inside = list(np.arange(14).reshape(7, 2))
    negatives = probe.draw_negatives(np.random.default_rng(0), tokens, inside, 10)
    assert sorted(tokens[negatives["B"] // 2]) == list("AAAAACCCCC")
    assert sorted(tokens[negatives["A"] // 2]) == list("BBBBBCCCCC")


@pytest.mark.parametrize("norm", ["group", "layer"])
@pytest.mark.parametrize("element", [0, 31, 59])
def test_loss_equals_that_of_transformers(cycle, norm, element):
    (wave, elements), network = cycle, tiny(norm)
    masks, insides = probe.element_frames(network.config, len(wave), elements)
    masked, inside, tokens = masks[element], insides[element], elements["token"].to_numpy()
    negatives = probe.draw_negatives(np.random.default_rng(0), tokens, insides, 100)
    negatives = negatives[tokens[element]]
    listening = probe.Listening(network, wave)
    frames = torch.arange(len(listening.targets))[None]
    extractor = transformers.Wav2Vec2FeatureExtractor()

    def reference(scored):
        # transformers sums over all masked frames. One whose negatives are itself adds nothing.
        sampled = frames[..., None].repeat(1, 1, len(negatives))
        sampled[0, scored] = torch.as_tensor(negatives)
        output = network(
            extractor(wave, sampling_rate=sound.RATE, return_tensors="pt").input_values,
            attention_mask=(torch.arange(len(wave)) < 320 * masked[-1] + 400)[None].long(),
            mask_time_indices=torch.isin(frames, torch.as_tensor(masked)),
            sampled_negative_indices=sampled,
        )
        return output.contrastive_loss.item() / len(scored)

    for scored in (masked, inside):
        loss, chance = listening.loss(masked, scored, negatives)
        assert loss == pytest.approx(reference(scored), rel=1e-5)
    network.config.contrastive_logits_temperature = 1e9  # no preference is left
    assert chance == pytest.approx(reference(inside), rel=1e-5)


@pytest.mark.parametrize(("norm", "leaks"), [("layer", False), ("group", True)])
def test_only_group_norm_lets_the_element_or_its_future_into_the_guess(cycle, norm, leaks):
    (wave, elements), network = cycle, tiny(norm)
    masked = probe.element_frames(network.config, len(wave), elements)[0][30]
    # A shuffle keeps the mean and variance, by which the whole sound is standardised.
    changed = np.r_[wave[: 30 * 800], np.random.default_rng(0).permutation(wave[30 * 800 :])]
    before, after = (probe.Listening(network, one).predict(masked) for one in (wave, changed))
    assert torch.allclose(before, after, atol=1e-4) != leaks


def test_a_collapsed_codebook_shows_in_the_chance_level(tones, cycle):
    network = tiny()
    torch.nn.init.zeros_(network.quantizer.weight_proj.weight)
    table = probe.probe_sound(network, tones / CYCLE, cycle[1])
    assert (table[["surprise", "chance"]] == 0).all(axis=None)


def test_onsets_beyond_the_sound_are_refused(tones, cycle):
    with pytest.raises(InputError, match="within the sound"):
        probe.probe_sound(tiny(), tones / CYCLE, cycle[1].assign(onset_s=5.0, offset_s=5.05))


def test_score_is_closing_minus_last_repeat(cycle):
    table = cycle[1].assign(surprise=np.arange(60.0) ** 2, chance=1.0)
    (row,) = detection.scores(table).itertuples()
    assert row.score == np.mean(np.arange(55, 60) ** 2) - np.mean(np.arange(50, 55) ** 2)


def test_interval_matches_a_table_of_students_t():
    table = pd.DataFrame({"step": 0, "score": [1.0, 2.0, 3.0]})
    (row,) = detection.summarise(table, ["step"]).itertuples()
    margin = 4.303 / np.sqrt(3)
    assert (row.low, row.high) == pytest.approx((2 - margin, 2 + margin), abs=1e-3)


def test_checkpoints_without_the_pretrained_parts_are_refused(tmp_path):
    tiny(kind=transformers.Wav2Vec2ForCTC).save_pretrained(tmp_path / "fine-tuned")
    tiny(mask_time_prob=0.0).save_pretrained(tmp_path / "unmasked")
    with pytest.raises(InputError, match="no weights for: project_hid, project_q, quantizer"):
        model.load(tmp_path / "fine-tuned")
    with pytest.raises(InputError, match="no weights for: masked_spec_embed"):
        model.load(tmp_path / "unmasked")
    with pytest.raises(InputError, match="Cannot load"):
        model.load(tmp_path)


def test_a_cut_off_checkpoint_is_refused(tmp_path):
    tiny().save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(weights(tmp_path)[:-100])
    with pytest.raises(InputError, match="Cannot load"):
        model.load(tmp_path)


@pytest.mark.parametrize("rate", [8000, 22_050, 96_000])
def test_a_clip_keeps_its_pitch_at_any_rate(tmp_path, rate):
    wave = np.r_[sine(300, 1, rate), sine(700, 1, rate)]
    soundfile.write(tmp_path / "two.wav", np.c_[np.zeros_like(wave), wave], rate)
    clip = sound.read(tmp_path / "two.wav", 1.2, 0.777)
    assert (len(clip), pitch(clip)) == (12_432, 700)


def test_corpus_takes_what_it_can_and_counts_the_rest(audio):
    corpus = Corpus(audio, 0.5)
    assert [path.name for path in corpus.files] == ["phone.flac", "stereo.WAV"]
    assert corpus.left_out == 2
    assert corpus.clips(np.random.default_rng(0), 20).shape == (20, 8000)
    with pytest.raises(InputError, match="lower --clip-s"):
        Corpus(audio, 5)


def test_a_broken_sound_file_is_named(tmp_path):
    (tmp_path / "broken.wav").write_text("not sound")
    with pytest.raises(InputError, match=r"broken\.wav"):
        Corpus(tmp_path, 1)


def test_training_negatives_are_other_masked_frames_of_the_same_clip():
    mask, negatives = pretrain.draw_masks(np.random.default_rng(0), tiny().config, 3, 16_000)
    own, drawn = np.flatnonzero(mask)[:, None], negatives[mask]
    assert mask.shape == (3, 49)
    assert mask.ravel()[drawn].all()
    assert (drawn != own).all()
    assert (drawn // 49 == own // 49).all()


def test_a_code_that_is_never_chosen_leaves_the_gradient_finite():
    network = model.build("small").cpu().train()
    network.quantizer.weight_proj.bias.data[0] = -1000
    network.quantizer(torch.randn(1, 20, 64))[1].backward()
    assert network.quantizer.weight_proj.weight.grad.isfinite().all()


def test_divergence_stops_the_run(audio, tmp_path):
    with pytest.raises(InputError, match="Lower --learning-rate"):
        pretrain.pretrain(audio, tmp_path / "run", replace(RECIPE, learning_rate=1e30))


def test_checkpoints_are_logarithmic_and_differ(trained):
    assert sorted(pretrain.checkpoint_steps(500)) == [0, 1, 3, 10, 30, 100, 300, 500]
    found = model.checkpoints(trained)
    assert list(found) == [0, 1, 3, 6]
    assert len({weights(folder) for folder in found.values()}) == 4


@pytest.mark.parametrize(
    ("owner", "name", "calls"),
    [(Corpus, "clips", 4), (transformers.Wav2Vec2ForPreTraining, "save_pretrained", 2)],
)
def test_a_resumed_run_equals_an_unbroken_one(audio, trained, tmp_path, owner, name, calls):
    out, original, allowed = tmp_path / "run", getattr(owner, name), iter(range(calls))

    def interrupted(*arguments):
        result = original(*arguments)
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return result

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, name, interrupted)
        pretrain.pretrain(audio, out, RECIPE)
    assert 6 not in model.checkpoints(out)
    pretrain.pretrain(audio, out, RECIPE)
    for step, folder in model.checkpoints(trained).items():
        assert weights(model.checkpoint_folder(out, step)) == weights(folder)
    assert (out / "training.csv").read_text() == (trained / "training.csv").read_text()


def test_a_run_is_never_mixed_with_another(audio, trained, tmp_path):
    with pytest.raises(InputError, match="batch was 2, is 3"):
        pretrain.pretrain(audio, trained, replace(RECIPE, batch=3))
    other = shutil.copytree(audio, tmp_path / "other")
    soundfile.write(other / "stereo.WAV", np.zeros((44_100, 2)), 44_100)
    with pytest.raises(InputError, match="audio was"):
        pretrain.pretrain(other, trained, RECIPE)
    with FileLock(trained / ".lock"), pytest.raises(InputError, match="Another process"):
        pretrain.pretrain(audio, trained, RECIPE)


def test_no_command_writes_into_an_existing_folder(audio, trained, tones, tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    for words in (
        ["stimuli", "--paradigm", "barascud"],
        ["pretrain", audio, "--clip-s", 0.5],
        ["probe", trained / "step-0000006", tones],
        ["emergence", trained, tones],
    ):
        with pytest.raises(InputError, match="exists already"):
            run(*words, "--out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_emergence_ends_at_the_probes_score(trained, tones, tmp_path):
    run("probe", trained / "step-0000006", tones, "--out", tmp_path / "probe")
    output = run("emergence", trained, tones, "--out", tmp_path / "curve")
    single, curve = (pd.read_csv(tmp_path / name / "scores.csv") for name in ("probe", "curve"))
    assert curve.groupby("step").size().to_dict() == {0: 6, 1: 6, 3: 6, 6: 6}
    assert curve.query("step == 6")["score"].tolist() == single["score"].tolist()
    assert "cycle-20" in output
    assert sorted(path.name for path in tmp_path.glob("*/*.png")) == [
        "emergence.png",
        "surprise.png",
    ]
