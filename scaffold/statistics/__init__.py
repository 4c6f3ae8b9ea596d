"""Statistics over subjects, on a summary table. Subjects that never learn are never dropped."""

from scaffold.statistics.columns import cells
from scaffold.statistics.comparisons import (
    fisher,
    independent_groups,
    log_rank,
    paired_effect,
    unpaired_effect,
)
from scaffold.statistics.groups import counted, last_phase, means
from scaffold.statistics.intervals import interval
from scaffold.statistics.survival import criterion, kaplan_meier, median_trials
from scaffold.statistics.tables import describe, overview

__all__ = [
    "cells",
    "counted",
    "criterion",
    "describe",
    "fisher",
    "independent_groups",
    "interval",
    "kaplan_meier",
    "last_phase",
    "log_rank",
    "means",
    "median_trials",
    "overview",
    "paired_effect",
    "unpaired_effect",
]
