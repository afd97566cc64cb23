"""What the recipe or pipeline that a user starts from does to pixels and to sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from augscope.advice.images import Image, preview
from augscope.core.errors import AugscopeError
from augscope.core.sample import Sample
from augscope.recipe import Augmenter, Recipe
from augscope.steps import Step

DRAWS = 4
_ALIKE = 0.8


def painting_part(start: Augmenter, example: Sample) -> Augmenter | None:
    """Return the augmenter with only those steps on that change values and move nothing; None if it has none."""
    paints = [_only_paints(start, index, example) for index in range(len(start.steps))]
    steps = [step.but(enabled=keep) for step, keep in zip(start.steps, paints, strict=True)]
    return start.but(steps=steps) if any(paints) else None


def _only_paints(start: Augmenter, index: int, example: Sample) -> bool:
    """A step of a user's own code does not say what it does, so it is tried. Normalising changes the type."""
    step = start.steps[index]
    if not isinstance(step, Step) or not step.enabled:
        return False
    if step.traits.effect != "unknown":
        return step.traits.effect == "paints"
    alone = start.but(steps=[each.but(enabled=at == index) for at, each in enumerate(start.steps)])
    for draw in range(DRAWS):
        try:
            image = alone(example, draw=draw).image
        except AugscopeError:
            return False
        if (image.shape, image.dtype) != (example.image.shape, example.image.dtype) or not image.std():
            return False
        if np.corrcoef(image.mean(-1).ravel(), example.image.mean(-1).ravel())[0, 1] < _ALIKE:
            return False
    return True


def augmented(images: Sequence[Image], augmenters: Sequence[Augmenter]) -> Iterator[Image]:
    """Yield some draws of each image through the augmenters, one after the other."""
    for draw in range(DRAWS):
        for number, image in enumerate(images):
            yield _drawn(image, number, augmenters, draw)


def preview_of(image: Image, number: int, augmenters: Sequence[Augmenter], draw: int) -> Image:
    """Return a small copy of one of the images that `augmented` yields."""
    return preview(_drawn(image, number, augmenters, draw))


def _drawn(image: Image, number: int, augmenters: Sequence[Augmenter], draw: int) -> Image:
    sample = Sample(str(number), image)
    for augmenter in augmenters:
        sample = augmenter(sample, draw=draw)
    return sample.image


def zooms(start: Augmenter, examples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
    """Return by how much some draws enlarge the pixels, and by how much the objects' share of the long side.

    A pipeline does not say where it moves pixels, so it counts as moving nothing.
    """
    if not isinstance(start, Recipe):
        return np.ones(1), np.ones(1)
    geometry = start.but(steps=[step for step in start.augmentations if step.traits.effect in ("moves", "mixes")])
    of_pixels, of_objects = [], []
    for example in examples:
        bare = example.but(image=example.image[..., :0])
        for draw in range(4 * DRAWS):
            result = geometry(bare, draw=draw, dataset=examples)
            matrices = [piece.matrix for piece in result.pieces if piece.matrix is not None]
            zoom = abs(np.linalg.det(matrices[0][:2, :2] / matrices[0][2, 2])) ** 0.5 if matrices else 1.0
            of_pixels.append(zoom)
            of_objects.append(zoom * max(example.size) / max(result.size))
    return np.array(of_pixels), np.array(of_objects)
