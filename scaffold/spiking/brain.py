"""One subject's way through a schedule: replay and plasticity asleep, replay and readout awake."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from scaffold.core.schedule import Probe, Record, Schedule, Sleep, Trials, Wake
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.circuit import make_circuit
from scaffold.spiking.plan import Plan, pieces
from scaffold.spiking.plasticity import rules
from scaffold.spiking.readout.base import Readout
from scaffold.spiking.recording.recorder import Recorder
from scaffold.spiking.replay import memories
from scaffold.spiking.replay.night import downscaling, night_plans
from scaffold.spiking.replay.source import NO_MEMORY, ReplaySource
from scaffold.spiking.session import Session


class Brain:
    """A circuit, the source of its replay in sleep, and the phases that it has been through."""

    def __init__(
        self,
        schedule: Schedule,
        settings: Settings,
        subject: Subject,
        readout: type[Readout],
        source: type[ReplaySource],
    ) -> None:
        self.schedule = schedule
        self.settings = settings
        self.subject = subject
        self.circuit = make_circuit(schedule, settings, subject, readout)
        self.source = source(deepcopy(self.circuit.code), settings, subject)
        self.recorder = Recorder(self.circuit.code, settings, subject)
        self.recorder.weights(self.circuit.hippocampus, after="")
        self.wakes: list[Wake] = []
        self.nights = 0
        self._sessions = Counter[str]()  # so far: of wake, and of each probe

    def follow_schedule(self) -> Record:
        """Go through every phase, and return the answers and recordings."""
        names = iter(self.schedule.names)
        answers = []
        for phase in self.schedule.phases:
            if isinstance(phase, Sleep):
                self.sleep()
            else:
                answers.append(self.answer(phase, next(names)))
        scores = [trials.pop("scores") for trials in answers]
        details = self.recorder.details(self.circuit.readout.weights)
        return Record(scores, columns=answers, details=details)

    def answer(self, phase: Wake | Probe, name: str) -> Trials:
        """Go through a wake phase or a probe, and return the response to each trial."""
        # Each probe has its own count, so that adding one changes the noise of no other phase.
        purpose = f"probe {phase.name}" if isinstance(phase, Probe) else "wake"
        self._sessions[purpose] += 1

        def noise(event: str) -> np.random.Generator:
            return self.subject.rng(f"{purpose} {event}", self._sessions[purpose])

        session = Session(
            phase, self.wakes, self.schedule, self.settings, self.circuit, self.recorder
        )
        trials = session.answer(name, noise)
        if isinstance(phase, Wake):
            self.wakes.append(phase)
            if rules.plastic_awake(self.settings):
                self.recorder.weights(self.circuit.hippocampus, name, self.nights)
        return trials

    def sleep(self) -> None:
        """Replay for a night, pausing to downscale the weights and to record them."""
        self.nights += 1
        replays = self.settings.sleep.replays
        if not replays or not self.wakes:
            return
        hippocampus = self.circuit.hippocampus
        name = "sleep" if self.nights == 1 else f"sleep-{self.nights}"
        self.recorder.begin(name, replays, asleep=True, cue=self.circuit.code.slots)
        snapshots = self.recorder.snapshot_times()
        scalings = downscaling(self.settings)
        pauses = {*snapshots, *scalings, self.recorder.whole_from}
        first = 0
        for plan in self.plans(self.nights):
            for start, stop in pieces(first, first + len(plan), pauses):
                self._replay(plan[start - first : stop - first], start)
                if stop in scalings:
                    hippocampus.scale(scalings[stop])
                if stop == replays and self.settings.sleep.shuffle_weights:
                    self._shuffle_weights()
                if stop in snapshots:
                    self.recorder.weights(hippocampus, name, self.nights, stop)
            first += len(plan)

    def plans(self, night: int) -> Iterator[Plan]:
        """Yield the plans of a night, and then record how often they replayed each memory."""
        experience = memories.stored(self.schedule, self.circuit.code, self.wakes, self.settings)
        counts = np.zeros(len(experience), np.int32)
        rng = self.subject.rng("night", night)
        plans = night_plans(self.source, experience, self.circuit.recruits, self.settings, rng)
        for plan, memory in plans:
            counts += np.bincount(memory[memory != NO_MEMORY], minlength=len(counts))
            yield plan
        self.recorder.replay_counts(night, experience, counts)

    def _replay(self, plan: Plan, first: int) -> None:
        """Play the night's events from number `first` on, and record those that are asked for."""
        hippocampus = self.circuit.hippocampus
        self.recorder.event_lengths(plan, first)
        self.recorder.membrane(hippocampus, plan, first)
        recorded = self.recorder.keeps_spikes_of(first)
        spikes = hippocampus.play(plan, intrusions=recorded)
        if recorded:
            self.recorder.spikes(spikes, first)

    def _shuffle_weights(self) -> None:
        """Permute the weights among the cells of the kinds met so far."""
        code = self.circuit.code
        active = np.tile(self.circuit.recruits.met.repeat(code.assembly), code.slots)
        synapses = code.lateral() & active & active[:, None]
        rng = self.subject.rng("weight shuffle", self.nights)
        weights = self.circuit.hippocampus.weights
        weights[synapses] = rng.permutation(weights[synapses])
        self.circuit.hippocampus.weights = weights
