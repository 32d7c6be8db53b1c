"""Each kind of job: its request, and the module whose `run(context, request)` does the work.

Tasks are named, not imported, so that a process which only dispatches them never loads torch.
"""

from dataclasses import dataclass

from pydantic import BaseModel

from workers.schemas.embed import EmbedRequest
from workers.schemas.episodes import AugmentRequest, EpisodeRequest


@dataclass(frozen=True)
class Kind:
    request: type[BaseModel]
    task: str


KINDS = {
    "episode": Kind(EpisodeRequest, "workers.tasks.episodes"),
    "augment": Kind(AugmentRequest, "workers.tasks.augment"),
    "embed": Kind(EmbedRequest, "workers.tasks.embed"),
}
