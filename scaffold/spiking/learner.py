"""The spiking learner: takes one subject through a schedule."""

from collections import Counter
from copy import copy, deepcopy
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scaffold.schedule import Array, Probe, Record, Schedule, Sleep, Trials, Wake
from scaffold.seeds import Subject
from scaffold.settings.model import Settings
from scaffold.spiking import readout
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.fast import FastEngine
from scaffold.spiking.plan import BLOCK, Engine, cued_tokens, make_plan, night_plans, timing
from scaffold.spiking.recorder import VOLTAGE_SAMPLES, Recorder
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
        output = code.readout_weights(subject.sequence("readout weights"), pfc.weight_sd / cell.assembly)
        if cell.start_from:
            from scaffold.spiking.saved import restore  # needs xarray, which workers otherwise skip

            restore(cell.start_from, code, subject, lateral, output)
        self.hippocampus = make_engine(code, settings)
        self.hippocampus.weights = lateral
        self.cortex = Tempotron(output, pfc.tau_ms, pfc.tau_synapse_ms)
        self.recorder = Recorder(code, settings, subject)
        self.recorder.weights(lateral, night=0, replays=0)
        self.experience: list[Array] = []
        self.count = Counter[str]()  # phases so far, by sort

    def sleep(self) -> None:
        self.count["night"] += 1
        night, sleep, recorder = self.count["night"], self.settings.sleep, self.recorder
        if not sleep.replays or not self.experience:
            return
        name = "sleep" if night == 1 else f"sleep-{night}"
        snapshots, watched_from = recorder.snapshot_times(), sleep.replays - recorder.events
        plans = night_plans(*self._memories(), self.settings, self.subject, night)
        for done, plan in zip(range(0, sleep.replays, BLOCK), plans, strict=True):
            end = done + len(plan)
            cuts = sorted({done, end, *(cut for cut in [*snapshots, watched_from] if done < cut < end)})
            for start, stop in pairwise(cuts):
                watched = bool(recorder.cells) or start >= watched_from
                spikes = self.hippocampus.play(plan[start - done : stop - done], watched)
                if watched:
                    recorder.spikes(spikes, name, start, sleep.replays)
                if stop == sleep.replays and sleep.shuffle_weights:
                    self._shuffle_weights(night)
                if stop in snapshots:
                    recorder.weights(self.hippocampus.weights, night, stop)

    def answer(self, phase: Wake | Probe, name: str) -> Trials:
        """Replay before each trial, predict, and then learn from the answer."""
        probe, code = isinstance(phase, Probe), self.code
        sort = f"probe {phase.name}" if isinstance(phase, Probe) else "wake"
        self.count[sort] += 1
        noise = self.subject.rng(f"{sort} noise", self.count[sort])
        hippocampus = copy(self.hippocampus) if probe else self.hippocampus
        targets, cue = self.schedule.targets(phase), self.schedule.cue_of(phase) or code.slots - 1
        truth = self._stretches(phase)
        window = readout.decision_window(self.settings, timing(self.settings, code.slots, False)[0], cue)

        # A probe's sequences each get a copy of the readout; an episode's copy has nothing to learn.
        stream_probe = probe and self.schedule.cue is None
        starts = np.cumsum([0, *map(len, phase.items)])[:-1] if stream_probe else np.zeros(1, int)
        trial = np.arange(len(targets))
        since_start = trial - starts[np.searchsorted(starts, trial, side="right") - 1]
        rate = readout.learning_rate(self.settings, since_start) * (stream_probe or not probe)
        fresh, traced = set(starts.tolist()) if probe else set(), range(len(targets))[::-1][: self.recorder.events]

        scores, t_max = np.empty((2, len(targets), len(code.tokens)), np.float32)
        completed = np.zeros(truth.shape, bool)
        cortex = self.cortex
        for done in range(0, len(targets), BLOCK):
            block = slice(done, min(done + BLOCK, len(targets)))
            cues = np.where(np.arange(code.slots) < cue, truth[block], FREE)
            plan = make_plan(cues, self.settings, noise, asleep=False)
            spikes = hippocampus.play(plan)
            completed[block, cue:] = readout.completion(spikes, plan, truth[block], code, cue)
            if self.recorder.cells or (traced and traced[-1] < block.stop):
                self.recorder.spikes(spikes, name, done, len(targets))
            patterns = readout.patterns(spikes, len(plan), self.settings.dt_ms)
            cuts = {done, block.stop, *(cut for cut in [*fresh, *traced] if done < cut < block.stop)}
            for start, stop in pairwise(sorted(cuts)):
                if start in fresh:
                    cortex = deepcopy(self.cortex)
                if start in traced:
                    time = np.linspace(0, window[1], VOLTAGE_SAMPLES)
                    self.recorder.voltage(name, start, window, cortex.voltage(patterns, start - done, time))
                wanted = targets[start:stop, None] == np.arange(len(code.tokens))
                trials = patterns.trials(start - done, stop - done)
                scores[start:stop], t_max[start:stop] = cortex.learn(trials, wanted, rate[start:stop], window)

        if isinstance(phase, Wake):
            self.experience.append(phase.items)
        return {
            "scores": scores,
            "decision_ms": t_max[trial, scores.argmax(axis=1)],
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

    def _memories(self) -> tuple[Array, Array]:
        """The (memory, slot) kinds that sleep can replay, and which of them are cued."""
        code, items = self.code, np.concatenate(self.experience)
        kinds = code.kinds(items)
        if self.schedule.cue is None:
            kinds, items = (sliding_window_view(x[code.context :], code.slots) for x in (kinds, items))
        cue = cued_tokens(self.settings, code.tokens, code.slots)
        return kinds, (items[:, : len(cue)] == cue).all(axis=1)

    def _shuffle_weights(self, night: int) -> None:
        weights, lateral = self.hippocampus.weights, self.code.lateral()
        weights[lateral] = self.subject.rng("weight shuffle", night).permutation(weights[lateral])
        self.hippocampus.weights = weights
