"""Lerner's Figure 2, on the Number Reduction Task."""

import scaffold
from protocols.common import RESULTS, write
from scaffold import plots, statistics

result = scaffold.run("nrt", settings={"record.events": 20})
write("nrt/figure-2", plots.overview(result), statistics.describe(result.summary))
result.summary.round(3).to_csv(RESULTS / "nrt/summary.csv", index=False)
