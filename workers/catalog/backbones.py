"""The backbones that an owner can name: built in, configured from timm, or trained."""

from models.backbones.records import BUILT_IN, Backbone
from models.errors import InvalidInput
from workers.catalog.trained import find_trained, trained_backbones
from workers.schemas.catalog import BackboneInfo
from workers.settings import Settings


def find_backbone(settings: Settings, name: str | None, owner: str) -> Backbone:
    """The record for `name`, or for the default. A timm model's is read from its download, with torch."""
    name = settings.backbone if name is None else name
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name in settings.timm_models:
        from models.backbones.timm_models import timm_record

        return Backbone(name, (timm_record(name, settings.local_models),))
    if trained := find_trained(settings, name, owner):
        return trained.backbone
    known = ", ".join(info.name for info in list_backbones(settings, owner))
    raise InvalidInput(
        f"There is no backbone {name!r}. Use one of {known}, or add a timm model to FEWSIGHT_TIMM_MODELS.",
        code="unknown_backbone",
    )


def list_backbones(settings: Settings, owner: str) -> list[BackboneInfo]:
    """Downloads nothing and imports no torch."""
    described = [
        BackboneInfo(
            name=backbone.name,
            default=backbone.name == settings.backbone,
            origin="built_in" if backbone.name in BUILT_IN else "trained",
            dim=backbone.dim,
            space=backbone.space,
            image_size=backbone.size,
            sources=[tower.source for tower in backbone.parts if tower.architecture != "trained"],
            licence=" AND ".join(sorted({tower.licence for tower in backbone.parts})),
        )
        for backbone in (BUILT_IN | trained_backbones(settings, owner)).values()
    ]
    configured = [
        BackboneInfo(name=name, default=name == settings.backbone, origin="timm")
        for name in settings.timm_models
    ]
    return described + configured
