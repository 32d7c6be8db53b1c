"""How a run went, as data and as a model card. No torch."""

import json
from typing import Any

from pydantic import BaseModel, Field

from models.backbones.trained import Record

SUMMARY_FILE = "training.json"
CARD_FILE = "model-card.md"
CURVES_FILE = "curves.png"
CROPS_FILE = "crops.png"
REPORT_FILES = (CARD_FILE, CURVES_FILE, CROPS_FILE)
MAX_LISTED_IMAGES = 1000


class SkippedImage(BaseModel):
    path: str
    reason: str


class Summary(BaseModel):
    kind: str
    recipe: dict[str, Any] = Field(description="Every setting, the defaults included.")
    start_from: str | None
    train_classes: int
    train_images: int
    val_classes: int
    device: str
    best_epoch: int = Field(description="The epoch whose weights were kept.")
    val_ways: int
    val_accuracy: float = Field(description="In %, on episodes of the validation classes.")
    val_half_width: float = Field(description="Of the 95% interval.")
    history: list[dict[str, float]] = Field(description="One row of metrics for each epoch.")
    skipped_count: int
    skipped: list[SkippedImage] = Field(description=f"The first {MAX_LISTED_IMAGES} unreadable images.")

    def accuracy_text(self) -> str:
        return (
            f"{self.val_accuracy:.2f} ± {self.val_half_width:.2f}% at {self.val_ways}-way "
            f"{self.recipe['validation_shots']}-shot, over {self.recipe['validation_episodes']} episodes of "
            f"{self.val_classes} validation classes"
        )


def model_card(record: Record, summary: Summary) -> str:
    """Return the card as Markdown. Its recipe is TOML that repeats the run."""
    settings = summary.recipe.items()
    recipe = "\n".join(f"{name} = {json.dumps(value)}" for name, value in settings if value is not None)
    start = f"the backbone `{summary.start_from}`" if summary.start_from else "random weights"
    return f"""# {record.name}

A {record.network} network that turns {record.image_size} px images into {record.dim} features, for few-shot
classification with Fewsight. Name it as `backbone` in a request.

## Training

`fewsight {summary.kind.replace("_", "-")}` from {start}, on {summary.train_images} images of
{summary.train_classes} classes. Unreadable images skipped: {summary.skipped_count}. It ran for
{summary.history[-1]["seconds"]:.0f} s on {summary.device}.

```toml
{recipe}
```

## Accuracy

{summary.accuracy_text()}
(95% interval), at epoch {summary.best_epoch} of {len(summary.history)}. These classes chose the epoch, so
the figure is a little high: measure on other classes with `fewsight evaluate`.

## Limits

The network has seen its training images and nothing else. Expect less on images unlike them, and expect
their biases. It has no text tower: class names act through the base set beside this card. The weights and
the base set fall under the terms of the training images.

SHA-256 of the weights: `{record.sha256}`
"""
