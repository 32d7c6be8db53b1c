"""Few-shot accuracy of a network in training, on classes that it does not train on."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.evaluation.episodes import Episodes, Protocol, sample_episodes
from models.training.data.feed import Feed
from models.training.data.images import ImageSet
from models.training.objectives.base import Objective
from models.training.objectives.protonet import closeness
from models.training.recipes.schema import Recipe

WAYS = 5
EPISODES_AT_ONCE = 50


def held_out_episodes(images: ImageSet, k_shot: int, count: int) -> Episodes:
    """Draw 5-way episodes, or fewer ways if classes are fewer. Every run gets the same ones."""
    n_way = min(WAYS, len(images.class_names))
    protocol = Protocol(n_way=n_way, shots=(k_shot,), episodes=count)
    return sample_episodes(images.labels, images.class_names, protocol)


@torch.no_grad()
def validate(
    objective: Objective[Recipe], train: Feed, held_out: Feed, episodes: Episodes
) -> NDArray[np.float32]:
    """Return the accuracy in % of each episode. The objective is left in evaluation mode."""
    objective.eval()
    return nearest_mean(*objective.compared_features(train, held_out), episodes)


def nearest_mean(support: Tensor, queries: Tensor, episodes: Episodes) -> NDArray[np.float32]:
    """Return each episode's accuracy in %, given all images' features (n, d) in either role."""
    accuracies = []
    for start in range(0, len(episodes), EPISODES_AT_ONCE):
        part = episodes[start : start + EPISODES_AT_ONCE]
        support_rows, query_rows, labels = (
            torch.from_numpy(array).to(support.device)
            for array in (part.support, part.queries, part.query_labels)
        )
        prototypes = support[support_rows].unflatten(1, (part.n_way, -1)).mean(2)
        best = closeness(queries[query_rows], prototypes).argmax(2)
        accuracies.append(100 * (best == labels).float().mean(1))
    return torch.cat(accuracies).cpu().numpy()
