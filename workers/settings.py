"""Every setting. Each is read from the environment variable FEWSIGHT_<NAME>."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from models.backbones.records import DEFAULT_BACKBONE
from models.errors import InvalidInput

# The owner of what the command line builds, and of everything on a server that has no API keys.
SHARED = "shared"


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _redis_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("redis", "rediss") or not parts.hostname or parts.port == 0:
        raise ValueError("it must look like redis://HOST:6379/0, or rediss://... for TLS")
    return url


RedisUrl = Annotated[str, AfterValidator(_redis_url)]
CommaList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FEWSIGHT_", env_ignore_empty=True, frozen=True)

    home: UserPath = Path("~/.local/share/fewsight")
    datasets: UserPath | None = None
    glove: UserPath | None = None
    local_models: UserPath | None = None

    api_keys: CommaList = Field((), repr=False)
    redis_url: RedisUrl | None = Field(None, repr=False)
    cache_url: RedisUrl | None = Field(None, repr=False)
    database_url: str | None = Field(None, repr=False)

    backbone: str = DEFAULT_BACKBONE
    timm_models: CommaList = ()
    device: str = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"

    cache_mb: PositiveInt = 256
    classifier_cache_mb: PositiveInt = 1024
    disk_cache_mb: PositiveInt = 4096
    max_pending: PositiveInt = 128
    worker_jobs: PositiveInt = 16
    deadline_s: PositiveInt = 3600
    lease_s: int = Field(30, ge=3)

    def folder(self, kind: str, owner: str) -> Path:
        """Where one owner's stored things of one kind live."""
        return self.home / kind / owner

    def visible_folders(self, kind: str, owner: str) -> list[Path]:
        """The owner's own folder, then the shared one."""
        return [self.folder(kind, name) for name in dict.fromkeys((owner, SHARED))]


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"FEWSIGHT_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        raise InvalidInput(" ".join(faults), code="invalid_setting") from None


def owner_of(api_key: str) -> str:
    """The name under which a key's data is stored; the key itself never is."""
    return hashlib.sha256(api_key.encode()).hexdigest()[:32]
