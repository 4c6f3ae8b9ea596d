"""A recurrent network's passage through a schedule, which the naive and chunked RNN share."""

import numpy as np

from scaffold.baselines.bptt import Optimiser
from scaffold.baselines.network import Diverged, Network, each_item, separate, sliding
from scaffold.baselines.recurrent import Recurrent
from scaffold.core.schedule import Array, Probe, Record, Schedule, Sleep, Wake, joined, since_break

RECORDED_ITEMS = 240  # whose hidden states are kept, from the end of the first wake phase


class Online:
    """A network that predicts each trial, then learns from it.

    Items come as *runs*, (run, position): a stream is one long run and each episode is another.
    """

    def __init__(self, schedule: Schedule, options: Recurrent, network: Network) -> None:
        self.schedule, self.options, self.network = schedule, options, network
        self.optimiser = Optimiser(options.rate, options.momentum, options.clip)
        self.rate_setting = f"{options.prefix}.rate"
        self.memory = np.empty((0, 0), np.int16)  # the runs of the wake phases so far
        self.breaks = np.empty((0, 0), bool)  # which of their items come after a break
        self.activity = network.blank(options.window)  # carried from one wake phase to the next
        self.record = Record([], log_probabilities=True)

    def symbols(self, runs: Array, breaks: Array | bool = False) -> Array:
        """The one-hot inputs, (channel, item). None may depend on a later item of its run."""
        return runs.reshape(1, -1)

    def sleep(self) -> None:
        raise NotImplementedError

    def follow_schedule(self) -> Record:
        try:
            for phase in self.schedule.phases:
                self.network.velocity[:] = 0  # the optimiser restarts with each phase
                if isinstance(phase, Sleep):
                    self.sleep()
                elif isinstance(phase, Wake):
                    self.record.scores.append(self.wake(phase))
                else:
                    self.record.scores.append(self.probe(phase))
        except Diverged:
            name, (rate, momentum, clip) = self.options.prefix, self.optimiser
            raise Diverged(
                f"The RNN diverged at a learning rate of {rate:g}: its numbers overflowed. Lower "
                f"{self.rate_setting} or {name}.momentum (now {momentum:g}), or limit the "
                f"gradient with {name}.clip (now {clip:g}; 0 is no limit)."
            ) from None
        return self.record

    def wake(self, phase: Wake) -> Array:
        runs, first = np.atleast_2d(phase.items), not self.memory.size
        cue = self.schedule.cue
        axis = 1 if cue is None else 0
        self.memory = runs if first else np.concatenate([self.memory, runs], axis)
        breaks = joined([phase])[1][None] if cue is None else np.zeros(runs.shape, bool)
        self.breaks = breaks if first else np.concatenate([self.breaks, breaks], axis)
        if cue is None:
            scores = self._train_stream(
                self.network, self.memory, runs.size, self.activity, self.breaks
            )
        else:
            scores = self.network.train(*self._cues(runs, cue), runs[:, -1], self.optimiser)
        if first:
            shown, breaks = self.latest(RECORDED_ITEMS)
            self.record.details["hidden"] = {
                "item": (("step",), shown.ravel()),
                "state": (("step", "unit"), self.states(shown, breaks)),
            }
        return scores

    def probe(self, phase: Probe) -> Array:
        cue = self.schedule.cue_of(phase)
        if cue is not None:
            return self.network.predict(*self._cues(np.asarray(phase.items), cue))
        return np.concatenate(
            [
                self._train_stream(self.network.copy(), np.atleast_2d(run), len(run))
                for run in phase.items
            ]
        )

    def latest(self, items: int) -> tuple[Array, Array]:
        """The last items of the stream, or whole episodes with about as many; and their breaks."""
        episodes = max(1, items // self.memory.shape[1])
        part = np.s_[:, -items:] if self.schedule.cue is None else np.s_[-episodes:, :]
        return self.memory[part], self.breaks[part]

    def states(self, runs: Array, breaks: Array) -> Array:
        """The hidden state after each item, read as it would be awake but with no learning."""
        if self.schedule.cue is None:
            trials = each_item(runs, self.options.window, self.options.start, breaks)
        else:
            trials = each_item(runs, 1, "final")
        return self.network.states(self.symbols(runs, breaks), trials)

    def _cues(self, episodes: Array, cue: int) -> tuple[Array, Array]:
        return self.symbols(episodes[:, :cue]), separate(np.arange(len(episodes)) * cue, cue)

    def _train_stream(
        self,
        network: Network,
        stream: Array,
        new: int,
        activity: Array | None = None,
        breaks: Array | bool = False,
    ) -> Array:
        """Predict and learn the last `new` items of a single run."""
        asked = np.arange(stream.size - new, stream.size)
        seen = since_break(np.broadcast_to(breaks, stream.shape))[0, asked]
        trials = sliding(asked, seen, self.options.window, self.options.start)
        return network.train(
            self.symbols(stream, breaks),
            trials,
            stream[0, asked],
            self.optimiser,
            activity,
        )
