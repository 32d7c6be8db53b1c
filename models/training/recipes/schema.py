"""The settings of a pretraining or meta-training run."""

import math
import tomllib
from importlib.resources import files
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from models.backbones.trained import NetworkName
from models.training.recipes import choices

AugmenterName = Literal[
    "random-crop",
    "insta-crop",
    "blind-crop",
    "insta-rotation",
    "insta-colour",
    "cutmix",
    "insta-cutmix",
]
MIXERS = ("cutmix", "insta-cutmix")
BAND_SETTINGS = {
    "insta-crop": "crop_band",
    "blind-crop": "crop_band",
    "insta-rotation": "rotation_band",
    "insta-colour": "colour_band",
    "insta-cutmix": "cutmix_band",
}
"""Each learned augmenter, and the setting that holds its entropy band."""
Band = Annotated[list[float], Field(min_length=2, max_length=2)]
Share = Annotated[float, Field(ge=0, le=1)]
MAX_IMAGES_A_STEP = 8192


def _list_presets(schema: dict[str, Any], kind: type[Any]) -> None:
    schema["properties"]["preset"]["examples"] = list(kind.presets())


class Recipe(BaseModel):
    """The settings that both kinds of run have."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, json_schema_extra=_list_presets
    )
    kind: ClassVar[str]

    preset: str | None = Field(
        None, max_length=64, description="A shipped recipe that supplies the settings left out."
    )
    network: NetworkName = "conv4"
    image_size: int = Field(32, ge=32, le=84, description="Images are squashed to this side.")
    seed: int = Field(0, ge=0, lt=2**32)
    epochs: int = Field(30, ge=1, le=10_000, description="Validation follows each epoch.")
    optimizer: Literal["sgd", "adam"] = Field("sgd", description="SGD has Nesterov momentum 0.9.")
    learning_rate: float = Field(0.1, gt=0, le=1e6)
    weight_decay: float = Field(5e-4, ge=0, le=1)
    warmup: Share = Field(0.05, description="The share of the run over which the rate rises.")
    rate_steps: list[Annotated[list[Share], Field(min_length=2, max_length=2)]] | None = Field(
        None,
        max_length=20,
        description="[share of the run, factor on the rate from then on] pairs; else a cosine.",
    )
    flip: bool = Field(True, description="Mirror half of the images. Turn off for writing.")
    shift: float = Field(0, ge=0, le=0.5, description="Largest random shift, in image sides.")
    min_area: float = Field(1, gt=0, le=1, description="Smallest random crop, in image areas.")
    colour_jitter: Share = Field(0, description="Brightness, contrast and saturation.")
    dropout: float = Field(0, ge=0, le=0.5, description="Dropout, and DropBlock in late stages.")
    validation_shots: int = Field(1, ge=1, le=100)
    validation_episodes: int = Field(1000, ge=2, le=10_000)
    validation_images: int = Field(200, ge=2, le=10_000, description="At most, for each class.")
    checkpoint_every_s: float = Field(30, ge=0, le=86_400)
    compile: bool = Field(True, description="On a GPU, use torch.compile with CUDA graphs.")

    @classmethod
    def presets(cls) -> dict[str, dict[str, Any]]:
        """Return the settings of each shipped recipe of this kind, by name."""
        folder = files("models.training.recipes") / cls.kind
        return {
            file.name.removesuffix(".toml"): tomllib.loads(file.read_text(encoding="utf-8"))
            for file in sorted(folder.iterdir(), key=lambda file: file.name)
        }

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: Any) -> Any:
        settings = {"preset": given} if isinstance(given, str) else given
        name = settings.get("preset") if isinstance(settings, dict) else None
        while isinstance(name, str):
            presets = cls.presets()
            if name not in presets:
                raise ValueError(f"preset must be one of {', '.join(presets)}")
            settings = presets[name] | settings
            name = presets[name].get("preset")
        return settings

    @model_validator(mode="after")
    def _check_validation(self) -> Self:
        if self.validation_images <= self.validation_shots:
            raise ValueError("validation_images must exceed validation_shots, to leave a query")
        return self


class PretrainRecipe(Recipe):
    """Classify the base classes, with a rotation head and manifold mixup."""

    kind: ClassVar[str] = "pretrain"

    batch_size: int = Field(128, ge=2, le=MAX_IMAGES_A_STEP)
    steps_per_epoch: int | None = Field(
        None, ge=1, le=1_000_000, description="By default, one pass over the images."
    )
    head: Literal["linear", "cosine"] = "linear"
    label_smoothing: float = Field(0, ge=0, lt=1)
    mixup_share: Share = Field(0, description="The share of each batch for manifold mixup.")
    mixup_from: Share = Field(0, description="The share of the run that passes before mixup.")
    rotation: bool = Field(False, description="Turn the unmixed images and predict the turn.")


class MetaTrainRecipe(Recipe):
    """Train a ProtoNet on episodes, with fixed or learned augmenters."""

    kind: ClassVar[str] = "meta_train"

    ways: int = Field(5, ge=2, le=100)
    shots: int = Field(1, ge=1, le=100)
    queries: int = Field(6, ge=1, le=100, description="For each class of an episode.")
    episodes_per_step: int = Field(8, ge=1, le=256)
    steps_per_epoch: int = Field(100, ge=1, le=1_000_000)
    pooling: Literal["average", "flatten"] = Field(
        "average", description="What the ProtoNet compares. A served backbone always averages."
    )
    distance: Literal["euclidean", "cosine"] = Field(
        "cosine", description="The paper's is euclidean. Cosine learns faster, and is what serving uses."
    )
    augmenters: list[AugmenterName] = Field([], max_length=7, description="Applied in order.")
    mode: Literal["query", "support+query", "shot+query"] = "query"
    task_rotation: bool = Field(False, description="Make new classes by quarter turns.")
    drop_border: bool = Field(False, description="Leave out crops that are mostly padding.")
    crop_band: Band = Field([3.0, 3.5], description="Target entropy in nats, as [low, high].")
    rotation_band: Band = Field([-0.7, 0.0], description="Of ln(range of angles in radians).")
    colour_band: Band = Field([-2.5, -1.5], description="Of ln(volume of colour shifts).")
    cutmix_band: Band = Field([2.8, 3.3], description="Of where a patch is cut and pasted.")
    policy_optimizer: Literal["sgd", "adam"] = "adam"
    policy_rate: float = Field(3e-3, gt=0, le=1)
    policy_warmup: Share = Field(0, description="As `warmup`, for the learned augmenters.")
    band_stiffness: float = Field(1, ge=0, le=100, description="Extra weight for each nat off the band.")
    lambda_start: float = Field(0.2, gt=0, le=100, description="The first weight of entropy.")
    lambda_factor: float = Field(1.05, gt=1, le=2, description="One move of that weight.")
    lambda_moves: int = Field(100, ge=0, le=100, description="The most moves in one direction.")

    @model_validator(mode="after")
    def _check_chain(self) -> Self:
        names = self.augmenters
        if len(set(names)) < len(names):
            raise ValueError("augmenters names one augmenter twice; list each once")
        if any(name in MIXERS for name in names[:-1]):
            raise ValueError("augmenters may hold one of cutmix and insta-cutmix, and only last")
        if self.mode != "query" and all(name in MIXERS for name in names):
            raise ValueError(
                f"mode {self.mode} needs a crop, rotation or colour augmenter, because support "
                "images are never mixed; add one or use mode query"
            )
        images = self.episodes_per_step * self.ways * (self.shots + self.queries)
        if images > MAX_IMAGES_A_STEP:
            raise ValueError(
                f"a step would hold {images} images and the limit is {MAX_IMAGES_A_STEP}; "
                "lower episodes_per_step"
            )
        return self

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        crops = choices.candidate_count(self.image_size, drop_border=self.drop_border)
        colours = math.prod(2 * shift for shift in choices.MAX_COLOUR_SHIFTS)
        ranges = {
            "crop_band": (0.0, math.log(crops)),
            "cutmix_band": (0.0, math.log(choices.PATCH_GRID**2)),
            "rotation_band": (-math.inf, math.log(2 * choices.MAX_ANGLE)),
            "colour_band": (-math.inf, math.log(colours)),
        }
        for setting in (BAND_SETTINGS[name] for name in self.augmenters if name in BAND_SETTINGS):
            (low, high), (least, most) = getattr(self, setting), ranges[setting]
            if low >= high:
                raise ValueError(f"{setting} must be [low, high] with low below high")
            # Out of reach, lambda could only grow, until the policy ignored the image.
            if low >= most or high <= least:
                raise ValueError(
                    f"{setting} [{low:g}, {high:g}] cannot be reached: the entropy lies between "
                    f"{least:g} and {most:.2f} nats. Move the band into that range"
                )
        return self
