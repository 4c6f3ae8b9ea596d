"""Does the mirror carry over to a digit that was never seen, or to a shifted start?"""

import numpy as np

import scaffold
from protocols.common import retest, write
from scaffold import Probe, Schedule, Sleep, Wake
from scaffold.tasks.mirror import NumberReduction

NEW, LAGS = 3, (1, 3, 5)


class Generalisation(NumberReduction):
    """After the usual day and night, three probes of completion from half a mirror."""

    def schedule(self, rng):
        training, held_out, _, after, _ = super().schedule(rng).phases
        new = held_out.items.copy()
        new[:, 1:] = NEW
        shifted = np.roll(held_out.items, -1, axis=1)  # B C D D C B A
        probes = [held_out, Probe("new-digit", new, cue=4), Probe("shifted", shifted, cue=3)]
        return Schedule([*self.tokens, "7"], [training, Sleep(), *probes, Wake(after.items)], 6)

    def measure(self, trials, probes):
        return {
            f"{name}, lag {lag}": probe["completion"][:, start + index].mean()
            for name, probe in probes.items()
            for start in [3 if name == "shifted" else 4]
            for index, lag in enumerate(LAGS)
        }


def main():
    result = scaffold.run(Generalisation, conditions=["sleep"], engine="fast")
    completion = retest(result).filter(like="lag").agg(["median", "min", "max"])
    write("nrt/generalisation", table=completion.T.rename_axis("completion").reset_index())


if __name__ == "__main__":
    main()
