"""The `scaffold audio` commands. Each imports what it needs, so that `--help` stays quick."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer, echo

from scaffold.audio.recipe import Recipe
from scaffold.core.errors import InputError

app = Typer(help="The paradigms as sound, and a wav2vec 2.0 probe.", no_args_is_help=True)

Out = Annotated[Path, Option(help="A new folder for the output.")]
Seed = Annotated[int, Option(min=0, help="Seed of every random draw.")]
Stimuli = Annotated[Path, Argument(help="A folder from `scaffold audio stimuli`.")]


@app.command()
def stimuli(
    out: Out,
    paradigm: Annotated[
        list[str] | None, Option(help="saffran, barascud or alroumi; repeatable. Default: all.")
    ] = None,
    trials: Annotated[int, Option(min=1, help="Trials of each stimulus.")] = 30,
    syllables: Annotated[
        Path | None, Option(help="A folder with tu.wav, pi.wav and so on, in place of espeak-ng.")
    ] = None,
    syllable_ms: Annotated[
        float | None, Option(min=50, max=2000, help="Time between syllables. Default: Saffran's.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write random-regular-random trials as WAV files, with a table of onsets."""
    _require("soundfile")
    from scaffold.audio.stimuli import ONSETS, PARADIGMS, write_stimuli

    onsets = write_stimuli(out, paradigm or PARADIGMS, trials, seed, syllables, syllable_ms)
    echo(f"{onsets['file'].nunique()} sounds and {ONSETS} are in {out}")


@app.command()
def probe(
    checkpoint: Annotated[str, Argument(help="A folder, or a name on Hugging Face.")],
    stimuli: Stimuli,
    out: Out,
    seed: Seed = 0,
) -> None:
    """Measure a checkpoint's surprise at every element of the stimuli."""
    _start_transformers()
    from scaffold.audio import detection, figures, folders
    from scaffold.plots.style import save

    with folders.new_folder(out) as draft:
        table = detection.surprise(checkpoint, stimuli, seed)
        scores = detection.scores(table)
        table.to_csv(draft / "surprise.csv", index=False)
        scores.to_csv(draft / "scores.csv", index=False)
        save(figures.plot_surprise({checkpoint: table}), draft / "surprise")
    _report(scores, out)


@app.command()
def pretrain(
    audio: Annotated[Path, Argument(help="A folder of sound files, searched at any depth.")],
    out: Annotated[Path, Option(help="A new folder, or that of a run to resume.")],
    size: Annotated[str, Option(help="base, or small for a CPU.")] = Recipe.size,
    steps: Annotated[int, Option(help="Updates.")] = Recipe.steps,
    batch: Annotated[int, Option(help="Clips in an update.")] = Recipe.batch,
    clip_s: Annotated[float, Option(help="Length of a clip in seconds.")] = Recipe.clip_s,
    learning_rate: Annotated[float, Option(help="Peak learning rate.")] = Recipe.learning_rate,
    seed: Seed = 0,
) -> None:
    """Pretrain on your own audio, with checkpoints at logarithmic steps. Rerun to resume."""
    recipe = Recipe(size, steps, batch, clip_s, learning_rate, seed)
    _start_transformers()
    from scaffold.audio import pretrain

    pretrain.pretrain(audio, out, recipe)
    echo(f"The checkpoints and training.csv are in {out}")


@app.command()
def emergence(
    run: Annotated[Path, Argument(help="A folder from `scaffold audio pretrain`.")],
    stimuli: Stimuli,
    out: Out,
    seed: Seed = 0,
) -> None:
    """Plot the detection score over the checkpoints of a run."""
    _start_transformers()
    from scaffold.audio import detection, figures, folders
    from scaffold.plots.style import save

    with folders.new_folder(out) as draft:
        scores = detection.emergence(run, stimuli, seed)
        scores.to_csv(draft / "scores.csv", index=False)
        save(figures.plot_emergence(scores), draft / "emergence")
    final_scores = scores[scores["step"] == scores["step"].max()]
    _report(final_scores, out)


def _require(*packages: str) -> None:
    """Refuse to go on unless these packages are installed."""
    missing = [name for name in packages if find_spec(name) is None]
    if missing:
        raise InputError(
            f"This command needs {', '.join(missing)}. Install the audio extra: in the project's "
            'folder, run pip install ".[audio]"'
        )


def _start_transformers() -> None:
    """Check for the whole extra, and keep transformers' bars and load reports out of ours."""
    _require("soundfile", "torch", "transformers")
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()


def _report(scores: Any, out: Path) -> None:
    """Print each stimulus's detection score, and where the output is."""
    from scaffold.audio.detection import STIMULUS, summarise

    echo("Detection score in nats, with its 95% interval over trials:")
    echo(summarise(scores, STIMULUS).to_string(index=False, float_format="{:.3f}".format))
    echo(f"The tables and the figure are in {out}")
