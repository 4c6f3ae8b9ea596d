"""Fits two defaults of `nrt-human` to the shares of Wagner's two groups who gained insight."""

import pandas as pd

import scaffold
from protocols.common import TUNING_SEED, write
from scaffold.tasks.nrt_human import PEOPLE

RANGES = {"readout.review_rate": "log:0.08:0.3", "sleep.replays": "log:600:1500"}
SUBJECTS, BUDGET = 300, 50


def main():
    groups = [g for g in PEOPLE if g.study == "Wagner" and g.condition in ("sleep", "wake")]
    target = pd.DataFrame(
        {"condition": g.condition, "value": g.solved / g.of, "n": g.of} for g in groups
    ).assign(phase="retest", measure="insight")
    found = scaffold.fit(
        "nrt-human",
        RANGES,
        target=target,
        budget=BUDGET,
        subjects=SUBJECTS,
        seed=TUNING_SEED,
        out=False,
    )
    print(found)
    write("nrt-human/fit", table=found.ranges)


if __name__ == "__main__":
    main()
