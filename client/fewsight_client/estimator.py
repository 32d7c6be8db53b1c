"""Fewsight as a scikit-learn classifier. It needs the `sklearn` extra."""

import os
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewsight_client.answers import Features
from fewsight_client.client import Client
from fewsight_client.errors import FeaturesRequired, InvalidInput, UnknownBaseSet
from fewsight_client.inputs import Image, Images, as_items
from fewsight_client.options import Head, Method

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("The estimator needs scikit-learn. Run `pip install scikit-learn`.") from error


class FewsightClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies images from a few examples and the names of their classes.

    Each row of `X` is an image (a path, bytes, a PIL image or pixels) or a feature vector. Labels that are
    text are the classes' names. Others mean nothing to the model, unless `class_names` maps them to names.
    Fitting keeps the examples' features in the estimator, and nothing on the server.

    Args:
        client: By default, a `Client()`. The other options are those of `Client.classify`.

    Attributes:
        classes_: The labels, sorted, as in the columns of `predict_proba`.
        backbone_: What embedded the examples, so that a new default on the server changes nothing.
        support_: The features of each class's examples, by name.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        class_names: Mapping[Any, str] | None = None,
        backbone: str | None = None,
        base_set: str | None = None,
        method: Method = "stda",
        classifier: Head = "kernel",
        transductive: bool = False,
        count: int = 30,
        seed: int = 0,
    ) -> None:
        self.client = client
        self.class_names = class_names
        self.backbone = backbone
        self.base_set = base_set
        self.method = method
        self.classifier = classifier
        self.transductive = transductive
        self.count = count
        self.seed = seed

    def fit(self, X: Images, y: ArrayLike) -> Self:
        labels, rows = column_or_1d(y, warn=True), _rows(X)
        check_classification_targets(labels)
        if len(rows) != len(labels):
            raise InvalidInput(
                f"X has {len(rows)} rows and y has {len(labels)}. Give one label for each image."
            )
        classes, indices = np.unique(labels, return_inverse=True)
        names = self._names(classes.tolist())
        with self._connected() as client:
            backbone = self.backbone or _implied_backbone(client, self.base_set)
            features = client.embed(rows, backbone=backbone) if backbone else _given_features(rows)
        self.classes_, self.backbone_ = classes, backbone
        self.support_ = {name: features[indices == index] for index, name in enumerate(names)}
        return self

    def predict_proba(self, X: Images) -> NDArray[np.float64]:
        """(n, classes). An unreadable image raises its error."""
        check_is_fitted(self)
        named = self.class_names is not None or isinstance(self.classes_[0], str)
        with self._connected() as client:
            answers = client.classify(
                self.support_,
                _rows(X),
                backbone=self.backbone_,
                base_set=self.base_set,
                method="none" if self.method == "stda" and not named else self.method,
                classifier=self.classifier,
                transductive=self.transductive,
                count=self.count,
                seed=self.seed,
            )
        for answer in answers:
            if answer.error:
                raise answer.error.exception()
        for warning in answers.warnings:
            warnings.warn(warning, stacklevel=2)
        probabilities = np.array(
            [[answer.probabilities[name] for name in self.support_] for answer in answers]
        )
        probabilities /= probabilities.sum(axis=1, keepdims=True)  # float32 is too coarse for log_loss
        return probabilities

    def predict(self, X: Images) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags

    def _connected(self) -> AbstractContextManager[Client]:
        return Client() if self.client is None else nullcontext(self.client)

    def _names(self, labels: list[Any]) -> list[str]:
        given = self.class_names
        names = [str(label) if given is None else given.get(label) for label in labels]
        if None in names or len(set(names)) < len(names):
            raise InvalidInput("`class_names` must give each label in y a name of its own.")
        return [str(name) for name in names]


def _rows(X: Any) -> list[Image]:
    """One entry a row, as scikit-learn counts them, whatever the shape of an array or a table."""
    if hasattr(X, "__array__"):
        X = np.asarray(X)
        X = X[:, 0] if X.ndim == 2 and X.shape[1] == 1 else X
    if isinstance(X, str | bytes | os.PathLike) or any(
        isinstance(row, str | os.PathLike) and Path(row).is_dir() for row in X
    ):
        raise InvalidInput(
            "X must list images, one for each row. To classify folders, use `Client.classify`."
        )
    return list(X)


def _implied_backbone(client: Client, base_set: str | None) -> str | None:
    """As the server chooses. None for a base set that was built from features alone."""
    if base_set is None:
        return next(backbone.name for backbone in client.backbones() if backbone.default)
    for entry in client.base_sets():
        if entry.name == base_set:
            return entry.backbone
    raise UnknownBaseSet(f"There is no base set {base_set!r}. `Client.base_sets()` lists them.")


def _given_features(rows: list[Image]) -> Features:
    vectors = [item.features for item in as_items(rows, "X") if item.features is not None]
    if len(vectors) < len(rows) or len({len(vector) for vector in vectors}) != 1:
        raise FeaturesRequired(
            "This base set has no backbone to read images with. Give X as rows of features."
        )
    return np.array(vectors, np.float32)
