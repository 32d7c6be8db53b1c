"""GET /backbones."""

from fastapi import APIRouter

from service.access import AppSettings, Owner
from workers.catalog import backbones
from workers.schemas.backbones import BackboneList

router = APIRouter(tags=["Models"])


@router.get("/backbones")
def list_backbones(settings: AppSettings, owner: Owner) -> BackboneList:
    """The backbones that this API key can name."""
    return BackboneList(backbones=backbones.list_backbones(settings, owner))
