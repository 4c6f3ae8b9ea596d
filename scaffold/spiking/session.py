"""A wake phase or a probe: replay before each trial, and the readout's response."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scaffold.core.schedule import Array, Probe, Schedule, Trials, Wake, concatenate
from scaffold.core.scoring import single_answer
from scaffold.core.settings.shared import Settings
from scaffold.spiking.circuit import Circuit
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.plan import BLOCK, Plan, Spikes, interleaved, make_plan, pieces
from scaffold.spiking.plasticity import rules
from scaffold.spiking.readout.base import Events, Role
from scaffold.spiking.readout.tempotron import Patterns
from scaffold.spiking.recording.recorder import Recorder
from scaffold.spiking.replay import memories


class TrialLayout(NamedTuple):
    """The replay events of each trial: any silent guesses, its question, then any review."""

    noises: list[str]  # by event: the name of its random stream
    roles: Array  # by event: what the readout does with it
    shown: Array  # by event: how many items it replays
    guesses: Sequence[int]  # how many items each guess replays
    cue: int  # how many the question replays
    learns: bool
    plasticity: float  # of the hippocampus

    @property
    def events(self) -> int:
        return len(self.roles)

    @property
    def question(self) -> int:
        """The place of the question among a trial's events."""
        return len(self.guesses)


def trial_layout(
    phase: Wake | Probe, schedule: Schedule, settings: Settings, slots: int
) -> TrialLayout:
    """Return the events that make up each trial of a phase."""
    is_probe = isinstance(phase, Probe)
    # An episode is one trial, so a probe's copy would never use what it learnt.
    learns = not is_probe or schedule.cue is None
    plasticity = settings.wake.plasticity if learns else 0.0
    guesses = () if is_probe else schedule.guesses
    cue = schedule.cue_of(phase) or slots - 1

    events = [(f"guess {shown} noise", Role.SILENT, shown) for shown in guesses]
    teaches = learns and settings.readout.rate
    events.append(("noise", Role.QUESTION if teaches else Role.SILENT, cue))
    if learns and settings.readout.review_rate:
        events.append(("review noise", Role.REVIEW, slots))
    elif plasticity:  # only the review has the answer in it, so a plastic hippocampus needs one
        events.append(("review noise", Role.SILENT, slots))
    noises, roles, shown = zip(*events, strict=True)
    return TrialLayout(
        list(noises), np.array(roles), np.array(shown), guesses, cue, learns, plasticity
    )


def probe_restarts(phase: Wake | Probe, schedule: Schedule) -> Array:
    """Return the trials at which a probe takes a new copy of the circuit: one for each sequence."""
    if not isinstance(phase, Probe):
        return np.zeros(0, int)
    if schedule.cue is not None:
        return np.arange(len(phase.items))
    lengths = [len(run) for run in schedule.sequences(phase)]
    return np.cumsum([0, *lengths[:-1]])


