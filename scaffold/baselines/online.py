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
        self.schedule = schedule
        self.options = options
        self.network = network
        self.optimiser = Optimiser(options.rate, options.momentum, options.clip)
        self.rate_setting = f"{options.prefix}.rate"  # to name if the network diverges
        self.memory = np.empty((0, 0), np.int16)  # the runs of the wake phases so far
        self.breaks = np.empty((0, 0), bool)  # which of their items come after a break
        self.activity = network.blank(options.window)  # carried from one wake phase to the next
        self.record = Record([], log_probabilities=True)

    def symbols(self, runs: Array, breaks: Array | bool = False) -> Array:
        """Return the one-hot inputs, as (channel, item).

        None may depend on a later item of its run.
        """
        return runs.reshape(1, -1)

    def sleep(self) -> None:
        """Go through a night, which each kind of RNN does in its own way."""
        raise NotImplementedError

    def follow_schedule(self) -> Record:
        """Go through every phase in order, and return the answers."""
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
            prefix = self.options.prefix
            rate, momentum, clip = self.optimiser
            raise Diverged(
                f"The RNN diverged at a learning rate of {rate:g}: its numbers overflowed. Lower "
                f"{self.rate_setting} or {prefix}.momentum (now {momentum:g}), or limit the "
                f"gradient with {prefix}.clip (now {clip:g}; 0 is no limit)."
            ) from None
        return self.record

    def wake(self, phase: Wake) -> Array:
        """Store the phase's items and learn them, and return each trial's log-probabilities."""
        runs = np.atleast_2d(phase.items)
        is_first_wake = not self.memory.size
        self._remember(phase, runs)
        if self.schedule.cue is None:
            scores = self._train_stream(
                self.network, self.memory, runs.size, self.activity, self.breaks
            )
        else:
            symbols, trials = self._episode_inputs(runs, self.schedule.cue)
            scores = self.network.train(symbols, trials, runs[:, -1], self.optimiser)
        if is_first_wake:
            self._record_hidden_states()
        return scores

    def probe(self, phase: Probe) -> Array:
        """Return each trial's log-probabilities, and leave the network as it was."""
        cue = self.schedule.cue_of(phase)
        if cue is not None:
            symbols, trials = self._episode_inputs(np.asarray(phase.items), cue)
            return self.network.predict(symbols, trials)
        scores = [
            self._train_stream(self.network.copy(), np.atleast_2d(run), len(run))
            for run in phase.items
        ]
        return np.concatenate(scores)

    def latest(self, items: int) -> tuple[Array, Array]:
        """Return the last items of the stream, or episodes with about as many, and the breaks."""
        if self.schedule.cue is None:
            return self.memory[:, -items:], self.breaks[:, -items:]
        episodes = max(1, items // self.memory.shape[1])
        return self.memory[-episodes:], self.breaks[-episodes:]

    def states(self, runs: Array, breaks: Array) -> Array:
        """Return the hidden state after each item, read as when awake but with no learning."""
        if self.schedule.cue is None:
            trials = each_item(runs, self.options.window, self.options.start, breaks)
        else:
            trials = each_item(runs, 1, "final")
        return self.network.states(self.symbols(runs, breaks), trials)

    def _remember(self, phase: Wake, runs: Array) -> None:
        """Add a wake phase's runs and their breaks to the memory."""
        if self.schedule.cue is None:
            _, stream_breaks = joined([phase])
            breaks = stream_breaks[np.newaxis]
            axis = 1  # the one run grows longer
        else:
            breaks = np.zeros(runs.shape, bool)
            axis = 0  # there are more runs
        if self.memory.size:
            self.memory = np.concatenate([self.memory, runs], axis)
            self.breaks = np.concatenate([self.breaks, breaks], axis)
        else:
            self.memory = runs
            self.breaks = breaks

    def _record_hidden_states(self) -> None:
        runs, breaks = self.latest(RECORDED_ITEMS)
        self.record.details["hidden"] = {
            "item": (("step",), runs.ravel()),
            "state": (("step", "unit"), self.states(runs, breaks)),
        }

    def _episode_inputs(self, episodes: Array, cue: int) -> tuple[Array, Array]:
        """Return the symbols and the trials that show each episode's first `cue` items."""
        symbols = self.symbols(episodes[:, :cue])
        trials = separate(np.arange(len(episodes)) * cue, cue)
        return symbols, trials

    def _train_stream(
        self,
        network: Network,
        stream: Array,
        new_items: int,
        activity: Array | None = None,
        breaks: Array | bool = False,
    ) -> Array:
        """Predict and learn the last `new_items` of a single run."""
        positions = np.arange(stream.size - new_items, stream.size)
        seen = since_break(np.broadcast_to(breaks, stream.shape))[0, positions]
        trials = sliding(positions, seen, self.options.window, self.options.start)
        symbols = self.symbols(stream, breaks)
        return network.train(symbols, trials, stream[0, positions], self.optimiser, activity)
