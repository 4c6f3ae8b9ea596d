"""Fits the readout of `spiking-people` to the first participants of the SRTT data in people.py.

python -m protocols.sequence.fit_people SRTT.csv
"""

import sys

import scaffold
from protocols.common import TUNING_SEED, write
from protocols.sequence.people import TUNED_ON, srtt

RANGES = {
    "readout.tau_ms": "log:2:12",
    "readout.tau_synapse_ms": "log:0.5:4",
    "readout.rate": "log:0.005:0.3",
    "readout.rate_trials": "log:100:100000",
    "readout.margin": "lin:0:0.95",
    "readout.weight_mean": "lin:0:1.3",
}
BUDGET = 600


def main(file):
    choices = {"model": "spiking-people", "subjects": TUNED_ON, "seed": TUNING_SEED, "out": False}
    found = scaffold.fit("sequence", RANGES, budget=BUDGET, settings=srtt(file), **choices)
    print(found)
    write("sequence/fit-people", table=found.ranges)


if __name__ == "__main__":
    main(*sys.argv[1:])
