"""Words and units for the keys of settings and the names of measures."""

import re
from collections.abc import Iterable
from textwrap import fill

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
    """A setting in words, with its unit.

    Args:
        axis: A key, or several joined by `+`.
        width: The most characters in a line.

    Example:
        >>> ax.set_xlabel(plots.setting_label("sleep.compression"))
    """
    keys = axis.split("+")
    words = SETTINGS.get("+".join(sorted(keys))) or " and ".join(map(_setting, keys))
    lines = words.replace(" (", "\n(") if len(words) > width else words  # a unit stays in one piece
    return "\n".join(fill(line, width) for line in lines.splitlines())


def measure_label(measure: str, phase: str = "", width: int = 45) -> str:
    """A measure in words.

    Args:
        measure: A column of the summary.
        phase: When it was taken, in words.
        width: The most characters in a line.

    Example:
        >>> ax.set_ylabel(plots.measure_label("accuracy", "the retest"))
    """
    words = MEASURES.get(measure) or _spelt(measure.replace("_lag_", "_at_lag_"))
    return fill(f"{words} in {phase}" if phase else words, width)


def short(text: str, longest: int = LONGEST) -> str:
    """Shorten a name to fit a figure. Names often differ only at one end, so the middle goes."""
    if len(text) <= longest:
        return text
    return f"{text[: (longest - 1) // 2]}…{text[-(longest // 2) :]}"


def all_short(names: Iterable[object]) -> list[str]:
    """Shorten names as far as leaves different ones different."""
    texts = [str(name) for name in names]
    longest = LONGEST
    while len({short(text, longest) for text in texts}) < len(set(texts)):
        longest += 2
    return [short(text, longest) for text in texts]


def _setting(key: str) -> str:
    if stem := parameter_of(key):
        return f"{_setting(stem)}: {key.removeprefix(f'{stem}.')}"
    return SETTINGS.get(key) or _spelt(key.removeprefix("task.").removeprefix("brian2.constants."))


def _spelt(name: str) -> str:
    words = re.sub(r"[._]", " ", re.sub(r"_(ms|s)$", r" (\1)", name))
    words = re.sub(r"\b(stdp|rnn|sd|rt)\b", lambda short: short[0].upper(), words)
    return words[:1].upper() + words[1:]
