"""Lerner's Figure 2, on the Number Reduction Task."""

import scaffold
from protocols.common import write
from scaffold import plots, statistics


def main():
    result = scaffold.run("nrt", settings={"record.events": 20})
    write("nrt/figure-2", plots.overview(result), statistics.describe(result.summary))
    write("nrt/summary", table=result.summary)


if __name__ == "__main__":
    main()
