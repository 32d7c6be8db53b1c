"""GET /backbones and GET /base-sets."""

from fastapi import APIRouter

from service.access import AppSettings, Owner
from workers.catalog import backbones, base_sets
from workers.schemas.catalog import BackboneList, BaseSetList

router = APIRouter(tags=["Models"])


@router.get("/backbones")
def list_backbones(settings: AppSettings, owner: Owner) -> BackboneList:
    """The backbones that this API key can name."""
    return BackboneList(backbones=backbones.list_backbones(settings, owner))


@router.get("/base-sets")
def list_base_sets(settings: AppSettings, owner: Owner) -> BaseSetList:
    """The base sets that this API key can name."""
    return base_sets.list_base_sets(settings, owner)
