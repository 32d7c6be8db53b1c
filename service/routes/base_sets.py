"""GET /base-sets."""

from fastapi import APIRouter

from service.access import AppSettings, Owner
from workers.catalog import base_sets
from workers.schemas.base_set import BaseSetList

router = APIRouter(tags=["Models"])


@router.get("/base-sets")
def list_base_sets(settings: AppSettings, owner: Owner) -> BaseSetList:
    """The base sets that this API key can name."""
    return base_sets.list_base_sets(settings, owner)
