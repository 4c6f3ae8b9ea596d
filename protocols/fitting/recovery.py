"""Does `fit` find two settings again, from results that were simulated at hidden values?

The hidden results come from other subjects than the fit's, as people's would.
"""

import numpy as np
import pandas as pd

import scaffold
from protocols.common import retest, write

TRIES, SUBJECTS, HIDDEN_SUBJECTS, BUDGET = 10, 22, 200, 200  # a fit's usual subjects and budget
MEASURES = ["completion_lag_1", "completion_lag_3", "completion_lag_5", "surprise"]
SETTINGS = {"task.retest": 50}
RANGES = {"sleep.compression": "log:15:120", "sleep.replays": "log:200:3000"}
HIDDEN = {"sleep.compression": (35, 70), "sleep.replays": (500, 1500)}


def attempt(number):
    rng = np.random.default_rng(number)
    hidden = {key: round(np.exp(rng.uniform(*np.log(ends)))) for key, ends in HIDDEN.items()}
    choices = {"conditions": ["sleep"], "subjects": HIDDEN_SUBJECTS, "engine": "fast"}
    people = retest(
        scaffold.run("mirror", seed=100 + number, settings=SETTINGS | hidden, **choices)
    )
    target = pd.DataFrame({"value": people[MEASURES].mean(), "se": people[MEASURES].sem()})
    target = target.assign(se=target.se.clip(0.005), condition="sleep", phase="retest")
    choices = {"subjects": SUBJECTS, "seed": number, "settings": SETTINGS, "out": False}
    target = target.reset_index(names="measure")
    found = scaffold.fit("mirror", RANGES, target=target, budget=BUDGET, **choices).ranges
    found["hidden"] = found.setting.map(hidden)
    return found.assign(error=found.best / found.hidden - 1, attempt=number)


def main():
    table = pd.concat(map(attempt, range(TRIES)))
    write("fitting/recovery", table=table.drop(columns=["range", "trades_off_with"]))
    within = (table.error.abs() <= 0.2).groupby(table.attempt).all()
    print(f"Both within 20% in {within.sum()} of {TRIES} tries.")


if __name__ == "__main__":
    main()
