"""Words and units for the keys of settings and the names of measures."""

import re
from collections.abc import Iterable
from textwrap import fill

import pandas as pd

from scaffold.core.settings.draws import parameter_of

LONGEST = 14  # characters of a token in a figure

# Where the key alone does not make words. Any other, a user's included, is spelt out.
SETTINGS = {
    "dt_ms": "Time step (ms)",
    "hippocampus.assembly": "Cells in an assembly",
    "hippocampus.context": "Context of a cell (items)",
    "hippocampus.pace_peak": "Pacing pulse (share of threshold)",
    "hippocampus.tau_lateral_ms": "Lateral time constant (ms)",
    "hippocampus.tau_membrane_ms": "Membrane time constant (ms)",
    "hippocampus.tau_pace_ms": "Pacing time constant (ms)",
    "hippocampus.weight_sd": "SD of initial lateral weights",
    "readout.rate": "Readout learning rate",
    "readout.tau_ms": "Readout time constant (ms)",
    "readout.tau_synapse_ms": "Readout synaptic time constant (ms)",
    "readout.weight_mean": "Mean of initial readout weights",
    "readout.weight_sd": "SD of initial readout weights",
    "replay.failure": "Share of replay spikes that fail",
    "replay.span": "Replay span (items)",
    "sleep.compression": "Compression in sleep (× real time)",
    "sleep.compression+wake.compression": "Compression (× real time)",
    "sleep.replays": "Replays a night",
    "sleep.reverse": "Share of replays in reverse",
    "stdp.a_minus": "Depression amplitude",
    "stdp.a_plus": "Potentiation amplitude",
    "stdp.tau_minus_ms": "Depression window (ms)",
    "stdp.tau_plus_ms": "Potentiation window (ms)",
    "stdp.tau_minus_ms+stdp.tau_plus_ms": "STDP windows (ms)",
    "task.cue": "Cue (items)",
    "task.retest": "Retest (trials)",
    "task.training": "Training (trials)",
    "wake.compression": "Compression awake (× real time)",
}
MEASURES = {
    "added_r2": "Added R² of reaction times",
    "baseline_r2": "Baseline R² of reaction times",
    "early_solver": "Share who solve it in training",
    "insight": "Share with insight",
    "median_trials": "Median trials to criterion",
    "reached": "Share at criterion",
    "surprise": "Surprise (bits)",
}


def setting_label(axis: str, width: int = 45) -> str:
    """Return a setting's name in words, with its unit.

    Args:
        axis: A key, or several joined by `+`.
        width: The most characters in a line.

    Example:
        >>> ax.set_xlabel(plots.setting_label("sleep.compression"))
    """
    keys = axis.split("+")
    words = SETTINGS.get("+".join(sorted(keys)))
    if words is None:
        words = " and ".join(_setting_words(key) for key in keys)
    if len(words) > width:
        words = words.replace(" (", "\n(")  # so that a unit stays in one piece
    return "\n".join(fill(line, width) for line in words.splitlines())


def measure_label(measure: str, phase: str = "", width: int = 45) -> str:
    """Return a measure's name in words.

    Args:
        measure: A column of the summary.
        phase: When it was taken, in words.
        width: The most characters in a line.

    Example:
        >>> ax.set_ylabel(plots.measure_label("accuracy", "the retest"))
    """
    words = MEASURES.get(measure) or _spell_out(measure.replace("_lag_", "_at_lag_"))
    return fill(f"{words} in {phase}" if phase else words, width)


def phase_label(rows: pd.DataFrame) -> str:
    """Return the phase that these rows of a summary are from, in words for an axis."""
    name = rows.phase.iloc[0] if rows.phase.nunique() == 1 else "last phase"
    return name if name == "training" else f"the {name.replace('-', ' ')}"


def short(text: str, longest: int = LONGEST) -> str:
    """Shorten a name to fit a figure. Names often differ only at one end, so the middle goes."""
    if len(text) <= longest:
        return text
    start = text[: (longest - 1) // 2]
    end = text[-(longest // 2) :]
    return f"{start}…{end}"


def all_short(names: Iterable[object]) -> list[str]:
    """Shorten names as far as possible while different ones stay different."""
    texts = [str(name) for name in names]
    longest = LONGEST
    while len({short(text, longest) for text in texts}) < len(set(texts)):
        longest += 2
    return [short(text, longest) for text in texts]


def _setting_words(key: str) -> str:
    """Return one key in words. It may name a parameter of a drawn setting's distribution."""
    drawn_setting = parameter_of(key)
    if drawn_setting:
        parameter = key.removeprefix(f"{drawn_setting}.")
        return f"{_setting_words(drawn_setting)}: {parameter}"
    if key in SETTINGS:
        return SETTINGS[key]
    return _spell_out(key.removeprefix("task.").removeprefix("brian2.constants."))


def _spell_out(name: str) -> str:
    """Turn a name such as `stdp.tau_ms` into words such as `STDP tau (ms)`."""
    with_unit = re.sub(r"_(ms|s)$", r" (\1)", name)
    words = re.sub(r"[._]", " ", with_unit)
    words = re.sub(r"\b(stdp|rnn|sd|rt)\b", lambda acronym: acronym[0].upper(), words)
    return words[:1].upper() + words[1:]
