"""Settings of the hippocampus, its replay and the prefrontal readout."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from scaffold.core.settings import shared
from scaffold.core.settings.section import Section, setting

TIME_CONSTANT: dict[str, Any] = {"ge": 0.01, "le": 1e6}
COMPRESSION: dict[str, Any] = {"ge": 0.1, "le": 1e6}


class Clock(Section):
    """The one setting without a group."""

    dt_ms: Annotated[float, Field(ge=1e-5, le=5)] | Literal["auto"] = setting(
        "auto",
        "Time step of the hippocampus, up to 5; auto is 0.5, or less where that is too coarse",
    )


class Hippocampus(Section):
    """The cells and their connections."""

    assembly: int = setting(4, "Cells for each item in each slot", ge=1, le=100)
    context: int = setting(0, "Earlier items that a cell is also selective for", ge=0, le=6)
    tau_membrane_ms: float = setting(5.0, "Membrane time constant", **TIME_CONSTANT)
    tau_lateral_ms: float = setting(80.0, "Decay of the lateral current", **TIME_CONSTANT)
    tau_pace_ms: float = setting(2.0, "Decay of the pacing current", **TIME_CONSTANT)
    pace_peak: float = setting(0.6, "Peak voltage of a pacing pulse; threshold is 1", ge=0, lt=1)
    weight_sd: float = setting(0.005, "SD of the initial weights", ge=0, le=100)
    start_from: str = setting("", "Folder of a saved run whose final weights to start from")

    @field_validator("start_from")
    @classmethod
    def _absolute(cls, folder: str) -> str:
        return str(Path(folder).expanduser().absolute()) if folder else ""


class Replay(shared.Replay):
    """One replay event, asleep or awake."""

    drive_ms: float = setting(5.0, "When in its slot a remembered cell is fired", ge=0, le=1000)
    jitter_ms: float = setting(0.5, "SD of that time", ge=0, le=100)
    earliest_ms: float = setting(1.0, "Lower bound on that time", ge=0, le=1000)
    failure: float = setting(0.05, "Share of remembered cells whose drive fails", ge=0, le=1)
    tail_ms: float = setting(11.0, "End of the event, after its last slot starts", gt=0, le=1000)


class Stdp(Section):
    """Plasticity. Both amplitudes are divided by the assembly size."""

    a_plus: float = setting(0.005, "Potentiation by a spike of a remembered cell", ge=0, le=100)
    a_minus: float = setting(0.05, "Depression by an intrusion", ge=0, le=100)
    tau_plus_ms: float = setting(40.0, "Window of potentiation", **TIME_CONSTANT)
    tau_minus_ms: float = setting(40.0, "Window of depression", **TIME_CONSTANT)


class Night(shared.Night):
    """What is replayed in sleep, and how."""

    compression: float = setting(80.0, "How much faster than life", paper=True, **COMPRESSION)
    reverse: float = setting(0.0, "Share of events replayed backwards", ge=0, le=1)
    fragment: int = setting(0, "Replay this many adjacent items only; 0 is all", ge=0, le=100)
    cued: str = setting("", "Tokens, with spaces between, that cued memories begin with")
    cued_label: str = setting("", "Cue labels, with spaces between, whose memories are cued")
    cue_bias: float = setting(1.0, "How many times likelier a cued memory replays", gt=0, le=1e6)
    shuffle: bool = setting(False, "Permute each slot's content across the replayed events")
    shuffle_weights: bool = setting(False, "Permute the weights on waking")
    downscaling: float = setting(0.0, "Share of every weight that a night takes", ge=0, lt=1)
    downscaling_steps: int = setting(50, "Equal steps in which it does so", ge=1, le=10_000)


class Day(Section):
    """Replay before a decision."""

    compression: float = setting(80.0, "How much faster than life", paper=True, **COMPRESSION)
    plasticity: float = setting(
        0.0, "Strength of the plasticity rules in wake replay; 1 is as in sleep", ge=0, le=1
    )


class Prefrontal(Section):
    """The prefrontal Tempotrons. Rates and initial weights are divided by the assembly size."""

    window: Literal["from-last-item", "after-cue", "whole"] = setting(
        "from-last-item", "When the decision may fall"
    )
    open_ms: float = setting(5.0, "Opening of after-cue, from the first free slot", ge=0, le=1000)
    close_ms: float = setting(25.0, "Close of any window, from the last slot", gt=0, le=1000)
    tau_ms: float = setting(15.0, "Membrane time constant", **TIME_CONSTANT)
    tau_synapse_ms: float = setting(3.75, "Synaptic time constant", **TIME_CONSTANT)
    rate: float = setting(0.15, "Learning rate at the start of a wake phase", ge=0, le=100)
    review_rate: float = setting(
        0.0, "The same for a replay of each trial with its answer; 0 is no review", ge=0, le=100
    )
    rate_trials: float = setting(1000.0, "Both rates fall as 1/sqrt(1 + trials / this)", gt=0)
    margin: float = setting(0.0, "Learn until this far above or below threshold", ge=0, lt=1)
    forgetting: float = setting(
        0.0,
        "Share of the way back to weight_mean on each question or review that teaches",
        ge=0,
        le=1,
    )
    weight_mean: float = setting(0.5, "Mean of the initial weights", ge=-100, le=100)
    weight_sd: float = setting(0.02, "SD of the initial weights", ge=0, le=100)


class Brian2(Section):
    """The hippocampus in Brian2's language. The fast engine runs changes to its three rules."""

    equations: str = setting(
        "dv/dt = (-v + I_lat + I_pace) / tau_membrane : 1\n"
        "dI_lat/dt = -I_lat / tau_lateral : 1\n"
        "dI_pace/dt = -I_pace / tau_pace : 1\n",
        "A cell",
    )
    method: str = setting("exact", "Integration method")
    threshold: str = setting("v >= 1", "The condition for a spike or an intrusion")
    reset: str = setting("", "After each crossing of the threshold, and each forced spike")
    rest: str = setting("v = 0; I_lat = 0; I_pace = 0", "Between replay events")
    synapse: str = setting("w : 1", "A lateral synapse")
    synapse_rest: str = setting("auto", "Between replay events; auto sets its traces to 0")
    transmission: str = setting("I_lat_post += w", "When the presynaptic cell spikes")
    potentiation: str = setting(
        "w += a_plus * exp(-lag / tau_plus)",
        "When a remembered cell spikes `lag` after the presynaptic cell",
        paper=True,
    )
    depression: str = setting(
        "w -= a_minus * exp(-lag / tau_minus)",
        "When a cell intrudes `lag` after the presynaptic cell",
        paper=True,
    )
    post_before_pre: str = setting(
        "", "When the presynaptic cell spikes `lag` after a remembered cell"
    )
    constants: dict[str, float] = setting({}, "Your own named numbers, for use in the above")
    # Brian2's users look for these two. They are listed nowhere, and exist to be refused.
    refractory: str = setting("", "Not supported", exclude=True)
    delay: str = setting("", "Not supported", exclude=True)

    @property
    def changed(self) -> list[str]:
        """The names of the `brian2.*` settings that differ from the default model's."""
        fields = type(self).model_fields
        return [key for key, value in self if value != fields[key].default]

    @model_validator(mode="after")
    def _refuse_refractoriness_and_delays(self) -> Self:
        texts = [text for _, text in self if isinstance(text, str)]
        code = re.sub("#.*", "", "\n".join(texts))
        if self.refractory or re.search(r"\b(refractory|not_refractory|lastspike)\b", code):
            raise ValueError(
                "A refractory period is not supported: a cell spikes at most once in a replay "
                "event, so it would change nothing"
            )
        if self.delay or "delay" in self.constants or re.search(r"\bdelay\b", code):
            raise ValueError(
                "A synaptic delay is not supported: a spike arrives in the step in which it is "
                "fired. For a slower rise, add a second current to brian2.equations"
            )
        return self


class Recording(Section):
    """What a run keeps of the spiking model, beside its answers."""

    snapshots: int = setting(4, "Weight snapshots a night, closer together early on", ge=1, le=200)
    subjects: int = setting(1, "Subjects whose cell weights and spikes are kept", ge=0)
    cohort: bool = setting(True, "Keep weights by assembly for all the other subjects too")
    max_cells: int = setting(3000, "Larger networks keep weights by assembly only", ge=0)
    events: int = setting(5, "Last events of each phase whose spikes are kept", ge=0, le=10**6)
    cells: tuple[Annotated[int, Field(ge=0)], ...] = setting(
        (), "Cells whose every spike and intrusion is kept as well"
    )
    voltages: tuple[Annotated[int, Field(ge=0)], ...] = setting(
        (), "Cells whose membrane voltage is kept, in the last record.events of each phase"
    )
