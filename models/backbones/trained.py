"""A backbone that was trained here: a folder with a JSON record beside its weights. No torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from models.backbones.records import Backbone, Tower
from models.errors import Unavailable

NetworkName = Literal["conv4", "resnet12", "wrn-28-10"]

RECORD_FILE = "backbone.json"
BASE_SET_FILE = "base_set.safetensors"  # of the training classes


class Record(BaseModel):
    """What serving needs to know. `run` identifies the recipe and the data that made the weights."""

    version: Literal[1] = 1
    name: str
    network: NetworkName
    image_size: int
    dim: int
    sha256: str
    learned_crops: bool
    drop_border: bool
    run: str


@dataclass(frozen=True)
class TrainedBackbone:
    folder: Path
    record: Record

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls(folder, Record.model_validate_json((folder / RECORD_FILE).read_bytes()))
        except (OSError, ValueError) as error:
            raise damaged(folder, RECORD_FILE) from error

    @property
    def backbone(self) -> Backbone:
        record = self.record
        tower = Tower(
            name=record.name,
            architecture="trained",
            source=str(self.folder),
            revision=record.run,
            sha256=record.sha256,
            dim=record.dim,
            size=record.image_size,
            mean=(0.5, 0.5, 0.5),
            std=(0.5, 0.5, 0.5),
            licence="That of its training images",
        )
        return Backbone(record.name, (tower,))


def damaged(folder: Path, file: str) -> Unavailable:
    return Unavailable(
        f"{file} of the trained backbone {folder.name!r} is missing, damaged or from another release. "
        "Restore it from a backup, or delete the backbone's folder and train it again.",
        code="model_unavailable",
    )