class Session:
    """The trials of one phase. A wake phase changes the circuit, and a probe only copies of it."""

    def __init__(
        self,
        phase: Wake | Probe,
        before: Sequence[Wake],
        schedule: Schedule,
        settings: Settings,
        circuit: Circuit,
        recorder: Recorder,
    ) -> None:
        self.settings = settings
        self.recorder = recorder
        self.is_stream = schedule.cue is None
        self.layout = trial_layout(phase, schedule, settings, circuit.code.slots)
        self.kinds = memories.stretches(schedule, circuit.code, phase, before)  # (trial, slot)
        self.answers = schedule.targets(phase)
        self.restarts = probe_restarts(phase, schedule)
        self.original = circuit
        self.circuit = circuit
        if isinstance(phase, Probe):
            self.circuit = replace(
                circuit, hippocampus=copy(circuit.hippocampus), recruits=copy(circuit.recruits)
            )

    def answer(self, name: str, noise: Callable[[str], np.random.Generator]) -> Trials:
        """Play every trial, and return the responses. `noise` gives the random stream of a name."""
        self.recorder.begin(name, len(self.kinds), asleep=False, cue=self.layout.cue)
        streams = [noise(stream) for stream in self.layout.noises]
        events_per_trial = self.layout.events
        # Copying the weights is slow, so a probe's sequences share them unless they can change.
        changes = self.layout.plasticity or rules.learns_outside_the_rules(self.settings.brian2)
        forks = set(self.restarts.tolist()) if changes else set()
        responses = []
        for first in range(0, len(self.kinds), BLOCK):
            plan = self._plan(first, streams)
            last = first + len(plan) // events_per_trial
            full_plans = range(first, last, BLOCK // events_per_trial)
            for start, stop in pieces(first, last, [*full_plans, *forks]):
                if start in forks:
                    self.circuit.hippocampus = self.original.hippocampus.fork()
                events = slice(
                    (start - first) * events_per_trial, (stop - first) * events_per_trial
                )
                responses.append(self._play(plan[events], start))
        return concatenate(responses)

    def _plan(self, first: int, streams: Sequence[np.random.Generator]) -> Plan:
        """Plan the events of a block of trials, from trial `first` on."""
        whole = self.kinds[first : first + BLOCK, None]
        is_shown = np.arange(self.circuit.code.slots) < self.layout.shown[:, None]
        kinds = np.where(is_shown, whole, FREE)  # (trial, event, slot)
        plans = [
            make_plan(kinds[:, event], self.settings, stream, asleep=False)
            for event, stream in enumerate(streams)
        ]
        absent = self._meet(kinds, whole, first)
        return replace(interleaved(plans), absent=absent, plasticity=self.layout.plasticity)

    def _meet(self, kinds: Array, whole: Array, first: int) -> Array:
        """Meet the kinds of a block's trials in turn, and return `Plan.absent` for their events."""
        # After its events the subject has seen the whole trial, which gets a row of its own.
        seen = np.concatenate([kinds, whole], axis=1)
        _, rows_per_trial, slots = seen.shape
        restarts = (self.restarts - first) * rows_per_trial
        recruits = self.circuit.recruits
        absent = recruits.meet(seen.reshape(-1, slots), restarts, self.original.recruits)
        is_event = np.arange(len(absent)) % rows_per_trial < self.layout.events
        return absent[is_event]

    def _play(self, plan: Plan, first: int) -> Trials:
        """Replay, and have the readout respond, for the trials from `first` on."""
        layout = self.layout
        hippocampus = self.circuit.hippocampus
        trials = np.arange(first, first + len(plan) // layout.events)
        self.recorder.membrane(hippocampus, plan, first, layout.events, layout.question)
        # Intrusions do something only where they change weights, and are recorded only there.
        intrusions = layout.plasticity > 0 and self.recorder.keeps_spikes_of(int(trials[-1]))
        spikes = hippocampus.play(plan, intrusions)
        question_spikes = self._question_spikes(spikes)
        self.recorder.spikes(question_spikes, first)
        if intrusions:
            spikes = spikes.where(~spikes.intrusion)
            question_spikes = question_spikes.where(~question_spikes.intrusion)

        responses = self._respond(self._readout_events(plan, spikes, trials), first)
        questions = slice(layout.question, None, layout.events)
        columns = {name: values[questions] for name, values in responses.items()}
        completed = completion(question_spikes, self.kinds[trials], self.circuit.code, layout.cue)
        columns["completion"] = completed[:, -1] if self.is_stream else completed
        for event, shown in enumerate(layout.guesses):
            scores = responses["scores"][event :: layout.events]
            columns[f"guess_{shown}"] = single_answer(self.circuit.readout.sure_of(scores))
        return columns

    def _question_spikes(self, spikes: Spikes) -> Spikes:
        """Keep the spikes of each trial's question, and number their events by trial."""
        events_per_trial = self.layout.events
        if events_per_trial > 1:
            spikes = spikes.where(spikes.event % events_per_trial == self.layout.question)
        return spikes._replace(event=spikes.event // events_per_trial)

    def _readout_events(self, plan: Plan, spikes: Spikes, trials: Array) -> Events:
        """Put each event's spikes together with what the readout is to do with them."""
        layout = self.layout
        bounds = np.searchsorted(spikes.event, np.arange(len(plan) + 1, dtype=spikes.event.dtype))
        practice = trials
        if len(self.restarts):
            sequence = np.searchsorted(self.restarts, trials, "right") - 1
            practice = trials - self.restarts[sequence]
        return Events(
            spikes=Patterns(bounds, spikes.step * plan.dt_ms, spikes.cell),
            role=np.tile(layout.roles, len(trials)),
            answer=self.answers[trials].repeat(layout.events),
            cue=np.tile(np.minimum(layout.shown, layout.cue), len(trials)),
            practice=practice.repeat(layout.events),
        )

    def _respond(self, events: Events, first: int) -> Trials:
        """Have the readout respond, pausing to record its voltage and to restart a probe."""
        events_per_trial = self.layout.events
        last = first + len(events.role) // events_per_trial
        traced = range(max(self.recorder.whole_from, first), last)
        restarts = set(self.restarts.tolist()) if self.layout.learns else set()
        responses = []
        for start, stop in pieces(first, last, [*restarts, *traced]):
            if start in restarts:
                self.circuit.readout = deepcopy(self.original.readout)
            readout = self.circuit.readout
            part = events.part(
                (start - first) * events_per_trial, (stop - first) * events_per_trial
            )
            if start in traced:
                trace = readout.trace(part.part(self.layout.question, events_per_trial))
                if trace:
                    self.recorder.voltage(start, *trace)
            responses.append(readout.respond(part))
        return concatenate(responses)


def completion(spikes: Spikes, kinds: Array, code: Code, cue: int) -> Array:
    """Return whether the right assembly alone had the most spikes, as (event, slot).

    `kinds` are the right ones. The first `cue` slots were given, so they count as not completed.
    """
    shape = (len(kinds), code.slots - cue, len(code.keys))  # event, free slot, kind
    first_free_cell = cue * len(code.keys) * code.assembly
    free = np.flatnonzero(spikes.cell >= first_free_cell)
    assembly = (spikes.cell[free] - first_free_cell) // code.assembly
    index = spikes.event[free] * (shape[1] * shape[2]) + assembly
    counts = np.bincount(index, minlength=np.prod(shape)).reshape(shape)

    right_kinds = kinds[:, cue:]
    right_counts = np.take_along_axis(counts, right_kinds[..., None], axis=2)
    fired = (right_kinds != FREE) & (right_counts[..., 0] > 0)
    unrivalled = (counts >= right_counts).sum(axis=2) == 1
    return np.pad(fired & unrivalled, ((0, 0), (cue, 0)))
