"""Name anchors: where in feature space a class's name says that the class lies."""

from dataclasses import dataclass

import numpy as np

from models.episode import Episode
from models.vectors import Flags, Floats, unit


@dataclass(frozen=True)
class Anchors:
    """One direction a class, (..., n_way, d); zero where `present` (..., n_way) is false."""

    directions: Floats
    present: Flags


def find_anchors(episode: Episode) -> Anchors:
    """Place the names by the text tower where there is one, else by the base set's decoder."""
    shape = (*episode.batch_shape, episode.n_way, episode.support.shape[-1])
    directions = np.zeros(shape, dtype=np.float32)
    present = episode.has_name
    if episode.names is not None and episode.text_slice is not None:
        directions[..., episode.text_slice] = 8 * unit(episode.names)
    elif episode.names is not None and episode.base is not None:
        directions = 2 * episode.base.centre_names(episode.names) @ episode.base.decoder
    else:
        present = np.zeros_like(present)
    mask = present[..., None].astype(np.float32)
    mean = (directions * mask).sum(-2, keepdims=True) / np.maximum(mask.sum(-2, keepdims=True), 1)
    return Anchors((directions - mean) * mask, present)
