"""Each kind of job: its request, and its task, a function of a context and that request.

Tasks are named, not imported, so that a process which only dispatches them never loads torch.
"""

from dataclasses import dataclass, field

from pydantic import BaseModel

from workers.classifiers import schemas as saved
from workers.jobs.records import QueueName
from workers.schemas.base_set import BaseSetRequest
from workers.schemas.embed import CacheRequest, EmbedRequest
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


_SAVED = "workers.classifiers.tasks"
KINDS = {
    "episode": Kind(EpisodeRequest, "workers.tasks.episodes:classify"),
    "augment": Kind(AugmentRequest, "workers.tasks.episodes:augment"),
    "embed": Kind(EmbedRequest, "workers.tasks.embed:embed"),
    "cache": Kind(CacheRequest, "workers.tasks.embed:cache"),
    "classifier_create": Kind(saved.NewClassifier, f"{_SAVED}.additions:create", stages=_SAVING),
    "classifier_add": Kind(saved.AddJob, f"{_SAVED}.additions:add", stages=_SAVING),
    "classifier_change": Kind(saved.ChangeJob, f"{_SAVED}.changes:change", stages=_SAVING),
    "classifier_class": Kind(saved.ClassJob, f"{_SAVED}.changes:change_class", stages=_SAVING),
    "classifier_predict": Kind(saved.PredictJob, f"{_SAVED}.answers:predict"),
    "classifier_report": Kind(saved.ClassifierJob, f"{_SAVED}.answers:report"),
    "pretrain": Kind(PretrainRequest, "workers.tasks.training:train", "training", _TRAINING),
    "meta_train": Kind(MetaTrainRequest, "workers.tasks.training:train", "training", _TRAINING),
    "base_set": Kind(BaseSetRequest, "workers.tasks.base_set:build", "training", _BUILDING),
    "evaluate": Kind(EvaluateRequest, "workers.tasks.evaluate:evaluate", "training", _EVALUATING),
}
