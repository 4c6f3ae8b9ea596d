"""Fits three defaults of `nrt-human` to the shares of Wagner's groups who gained insight.

The night cannot matter to the groups that replay nothing, so they settle the readout first.
"""

import pandas as pd

import scaffold
from protocols.common import TUNING_SEED, write
from scaffold.tasks.nrt_human import PEOPLE

STAGES = {
    ("wake", "untrained"): {"readout.review_rate": "log:0.1:0.4", "readout.margin": "lin:0:0.3"},
    ("sleep",): {"sleep.replays": "log:400:1600"},
}
SUBJECTS, BUDGET = 800, 24  # with fewer subjects, the search fits their luck


def main():
    fitted, tables = {}, []
    for conditions, ranges in STAGES.items():
        groups = [g for g in PEOPLE if g.study == "Wagner" and g.condition in conditions]
        target = pd.DataFrame(
            {"condition": g.condition, "value": g.solved / g.of, "n": g.of} for g in groups
        ).assign(phase="retest", measure="insight")
        choices = {"subjects": SUBJECTS, "seed": TUNING_SEED, "settings": fitted, "out": False}
        found = scaffold.fit("nrt-human", ranges, target=target, budget=BUDGET, **choices)
        print(found)
        fitted = fitted | found.best
        tables.append(found.ranges)
    write("nrt-human/fit", table=pd.concat(tables))


if __name__ == "__main__":
    main()
