"""The curves of a run, and a sheet of what its crop policy learned."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from models.backbones.networks.trunk import to_images, to_pixels
from models.data.images import Pixels
from models.files import atomic_write
from models.training.augmenters import transforms
from models.training.augmenters.insta_crop import InstaCrop
from models.training.checkpoints import Epoch

SHEET_IMAGES = 12
SHEET_CROPS = 4


def plot_curves(path: Path, history: list[Epoch], bands: dict[str, list[float]]) -> None:
    """Plot loss and accuracy by epoch, and each learned augmenter's entropy, band and lambda."""
    figure = Figure(figsize=(10, 3.2 * (1 + len(bands))), layout="constrained")
    (loss, accuracy), *rows = figure.subplots(1 + len(bands), 2, squeeze=False)

    def draw(axes: Axes, title: str, *metrics: str) -> None:
        for metric in metrics:
            axes.plot([row["epoch"] for row in history], [row[metric] for row in history], ".-", label=metric)
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    draw(loss, "Training loss", "loss")
    draw(accuracy, "Accuracy (%)", "train_accuracy", "val_accuracy")
    accuracy.legend(["training task", "few-shot, validation classes"])
    for (name, band), (entropy, weight) in zip(bands.items(), rows, strict=True):
        draw(entropy, f"{name}: entropy (nats) and its band", f"entropy/{name}")
        entropy.axhspan(*band, alpha=0.15)
        draw(weight, f"{name}: λ", f"lambda/{name}")
        weight.set_yscale("log")
    _save(figure, path)


@torch.no_grad()
def plot_crops(path: Path, crops: InstaCrop, pixels: Pixels) -> None:
    """Show a spread of images with their likeliest crops outlined, and below each, those crops."""
    pixels = pixels[np.linspace(0, len(pixels) - 1, min(SHEET_IMAGES, len(pixels))).astype(int)]
    images = to_images(torch.tensor(pixels, device=crops.boxes.device))
    chances, choices = crops.log_probs(images).exp().topk(SHEET_CROPS)
    figure = Figure(figsize=(1.1 * len(pixels), 1.3 * (1 + SHEET_CROPS)), layout="constrained")
    top, *rows = figure.subplots(1 + SHEET_CROPS, len(pixels), squeeze=False)
    for axes, image, boxes in zip(top, pixels, crops.boxes[choices].tolist(), strict=True):
        axes.imshow(image, extent=(-1, 1, 1, -1))
        for rank, (x, y, width, height) in enumerate(boxes):
            corner = (x - width, y - height)
            axes.add_patch(Rectangle(corner, 2 * width, 2 * height, fill=False, color=f"C{rank}"))
    for rank, row in enumerate(rows):
        views = to_pixels(transforms.crop(images, crops.boxes[choices[:, rank]])).cpu().numpy()
        for axes, view, chance in zip(row, views, chances[:, rank].tolist(), strict=True):
            axes.imshow(view)
            axes.set_title(f"{chance:.1%}", fontsize=9, color=f"C{rank}")
    for axes in figure.axes:
        axes.set_axis_off()
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with atomic_write(path) as partial:
        figure.savefig(partial, dpi=110)
