"""Each kind of job: its request, and the module whose `run(context, request)` does the work.

Tasks are named, not imported, so that a process which only dispatches them never loads torch.
"""

from dataclasses import dataclass, field

from pydantic import BaseModel

from workers.classifiers.schemas import AddJob, ChangeJob, ClassifierJob, ClassJob, NewClassifier, PredictJob
from workers.jobs.records import QueueName
from workers.schemas.base_set import BaseSetRequest
from workers.schemas.cache import CacheRequest
from workers.schemas.embed import EmbedRequest
from workers.schemas.episodes import AugmentRequest, EpisodeRequest
from workers.schemas.evaluate import EvaluateRequest
from workers.schemas.training import MetaTrainRequest, PretrainRequest

Stages = dict[str, tuple[float, float]]  # the part of a job's progress that each stage fills

_ANSWERING: Stages = {"images": (0, 1), "examples": (0, 0.5), "names": (0.5, 0.55), "queries": (0.55, 1)}
_SAVING: Stages = {"names": (0, 0.05), "examples": (0.05, 0.9), "images": (0.9, 1)}
_TRAINING: Stages = {"decoding": (0, 0.03), "training": (0.03, 0.99), "saving": (0.99, 1)}
_BUILDING: Stages = {"features": (0, 0.9), "names": (0.9, 0.95), "fit": (0.95, 1)}
_EVALUATING: Stages = {"features": (0, 0.3), "views": (0.3, 0.5), "episodes": (0.5, 1)}


@dataclass(frozen=True)
class Kind:
    request: type[BaseModel]
    task: str
    queue: QueueName = "inference"  # a job of the training queue is never waited for
    stages: Stages = field(default_factory=_ANSWERING.copy)


KINDS = {
    "episode": Kind(EpisodeRequest, "workers.tasks.episodes"),
    "augment": Kind(AugmentRequest, "workers.tasks.augment"),
    "embed": Kind(EmbedRequest, "workers.tasks.embed"),
    "cache": Kind(CacheRequest, "workers.tasks.cache"),
    "classifier_create": Kind(NewClassifier, "workers.classifiers.tasks.create", stages=_SAVING),
    "classifier_add": Kind(AddJob, "workers.classifiers.tasks.add", stages=_SAVING),
    "classifier_change": Kind(ChangeJob, "workers.classifiers.tasks.change", stages=_SAVING),
    "classifier_class": Kind(ClassJob, "workers.classifiers.tasks.change_class", stages=_SAVING),
    "classifier_predict": Kind(PredictJob, "workers.classifiers.tasks.predict"),
    "classifier_report": Kind(ClassifierJob, "workers.classifiers.tasks.report"),
    "pretrain": Kind(PretrainRequest, "workers.tasks.training", "training", _TRAINING),
    "meta_train": Kind(MetaTrainRequest, "workers.tasks.training", "training", _TRAINING),
    "base_set": Kind(BaseSetRequest, "workers.tasks.base_set", "training", _BUILDING),
    "evaluate": Kind(EvaluateRequest, "workers.tasks.evaluate", "training", _EVALUATING),
}
