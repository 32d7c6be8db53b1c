"""Choosing the examples for leave-one-out estimates."""

from dataclasses import dataclass

import numpy as np

from models.copies import copy_threshold, find_copies
from models.episode import Episode
from models.heads.updating import EXACT_ROWS
from models.vectors import Flags, Integers, class_rows, spaced_rows

MOST_ROWS = 1000  # a temperature and a quantile are well measured by this many
MOST_SLOW_ROWS = 400  # where the head is solved locally, and each row costs a solve of its own
LARGEST_SCREENED_CLASS = 128  # beyond it, one copy hardly moves a class, and the search grows as a square


@dataclass(frozen=True)
class HeldOut:
    """The support set without its copies, which would make a left-out example too easy to classify.

    Attributes:
        members: For each class, its rows, with one for each group of copies.
        rows: At most `MOST_ROWS` of the members, spread evenly over the classes.
        copied: Which of `rows` have a copy in the support set.
    """

    members: list[Integers]
    rows: Integers
    copied: Flags

    @property
    def shots(self) -> Integers:
        """The number of distinct examples of each class, (n_way,)."""
        return np.array([len(rows) for rows in self.members])


def choose(episode: Episode) -> HeldOut:
    """The choice goes by the examples' content, so their order changes no answer."""
    keys = episode.support @ np.sin(np.arange(1, episode.support.shape[1] + 1, dtype=np.float32))
    threshold = copy_threshold(episode.support)
    copied = np.zeros(len(episode.labels), dtype=bool)
    members = []
    for given in class_rows(episode.labels, episode.n_way):
        kept = rows = given[np.argsort(keys[given], kind="stable")]
        if 1 < len(rows) <= LARGEST_SCREENED_CLASS:
            copies = find_copies(episode.support[rows], threshold)
            kept, copied[rows] = rows[copies.original < 0], copies.has_copy
        members.append(kept)
    distinct = np.concatenate(members)
    most = MOST_ROWS if len(episode.labels) <= EXACT_ROWS else MOST_SLOW_ROWS
    chosen = distinct[spaced_rows(len(distinct), most)]
    return HeldOut(members, chosen, copied[chosen])
