"""From a request's classes to the pipeline's episode."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.episode import Episode
from models.vectors import Flags
from workers.catalog.spaces import ClassNames, Space, name_vectors
from workers.schemas.episodes import ClassSummary, SupportRequest
from workers.schemas.items import located_examples
from workers.tasks.context import Context
from workers.tasks.features import item_features


@dataclass(frozen=True)
class Lesson:
    request: SupportRequest
    space: Space
    episode: Episode
    warnings: tuple[str, ...]

    def summaries(self, name_used: Flags) -> list[ClassSummary]:
        return [
            ClassSummary(name=spec.name, examples=len(spec.examples), name_used=used)
            for spec, used in zip(self.request.classes, name_used.tolist(), strict=True)
        ]

    def taught(self, context: Context, warnings: tuple[str, ...]) -> dict[str, Any]:
        """The fields of `SupportResponse`."""
        return {
            "backbone": self.space.backbone and self.space.backbone.name,
            "method": self.request.method,
            "warnings": [*self.warnings, *warnings],
            "timings_ms": context.timings_ms,
        }


def prepare(context: Context, request: SupportRequest, space: Space) -> Lesson:
    support = item_features(context, "examples", located_examples(request.classes), space).features
    n_way = len(request.classes)
    names = ClassNames(None, np.zeros(n_way, bool), ())
    if request.method in ("stda", "stda-paper"):
        with context.stage("names") as progress:
            names = name_vectors(context.engine, context.owner, space, request.classes, progress)
    episode = Episode(
        support=support,
        labels=np.arange(n_way).repeat([len(spec.examples) for spec in request.classes]),
        n_way=n_way,
        names=names.vectors,
        named=names.named,
        base=space.base,
        text_slice=space.text_slice,
    )
    return Lesson(request, space, episode, names.warnings)
