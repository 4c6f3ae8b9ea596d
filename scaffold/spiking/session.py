"""A wake phase or a probe: replay before each trial, and the readout's response."""

from copy import copy, deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scaffold.core.schedule import Array, Probe, Trials, Wake
from scaffold.core.scoring import sole
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.plan import BLOCK, Plan, Spikes, interleaved, make_plan, pieces
from scaffold.spiking.plasticity import rules
from scaffold.spiking.readout.base import Events, Role
from scaffold.spiking.readout.tempotron import Patterns
from scaffold.spiking.replay import memories

if TYPE_CHECKING:
    from scaffold.spiking.brain import Brain


class Session:
    """A trial is a few replay events: any silent guesses, its question, then any review."""

    def __init__(self, brain: Brain, phase: Wake | Probe, name: str) -> None:
        self.brain, self.phase = brain, phase
        schedule, code, options = brain.schedule, brain.code, brain.settings.readout
        self.probe = isinstance(phase, Probe)
        self.truth = memories.stretches(schedule, code, phase, brain.experience)
        self.answers, self.cue = schedule.targets(phase), schedule.cue_of(phase) or code.slots - 1
        # In a probe, each run of items goes to a new copy of the brain.
        lengths = [len(run) if schedule.cue is None else 1 for run in schedule.sequences(phase)]
        self.restarts = np.cumsum([0, *lengths])[: len(lengths) if self.probe else 0]
        self.hippocampus = copy(brain.hippocampus) if self.probe else brain.hippocampus
        self.readout = brain.readout
        self.recruits = copy(brain.recruits) if self.probe else brain.recruits
        # An episode is one trial, so a probe's copy would never use what it learnt.
        self.learns = not self.probe or schedule.cue is None
        self.plasticity = brain.settings.wake.plasticity if self.learns else 0.0
        # Copying the weights is slow, so a probe's runs share them unless they can change.
        changes = self.plasticity or rules.changes_weights_unasked(brain.settings.brian2)
        self.forks = set(self.restarts.tolist()) if changes else set()

        sort = f"probe {phase.name}" if isinstance(phase, Probe) else "wake"
        brain.count[sort] += 1
        asked = Role.QUESTION if self.learns and options.rate else Role.SILENT
        # Each event of a trial: the name of its noise, its role, and how many items it replays.
        self.guesses = () if self.probe else schedule.guesses
        events = [(f"guess {cue} noise", Role.SILENT, cue) for cue in self.guesses]
        events.append(("noise", asked, self.cue))
        # Only the review has the answer in it, so a plastic hippocampus always gets one.
        if self.learns and (options.review_rate or self.plasticity):
            role = Role.REVIEW if options.review_rate else Role.SILENT
            events.append(("review noise", role, code.slots))
        self.noise = [brain.subject.rng(f"{sort} {n}", brain.count[sort]) for n, _, _ in events]
        _, self.roles, self.shown = map(np.array, zip(*events, strict=True))
        self.question = len(self.guesses)  # its place among them
        brain.recorder.begin(name, len(self.truth), asleep=False, cue=self.cue)

    def answer(self) -> Trials:
        each, parts = len(self.roles), []
        for done in range(0, len(self.truth), BLOCK):
            plan = self._plan(done)
            last = done + len(plan) // each
            for start, stop in pieces(done, last, [*range(done, last, BLOCK // each), *self.forks]):
                if start in self.forks:
                    self.hippocampus = self.brain.hippocampus.fork()
                parts.append(self._play(plan[(start - done) * each : (stop - done) * each], start))
        if isinstance(self.phase, Wake):
            self.brain.experience.append(self.phase)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _plan(self, first: int) -> Plan:
        """The events of a block of trials."""
        truth, slots = self.truth[first : first + BLOCK], np.arange(self.brain.code.slots)
        kinds = np.where(slots < self.shown[:, None], truth[:, None], FREE)  # trial, event, slot
        plan = interleaved(
            [
                make_plan(kinds[:, place], self.brain.settings, noise, asleep=False)
                for place, noise in enumerate(self.noise)
            ]
        )
        # After its events, the subject has seen the whole trial.
        seen = np.concatenate([kinds, truth[:, None]], axis=1)
        afresh = (self.restarts - first) * seen.shape[1]
        absent = self.recruits.meet(seen.reshape(-1, len(slots)), afresh, self.brain.recruits)
        played = np.arange(len(absent)) % seen.shape[1] < len(self.roles)
        return replace(plan, absent=absent[played], plasticity=self.plasticity)

    def _play(self, plan: Plan, first: int) -> Trials:
        """Replay, and have the readout respond, for the trials from `first` on."""
        each, recorder = len(self.roles), self.brain.recorder
        trials = np.arange(first, first + len(plan) // each)
        recorder.membrane(self.hippocampus, plan, first, each, self.question)
        # Intrusions do something only where they change weights, and are recorded only there.
        watched = bool(self.plasticity and (recorder.cells or trials[-1] >= recorder.whole_from))
        spikes = self.hippocampus.play(plan, watched)
        recorder.spikes(asked := self._questions(spikes), first)
        if watched:
            spikes, asked = spikes.where(~spikes.intrusion), asked.where(~asked.intrusion)
        responses = self._respond(self._events(plan, spikes, trials), first)
        completed = completion(asked, self.truth[trials], self.brain.code, self.cue)
        columns = {name: values[self.question :: each] for name, values in responses.items()}
        columns["completion"] = completed[:, -1] if self.brain.schedule.cue is None else completed
        for place, cue in enumerate(self.guesses):
            columns[f"guess_{cue}"] = sole(self.readout.sure_of(responses["scores"][place::each]))
        return columns

    def _questions(self, spikes: Spikes) -> Spikes:
        """Those of each trial's question, with the trial as their event."""
        each = len(self.roles)
        asked = spikes.where(spikes.event % each == self.question) if each > 1 else spikes
        return asked._replace(event=asked.event // each)

    def _events(self, plan: Plan, spikes: Spikes, trials: Array) -> Events:
        bounds = np.searchsorted(spikes.event, np.arange(len(plan) + 1, dtype=spikes.event.dtype))
        began = (
            self.restarts[np.searchsorted(self.restarts, trials, "right") - 1] if self.probe else 0
        )
        return Events(
            spikes=Patterns(bounds, spikes.step * plan.dt_ms, spikes.cell),
            role=np.tile(self.roles, len(trials)),
            answer=self.answers[trials].repeat(len(self.roles)),
            cue=np.tile(np.minimum(self.shown, self.cue), len(trials)),
            practice=(trials - began).repeat(len(self.roles)),
        )

    def _respond(self, events: Events, first: int) -> Trials:
        each, recorder, parts = len(self.roles), self.brain.recorder, []
        last = first + len(events.role) // each
        traced = range(max(recorder.whole_from, first), last)
        restarts = set(self.restarts.tolist()) if self.learns else set()
        for start, stop in pieces(first, last, [*restarts, *traced]):
            if start in restarts:
                self.readout = deepcopy(self.brain.readout)
            part = events.part((start - first) * each, (stop - first) * each)
            if start in traced and (trace := self.readout.trace(part.part(self.question, each))):
                recorder.voltage(start, *trace)
            parts.append(self.readout.respond(part))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def completion(spikes: Spikes, truth: Array, code: Code, cue: int) -> Array:
    """(event, slot): whether the right assembly alone had the most spikes in a free slot."""
    kinds, first_cell = len(code.keys), cue * len(code.keys) * code.assembly
    free = np.flatnonzero(spikes.cell >= first_cell)
    shape = (len(truth), code.slots - cue, kinds)
    assembly = (spikes.cell[free] - first_cell) // code.assembly
    counts = np.bincount(
        spikes.event[free] * (shape[1] * kinds) + assembly, minlength=np.prod(shape)
    )
    counts = counts.reshape(shape)
    right = np.take_along_axis(counts, truth[:, cue:, None], axis=2)
    won = (truth[:, cue:] >= 0) & (right[..., 0] > 0) & ((counts >= right).sum(axis=2) == 1)
    return np.pad(won, ((0, 0), (cue, 0)))
