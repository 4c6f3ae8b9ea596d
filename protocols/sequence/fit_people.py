"""Fits the readout of `spiking-people` to the SRTT data of people.py, less every third person.

python -m protocols.sequence.fit_people SRTT.csv
"""

import sys

import scaffold
from protocols.common import TUNING_SEED, write
from protocols.sequence.people import srtt

RANGES = {
    "readout.tau_ms": "log:10:80",
    "readout.rate": "log:0.002:0.1",
    "readout.forgetting": "log:0.003:0.1",
    "readout.margin": "lin:0:0.95",
    "readout.weight_mean": "lin:0:1.3",
}
BUDGET = 600


def main(file):
    choices = {"seed": TUNING_SEED, "out": False}
    found = scaffold.fit("sequence", RANGES, budget=BUDGET, settings=srtt(file), **choices)
    print(found)
    write("sequence/fit-people", table=found.ranges)


if __name__ == "__main__":
    main(*sys.argv[1:])
