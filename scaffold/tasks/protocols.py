"""The protocols that have a name."""

from scaffold.tasks.alroumi import AlRoumi
from scaffold.tasks.barascud import Barascud
from scaffold.tasks.base import Task
from scaffold.tasks.mirror import Mirror, NumberReduction
from scaffold.tasks.saffran import Saffran
from scaffold.tasks.sequence import SequenceFile
from scaffold.tasks.srtt import Srtt, SrttTransfer
from scaffold.tasks.srtt_human import SrttHuman

TASKS: tuple[type[Task], ...] = (
    NumberReduction, Mirror, Srtt, SrttTransfer, SrttHuman, SequenceFile, Saffran, Barascud,
    AlRoumi,
)  # fmt: skip
PROTOCOLS = {task.name: task for task in TASKS}
