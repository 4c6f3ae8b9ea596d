"""Every learner on the SRTT as people did it."""

from protocols.common import RESULTS
from protocols.structure.paradigms import cohort, write_figures, write_table

OUT = RESULTS / "srtt-human"
MEASURES = "^catch|^generation|^accuracy_position|^surprise_"


def main():
    result = cohort("srtt-human")
    write_table(result, MEASURES, OUT / "first-session.csv", "training")
    write_table(result, MEASURES, OUT / "second-session.csv")
    write_figures(result, "srtt-human/")


if __name__ == "__main__":
    main()
