"""The protocols and the learners that come with the package. A new one is listed here."""

from scaffold.baselines.chunked import ChunkedRnn
from scaffold.baselines.counts import Counts
from scaffold.baselines.ngram import Ngram
from scaffold.baselines.rnn import Rnn
from scaffold.core.learner import Learner
from scaffold.core.task import Task
from scaffold.spiking.learner import Spiking
from scaffold.tasks.alroumi import AlRoumi
from scaffold.tasks.barascud import Barascud
from scaffold.tasks.mirror import Mirror, NumberReduction
from scaffold.tasks.nrt_human import NrtHuman
from scaffold.tasks.saffran import Saffran
from scaffold.tasks.sequence import SequenceFile
from scaffold.tasks.srtt import Srtt, SrttTransfer
from scaffold.tasks.srtt_human import SrttHuman

PROTOCOLS: dict[str, type[Task]] = {
    task.name: task
    for task in (
        NumberReduction,
        NrtHuman,
        Mirror,
        Srtt,
        SrttTransfer,
        SrttHuman,
        SequenceFile,
        Saffran,
        Barascud,
        AlRoumi,
    )
}
LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner for learner in (Spiking, Rnn, ChunkedRnn, Ngram, Counts)
}
