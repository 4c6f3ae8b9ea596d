"""Every learner on the SRTT as people did it, and with a longer second session.

See docs/structure.md.
"""

from scaffold.plots.human import FIGURES

from protocols.common import RESULTS
from protocols.structure.paradigms import cohort, write_table
from scaffold.plots import save

OUT = RESULTS / "srtt-human"
MEASURES = "^catch|^generation|^accuracy_position|^surprise_"


def main():
    result = cohort("srtt-human")
    write_table(result, MEASURES, OUT / "first-session.csv", "training")
    write_table(result, MEASURES, OUT / "second-session.csv")
    for stem, plot in FIGURES["srtt-human"].items():
        save(plot(result), OUT / stem)

    # The spiking model's readout needs waking trials to make use of what sleep has changed.
    longer = cohort("srtt-human", {"task.retest_blocks": 10})
    write_table(longer, "^catch|^accuracy_position", OUT / "longer-second-session.csv")


if __name__ == "__main__":
    main()
