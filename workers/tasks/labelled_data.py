"""Reading DATA: a folder of class folders, or an .npz of features."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from models.data.feature_files import LabelledFeatures, read_features
from models.data.folders import class_folders, printable
from models.errors import InvalidInput
from models.evaluation.splits import class_split
from workers.catalog.datasets import inside_datasets, refuse_outside
from workers.catalog.spaces import Space, quote_some
from workers.schemas.base_set import DataRequest
from workers.schemas.items import ONE_VIEW, ViewOptions
from workers.tasks.context import Context
from workers.uploads import FileImages


def locate(context: Context, given: str) -> Path:
    """The existing file or folder that a request names."""
    if context.confined:
        return inside_datasets(context.engine.settings.datasets, given)
    if not Path(given).exists():
        raise InvalidInput(f"There is no file or folder {given!r}. Check the path.", code="unknown_data")
    return Path(given)


def read_data(
    context: Context, request: DataRequest, space: Space | None, views: ViewOptions = ONE_VIEW
) -> tuple[LabelledFeatures, list[str]]:
    """The data's features, and warnings. They must lie in `space`, which only an .npz can do without."""
    path = locate(context, request.data)
    if path.is_dir():
        return _embed(context, path, request, space, views)
    if views.views > 1:
        raise InvalidInput(f"Views are crops of images, but {request.data!r} holds features. Give a folder.")
    rows = read_features(path)
    if space is not None and rows.features.shape[1] != space.dim:
        raise InvalidInput(
            f"The features in {request.data!r} have {rows.features.shape[1]} values, but those of "
            f"{space.name} have {space.dim}. Name the backbone or base set that they belong to, or none.",
            code="dimension_mismatch",
        )
    return (rows.subset(_kept(request.split, rows.class_names)) if request.split else rows), []


def _embed(
    context: Context, root: Path, request: DataRequest, space: Space | None, views: ViewOptions
) -> tuple[LabelledFeatures, list[str]]:
    if space is None or space.backbone is None:
        raise InvalidInput(
            f"{request.data!r} is a folder, but this base set was built from features and has no "
            "backbone to read images with. Give an .npz of features.",
            code="features_required",
        )
    folders, files = class_folders(root), FileImages()
    kept = _kept(request.split, folders)
    empty = [folder for folder in kept if not folders[folder]]
    filled = [folder for folder in kept if folders[folder]]
    paths = [path for folder in filled for path in folders[folder]]
    if not paths:
        raise InvalidInput(f"The class folders of {request.data!r} hold no images. Add some.")
    if context.confined:
        refuse_outside(locate(context, "."), paths)
    with context.stage("features" if views.views == 1 else "views") as progress:
        digests = [files.add(path) for path in paths]
        embedded = context.engine.embed(
            space.backbone, digests, files.read, owner=context.owner, views=views, progress=progress
        )
    if embedded.errors:
        unreadable = [printable(paths[row].relative_to(root)) for row in embedded.errors]
        raise next(iter(embedded.errors.values())).about(quote_some(unreadable))
    labels = np.repeat(np.arange(len(filled)), [len(folders[folder]) for folder in filled])
    rows = LabelledFeatures(embedded.features, labels, tuple(kept[folder] for folder in filled))
    return rows, [f"Left out {quote_some(empty)}: no images."] if empty else []


def _kept(split: str | None, folders: Iterable[str]) -> dict[str, str]:
    if split is None:
        return {folder: folder for folder in folders}
    dataset, _, part = split.partition(":")
    return class_split(dataset, part, folders)
