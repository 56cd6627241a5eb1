"""Whether the class of an image is where something lies in it, so that a shift can falsify it."""

from __future__ import annotations

import numpy as np

from ...arrays import Array

MOST_IMAGES = 500
MOST_PIXELS = 1 << 22
# Clothes, digits and photos stay under 0.45 by both measures; spots classed by place pass 0.7.
TELLING = 0.55


def classes_are_positions(x: Array, classes: Array, rows: Array) -> bool:
    count = max(20, min(MOST_IMAGES, MOST_PIXELS // x[0].size))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:count])
    images, classes = x[rows].astype(float), np.unique(classes[rows], return_inverse=True)[1]
    images -= images.mean(axis=0)
    if not (classes.any() and images.any()):
        return False
    images /= abs(images).max()
    return any(
        max(_agreement(place, classes), _variance_explained(place, classes)) > TELLING
        for centres in (_centres(images), _centres(-images))  # of bright things, and of dark
        for place in (centres, centres[:, :1], centres[:, 1:])
    )


def _centres(images: Array) -> Array:
    """Each image's centre of mass, as (row, column). A high power lets a spot outweigh noise."""
    mass = (np.maximum(images, 0) ** 8).sum(axis=-1) + 1e-100
    moments = np.einsum("nij,aij->na", mass, np.indices(mass.shape[1:]))
    return np.asarray((moments / mass.sum(axis=(1, 2))[:, None]).round(3))


def _agreement(places: Array, classes: Array) -> float:
    """Cohen's kappa between each image's class and that of the one nearest in place."""
    distances = ((places[:, None] - places) ** 2).sum(axis=-1)
    np.fill_diagonal(distances, np.inf)
    chance = np.sum((np.bincount(classes) / len(classes)) ** 2)
    return float((np.mean(classes[distances.argmin(axis=1)] == classes) - chance) / (1 - chance))


def _variance_explained(places: Array, classes: Array) -> float:
    """The adjusted R² of place by class. It stays high if classes share places, as by shape."""
    means = np.array([places[classes == each].mean(axis=0) for each in range(classes.max() + 1)])
    within = np.sum((places - means[classes]) ** 2) / max(1, len(places) - len(means))
    total = places.var(axis=0, ddof=1).sum()
    return float(1 - within / total) if total > 1e-6 else 0.0
