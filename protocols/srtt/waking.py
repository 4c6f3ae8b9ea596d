"""The direction rule on waking, before the readout has learnt from any new trial."""

import numpy as np
import pandas as pd

import scaffold
from protocols.common import retest, write
from scaffold.spiking.readout.base import Role, Tempotrons

ARMS = {  # model, settings
    "20,000 tokens": (None, {}),
    "20,000 tokens, no review": (None, {"readout.review_rate": 0}),
    "2,613 tokens": (None, {"task.training": 2613}),
    "2,613 tokens, spiking-srtt": ("spiking-srtt", {"task.training": 2613}),
}


class UntilTheNight(Tempotrons):
    """Learns in the first wake phase, and only answers in the second."""

    phases = 0

    def respond(self, events):
        self.phases += events.practice[0] == 0
        silent = np.full_like(events.role, Role.SILENT)
        return super().respond(events if self.phases == 1 else events._replace(role=silent))


class Frozen(scaffold.Spiking):
    readout = UntilTheNight


def main():
    tables = []
    for name, (model, settings) in ARMS.items():
        settings = settings | {"task.retest": 2000, "record.subjects": 0}
        result = scaffold.run("srtt", learners=[Frozen], model=model, settings=settings)
        accuracy = retest(result).groupby("condition").accuracy_position_2
        tables.append(accuracy.agg(["median", "min", "max"]).reset_index().assign(before=name))
    write("srtt/waking", table=pd.concat(tables))


if __name__ == "__main__":
    main()
