"""The spiking learner: takes one subject through a schedule."""

from collections import Counter
from copy import copy

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scaffold.schedule import Array, Probe, Record, Schedule, Sleep, Trials, Wake
from scaffold.seeds import Subject
from scaffold.settings.model import Settings
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.fast import FastEngine
from scaffold.spiking.plan import BLOCK, Engine, cued_tokens, make_plan, night_plans, pieces
from scaffold.spiking.readout import Session, completion, decision_window
from scaffold.spiking.recorder import Recorder
from scaffold.spiking.tempotron import Tempotron


def learn(schedule: Schedule, settings: Settings, subject: Subject) -> Record:
    """Scores are the peak voltages of the Tempotrons."""
    brain = Brain(schedule, settings, subject)
    names, answers = iter(schedule.names), []
    for phase in schedule.phases:
        if isinstance(phase, Sleep):
            brain.sleep()
        else:
            answers.append(brain.answer(phase, next(names)))
    scores = [trials.pop("scores") for trials in answers]
    return Record(scores, columns=answers, details=brain.recorder.details(brain.cortex.weights))


def make_engine(code: Code, settings: Settings) -> Engine:
    if settings.run.engine != "brian2":
        return FastEngine(code, settings)
    from scaffold.spiking.standalone import Brian2Engine  # importing Brian2 takes a second

    return Brian2Engine(code, settings)


class Brain:
    """A hippocampus, its prefrontal readout, and the items that it has experienced."""

    def __init__(self, schedule: Schedule, settings: Settings, subject: Subject) -> None:
        self.schedule, self.settings, self.subject = schedule, settings, subject
        self.code = code = Code.of(schedule, settings)
        cell, pfc = settings.hippocampus, settings.readout
        lateral = code.lateral_weights(subject.sequence("lateral weights"), cell.weight_sd)
        output = code.readout_weights(
            subject.sequence("readout weights"), pfc.weight_sd / cell.assembly
        )
        if cell.start_from:
            from scaffold.spiking.saved import restore  # needs xarray, which workers otherwise skip

            restore(cell.start_from, code, subject, lateral, output)
        self.hippocampus = make_engine(code, settings)
        self.hippocampus.weights = lateral
        self.cortex = Tempotron(output, pfc.tau_ms, pfc.tau_synapse_ms, margin=pfc.margin)
        self.recorder = Recorder(code, settings, subject)
        self.recorder.weights(lateral, night=0, replays=0)
        self.experience: list[Array] = []
        self.count = Counter[str]()  # phases so far, by sort

    def sleep(self) -> None:
        self.count["night"] += 1
        night, sleep, recorder = self.count["night"], self.settings.sleep, self.recorder
        if not sleep.replays or not self.experience:
            return
        recorder.begin("sleep" if night == 1 else f"sleep-{night}", sleep.replays, asleep=True)
        snapshots, watched_from = recorder.snapshot_times(), recorder.whole_from
        plans = night_plans(*self.memories(), self.settings, self.subject, night)
        for done, plan in zip(range(0, sleep.replays, BLOCK), plans, strict=True):
            for start, stop in pieces(done, done + len(plan), [*snapshots, watched_from]):
                watched = bool(recorder.cells) or start >= watched_from
                spikes = self.hippocampus.play(plan[start - done : stop - done], watched)
                if watched:
                    recorder.spikes(spikes, start)
                if stop == sleep.replays and sleep.shuffle_weights:
                    self._shuffle_weights(night)
                if stop in snapshots:
                    recorder.weights(self.hippocampus.weights, night, stop)

    def answer(self, phase: Wake | Probe, name: str) -> Trials:
        """Replay before each trial, predict, and then learn from the answer."""
        code, recorder, truth = self.code, self.recorder, self._stretches(phase)
        sort = f"probe {phase.name}" if isinstance(phase, Probe) else "wake"
        self.count[sort] += 1
        noise = self.subject.rng(f"{sort} noise", self.count[sort])
        hippocampus = copy(self.hippocampus) if isinstance(phase, Probe) else self.hippocampus
        cue = self.schedule.cue_of(phase) or code.slots - 1
        window = decision_window(self.settings, code.slots, cue)
        session = Session(self.cortex, self.schedule, phase, self.settings, window)
        completed = np.zeros(truth.shape, bool)
        recorder.begin(name, len(truth), asleep=False)
        traced = range(recorder.whole_from, len(truth))
        for done in range(0, len(truth), BLOCK):
            block = slice(done, done + BLOCK)
            cues = np.where(np.arange(code.slots) < cue, truth[block], FREE)
            spikes = hippocampus.play(make_plan(cues, self.settings, noise, asleep=False))
            completed[block, cue:] = completion(spikes, truth[block], code, cue)
            recorder.spikes(spikes, done)
            for trial, voltage in session.decide(spikes, done, len(cues), traced).items():
                recorder.voltage(trial, window, voltage)
        if isinstance(phase, Wake):
            self.experience.append(phase.items)
        return {
            "scores": session.peak,
            "decision_ms": session.t_max[np.arange(len(truth)), session.peak.argmax(axis=1)],
            "completion": completed[:, -1] if self.schedule.cue is None else completed,
        }

    def _stretches(self, phase: Wake | Probe) -> Array:
        """(trial, slot): the kinds that lead up to each trial's answer, and the answer's own."""
        code = self.code
        if self.schedule.cue is not None:
            return code.kinds(np.asarray(phase.items))

        def stretches(stream: Array) -> Array:
            padded = np.pad(code.kinds(stream), (code.slots - 1, 0), constant_values=FREE)
            return sliding_window_view(padded, code.slots)

        if isinstance(phase, Probe):
            return np.concatenate([stretches(stream) for stream in phase.items])
        return stretches(np.concatenate([*self.experience, phase.items]))[-len(phase.items) :]

    def memories(self) -> tuple[Array, Array]:
        """The (memory, slot) kinds that sleep can replay, and which of them are cued."""
        code, items = self.code, np.concatenate(self.experience)
        kinds = code.kinds(items)
        if self.schedule.cue is None:
            kinds, items = (
                sliding_window_view(x[code.context :], code.slots) for x in (kinds, items)
            )
        cue = cued_tokens(self.settings, code.tokens, code.slots)
        return kinds, (items[:, : len(cue)] == cue).all(axis=1)

    def _shuffle_weights(self, night: int) -> None:
        weights, lateral = self.hippocampus.weights, self.code.lateral()
        weights[lateral] = self.subject.rng("weight shuffle", night).permutation(weights[lateral])
        self.hippocampus.weights = weights
