"""Base sets: features and name vectors of known classes, and STDA's maps fitted on them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import solve_triangular

from models.errors import InvalidInput
from models.files import atomic_write
from models.vectors import Floats, Integers, class_means, unit

FORMAT_VERSION = 1
SHIPPED_PATH = Path(__file__).with_name("cifar_fs_train.safetensors")
MIN_CLASSES = 2
DECODER_PENALTY = 1.0
ENCODER_PENALTY = 1.0
ANCHOR_PENALTY = 0.3
NAME_SHARPNESSES = (1.0, 6.0)
# A direction with the average within-class variance shrinks by sqrt(1 + WHITENING).
WHITENING = 0.12


@dataclass(frozen=True)
class _AnchorFit:
    names: Floats
    sharpness: float
    dual: Floats
    held_out: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class BaseSet:
    """Examples of base classes. The maps are fitted in closed form on first use.

    Attributes:
        features: Unit features in the wire space, (n, d).
        labels: The base class of each row, (n,).
        class_names: The name of each base class.
        names: One name vector a class, (classes, s).
        space: The identity of the feature space.
        name_encoder: The identity of the encoder that made `names`.
    """

    features: Floats
    labels: Integers
    class_names: tuple[str, ...]
    names: Floats
    space: str
    name_encoder: str

    @classmethod
    def build(
        cls,
        features: ArrayLike,
        labels: Sequence[str],
        name_vectors: Mapping[str, ArrayLike],
        *,
        space: str,
        name_encoder: str,
    ) -> Self:
        """Make a base set from features (n, d), each row's class name and each name's vector."""
        array = np.asarray(features, dtype=np.float32)
        if array.ndim != 2 or len(array) != len(labels) or not np.isfinite(array).all():
            raise InvalidInput(
                f"A base set needs one row of finite features for each of its {len(labels)} "
                f"labels, but the features have shape {array.shape} or hold NaN or infinity."
            )
        classes, indices = np.unique(np.asarray(labels, dtype=str), return_inverse=True)
        class_names = tuple(classes.tolist())
        if len(class_names) < MIN_CLASSES:
            raise InvalidInput(
                f"A base set needs at least {MIN_CLASSES} classes, not {len(class_names)}. "
                "Add classes: a few dozen work well."
            )
        if missing := [name for name in class_names if name not in name_vectors]:
            raise InvalidInput(
                f"{len(missing)} base classes have no name vector, such as {missing[0]!r}. "
                "Rename them or use another name encoder."
            )
        return cls(
            # Rounded as on disk, so that saving and loading change no answer.
            features=unit(array).astype(np.float16).astype(np.float32),
            labels=indices.astype(np.int64),
            class_names=class_names,
            names=np.array([name_vectors[name] for name in class_names], dtype=np.float32),
            space=space,
            name_encoder=name_encoder,
        )

    def save(self, path: Path) -> None:
        """Write the base set atomically. Equal sets give equal bytes."""
        header = {
            "version": FORMAT_VERSION,
            "class_names": self.class_names,
            "space": self.space,
            "name_encoder": self.name_encoder,
        }
        arrays: dict[str, NDArray[np.generic]] = {
            "features": self.features.astype(np.float16, order="C"),
            "labels": self.labels,
            "names": np.ascontiguousarray(self.names),
        }
        with atomic_write(path) as partial:
            partial.write_bytes(safetensors.numpy.save(arrays, metadata={"base_set": json.dumps(header)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file that `save` wrote."""
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                header = json.loads(file.metadata()["base_set"])
                if header["version"] != FORMAT_VERSION:
                    raise InvalidInput(
                        f"Base set {path.name} has format {header['version']}, but this release "
                        f"reads format {FORMAT_VERSION}. Upgrade Fewsight or build the set again."
                    )
                return cls(
                    features=file.get_tensor("features").astype(np.float32),
                    labels=file.get_tensor("labels"),
                    class_names=tuple(header["class_names"]),
                    names=file.get_tensor("names"),
                    space=header["space"],
                    name_encoder=header["name_encoder"],
                )
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InvalidInput(
                f"{path.name} is damaged or is not a base set. Build the set again."
            ) from error

    def select(self, part: slice, *, space: str) -> Self:
        """Return the base set of one part of a fused backbone."""
        return replace(self, features=unit(self.features[:, part]), space=space)

    def export_fit(self) -> dict[str, Floats]:
        """The fits whose cost grows with the number of examples, for a cache."""
        centre, whitener = self._whitening
        return {"means": self.means, "encoder": self.encoder, "centre": centre, "whitener": whitener}

    def adopt_fit(self, fit: Mapping[str, Floats]) -> None:
        """Use what `export_fit` gave for an equal base set, instead of fitting."""
        whitening = fit["centre"], fit["whitener"]
        vars(self).update(means=fit["means"], encoder=fit["encoder"], _whitening=whitening)

    @cached_property
    def mean(self) -> Floats:
        """The mean feature, (d,)."""
        mean: Floats = self.features.mean(axis=0)
        return mean

    def centre(self, features: Floats) -> Floats:
        """Centre wire features (..., d) on the base mean and scale them to unit length."""
        return unit(features - self.mean)

    def centre_names(self, names: Floats) -> Floats:
        """Centre name vectors (..., s) on the base names' mean and scale them to unit length."""
        return unit(unit(names) - self._mean_name)

    @cached_property
    def _mean_name(self) -> Floats:
        mean: Floats = unit(self.names).mean(axis=0)
        return mean

    @cached_property
    def means(self) -> Floats:
        """The mean centred feature of each class, (classes, d)."""
        return class_means(self.centre(self.features), self.labels, len(self.class_names))

    def whiten(self, features: Floats) -> Floats:
        """Centre wire features (..., d), damp what varies within base classes, and scale to unit length."""
        mean, matrix = self._whitening
        rows = self._root_if_rectified(features).reshape(-1, len(mean))
        return unit((rows - mean) @ matrix).reshape(features.shape)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        rows = self._root_if_rectified(self.features)
        residuals = rows - class_means(rows, self.labels, len(self.class_names))[self.labels]
        scatter = residuals.T @ residuals
        identity = np.eye(len(scatter), dtype=np.float32)
        # Fewer rows than dimensions would put all the variance into a few chance directions.
        strength = WHITENING * min(len(rows) / len(scatter) / 2, 1.0)
        root = np.linalg.cholesky(identity + strength * scatter / max(scatter.diagonal().mean(), 1e-9))
        return rows.mean(axis=0), solve_triangular(root, identity, lower=True).T

    def _root_if_rectified(self, features: Floats) -> Floats:
        """The outputs of a ReLU are skewed; their square roots are nearer to Gaussian."""
        return unit(np.copysign(np.sqrt(np.abs(features)), features)) if self._rectified else features

    @cached_property
    def _rectified(self) -> bool:
        return bool(self.features.min() >= 0)

    def decode(self, names: Floats) -> Floats:
        """Predict the centred class means (..., d) of name vectors (..., s).

        This is the decoder as kernel ridge regression, so that a name is decoded from the few base classes
        nearest to it. A name that is far from all of them gets a short vector.
        """
        fit = self._anchor_fit
        return _name_kernel(self.centre_names(names) @ fit.names.T, fit.sharpness) @ fit.dual

    @property
    def held_out_anchors(self) -> Floats:
        """What `decode` would give for each base class if it were not in the set, (classes, d)."""
        return self._anchor_fit.held_out

    @cached_property
    def _anchor_fit(self) -> _AnchorFit:
        """The fit whose held-out anchors point most nearly at their classes."""
        fits = [_fit_anchors(self.centre_names(self.names), self.means, each) for each in NAME_SHARPNESSES]
        return max(fits, key=lambda fit: float(np.vdot(unit(fit.held_out), unit(self.means))))

    @cached_property
    def decoder(self) -> Floats:
        """Eq. 4 as ridge regression from centred names to class means, (s, d)."""
        names = self.centre_names(self.names)
        gram = names @ names.T + DECODER_PENALTY * np.eye(len(names), dtype=np.float32)
        decoder: Floats = names.T @ np.linalg.solve(gram, self.means)
        return decoder

    @cached_property
    def encoder(self) -> Floats:
        """Eq. 2 from centred features to centred names, (d, s).

        The relaxed loss of Kodirov et al. 2017, `|s - xW|² + |x - sWᵀ|²`, with a ridge term. Its
        normal equation `XᵀX W + W SᵀS + λW = 2XᵀS` is diagonal in the two eigenbases.
        """
        features = self.centre(self.features)
        names = self.centre_names(self.names)[self.labels]
        left_values, left = np.linalg.eigh(features.T @ features)
        right_values, right = np.linalg.eigh(names.T @ names)
        rotated = 2 * left.T @ (features.T @ names) @ right
        scale = left_values[:, None] + right_values + ENCODER_PENALTY
        encoder: Floats = left @ (rotated / scale) @ right.T
        return encoder


def _name_kernel(cosines: Floats, sharpness: float) -> Floats:
    similarity: Floats = np.expm1(sharpness * cosines) / math.expm1(sharpness)
    return similarity


def _fit_anchors(names: Floats, means: Floats, sharpness: float) -> _AnchorFit:
    ridge = ANCHOR_PENALTY * np.eye(len(names), dtype=np.float32)
    inverse = np.linalg.inv(_name_kernel(names @ names.T, sharpness) + ridge).astype(np.float32)
    dual = inverse @ means
    return _AnchorFit(names, sharpness, dual, means - dual / inverse.diagonal()[:, None])
