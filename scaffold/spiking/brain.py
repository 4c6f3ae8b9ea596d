"""One subject's way through a schedule: replay and plasticity asleep, replay and readout awake."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

from scaffold.core.schedule import Record, Schedule, Sleep, Wake
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines.fast import FastEngine
from scaffold.spiking.plan import BLOCK, Engine, Plan, downscaling, night_plans, pieces
from scaffold.spiking.plasticity import rules
from scaffold.spiking.readout.base import Readout
from scaffold.spiking.recording import saved
from scaffold.spiking.recording.recorder import Recorder
from scaffold.spiking.replay import memories
from scaffold.spiking.session import Session


def make_engine(code: Code, settings: Settings) -> Engine:
    if settings.run.engine != "brian2":
        return FastEngine(code, settings)
    from scaffold.spiking.engines.standalone import Brian2Engine  # importing Brian2 takes a second

    return Brian2Engine(code, settings)


class Brain:
    """A hippocampus, its prefrontal readout, and the phases that it has experienced."""

    def __init__(
        self, schedule: Schedule, settings: Settings, subject: Subject, readout: type[Readout]
    ) -> None:
        self.schedule, self.settings, self.subject = schedule, settings, subject
        code, cell = Code.of(schedule, settings), settings.hippocampus
        earlier = (
            saved.SavedSubject(cell.start_from, code, subject.number) if cell.start_from else None
        )
        self.code = code = code.with_keys(earlier.keys) if earlier else code
        # Without context, each token has its cells from the start.
        met = np.isin(code.keys, earlier.keys if earlier else []) | (code.context == 0)
        self.recruits = memories.Recruits(met)
        self.readout = readout(deepcopy(code), settings, subject)
        lateral = code.lateral_weights(subject.sequence("lateral weights"), cell.weight_sd)
        if earlier:
            earlier.restore(code, lateral, self.readout.weights)
        self.hippocampus = make_engine(code, settings)
        self.hippocampus.weights = lateral
        self.recorder = Recorder(code, settings, subject)
        self.recorder.weights(self.hippocampus, after="")
        self.experience: list[Wake] = []
        self.count = Counter[str]()  # phases so far, by sort

    def follow_schedule(self) -> Record:
        names, answers = iter(self.schedule.names), []
        for phase in self.schedule.phases:
            if isinstance(phase, Sleep):
                self.sleep()
            else:
                answers.append(Session(self, phase, name := next(names)).answer())
                if isinstance(phase, Wake) and rules.plastic_awake(self.settings):
                    self.recorder.weights(self.hippocampus, name, self.count["night"])
        scores = [trials.pop("scores") for trials in answers]
        return Record(scores, columns=answers, details=self.recorder.details(self.readout.weights))

    def sleep(self) -> None:
        self.count["night"] += 1
        night, sleep, recorder = self.count["night"], self.settings.sleep, self.recorder
        if not sleep.replays or not self.experience:
            return
        phase = "sleep" if night == 1 else f"sleep-{night}"
        recorder.begin(phase, sleep.replays, asleep=True, cue=self.code.slots)
        snapshots, scalings = recorder.snapshot_times(), downscaling(self.settings)
        cuts = {*snapshots, *scalings, recorder.whole_from}
        for done, plan in zip(range(0, sleep.replays, BLOCK), self.plans(night), strict=True):
            for start, stop in pieces(done, done + len(plan), cuts):
                self._replay(plan[start - done : stop - done], start)
                if stop in scalings:
                    self.hippocampus.scale(scalings[stop])
                if stop == sleep.replays and sleep.shuffle_weights:
                    self._shuffle_weights(night)
                if stop in snapshots:
                    recorder.weights(self.hippocampus, phase, night, stop)

    def plans(self, night: int) -> Iterator[Plan]:
        stored = memories.stored(self.schedule, self.code, self.experience, self.settings)
        counts = self.recorder.replay_counts(night, stored)
        plans = night_plans(stored.kinds, stored.cued, self.settings, self.subject, night)
        for plan, drawn in plans:
            counts += np.bincount(drawn, minlength=len(counts))
            yield replace(plan, absent=self.recruits.absent(len(plan)))

    def _replay(self, plan: Plan, first: int) -> None:
        recorder = self.recorder
        recorder.membrane(self.hippocampus, plan, first)
        watched = bool(recorder.cells) or first >= recorder.whole_from
        spikes = self.hippocampus.play(plan, watched)
        if watched:
            recorder.spikes(spikes, first)

    def _shuffle_weights(self, night: int) -> None:
        code, weights = self.code, self.hippocampus.weights
        active = np.tile(self.recruits.met.repeat(code.assembly), code.slots)
        lateral = code.lateral() & active & active[:, None]
        weights[lateral] = self.subject.rng("weight shuffle", night).permutation(weights[lateral])
        self.hippocampus.weights = weights
