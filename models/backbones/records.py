"""What each backbone is: weights, preprocessing and licence. Importing this loads no torch."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Literal

from models.data.images import DECODER_VERSION

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True, kw_only=True)
class Tower:
    """One network. Images reach it squashed to `size` by `size`, and normalised by `mean` and `std`."""

    name: str
    architecture: Literal["siglip", "dinov2", "timm", "trained"]
    source: str  # a Hugging Face repository, or the folder of a trained backbone
    revision: str
    sha256: str  # of model.safetensors
    dim: int
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    licence: str

    @property
    def space(self) -> str:
        """Changes whenever the features of an image would."""
        return f"{self.name}@{self.sha256[:8]}.{self.size}px.v{DECODER_VERSION}"


@dataclass(frozen=True)
class Backbone:
    """One or more towers. Wire features are their unit vectors, times `sqrt(weight)`, side by side."""

    name: str
    parts: tuple[Tower, ...]
    weights: tuple[float, ...] = (1.0,)

    @property
    def dim(self) -> int:
        return sum(tower.dim for tower in self.parts)

    @property
    def size(self) -> int:
        """The towers of a backbone all take the same size, so an image is decoded once."""
        return self.parts[0].size

    @property
    def space(self) -> str:
        return "+".join(tower.space for tower in self.parts)

    @property
    def slices(self) -> tuple[slice, ...]:
        """Where each tower lies in the wire features."""
        edges = accumulate((tower.dim for tower in self.parts), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(edges))

    @property
    def text_slice(self) -> slice | None:
        """The part of the wire features that shares a space with the SigLIP 2 text tower."""
        parts = zip(self.parts, self.slices, strict=True)
        return next((where for tower, where in parts if tower.architecture == "siglip"), None)


SIGLIP2_BASE = Tower(
    name="siglip2-base",
    architecture="siglip",
    source="google/siglip2-base-patch16-224",
    revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    sha256="612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    dim=768,
    size=224,
    mean=(0.5, 0.5, 0.5),
    std=(0.5, 0.5, 0.5),
    licence="Apache-2.0",
)
DINOV2_SMALL = Tower(
    name="dinov2-small",
    architecture="dinov2",
    source="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    dim=384,
    size=224,
    mean=IMAGENET_MEAN,
    std=IMAGENET_STD,
    licence="Apache-2.0",
)
# Two thirds of the patches. SigLIP 2 loses accuracy on smaller inputs; DINOv2 was trained on several sizes.
FAST = replace(DINOV2_SMALL, name="fast", size=182)

DEFAULT_BACKBONE = "siglip2-base+dinov2-small"
BUILT_IN = {
    backbone.name: backbone
    for backbone in (
        Backbone(DEFAULT_BACKBONE, (SIGLIP2_BASE, DINOV2_SMALL), (0.75, 0.25)),
        Backbone(SIGLIP2_BASE.name, (SIGLIP2_BASE,)),
        Backbone(DINOV2_SMALL.name, (DINOV2_SMALL,)),
        Backbone(FAST.name, (FAST,)),
    )
}
