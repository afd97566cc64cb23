"""One draw of several samples, stacked for a training step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from augscope.core.device import Device
from augscope.core.errors import AugscopeError, RecipeError
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.plan.gpu_batches import rendered_on_gpu, stacked_on_gpu
from augscope.recipe.augmenter import Augmenter
from augscope.recipe.model import Recipe
from augscope.recipe.planner import Planner, plan_draw
from augscope_ops import devices

_MOST_SOURCES = 64
"""The images that one plan of several samples reads, and so holds at a time."""


class Batch(NamedTuple):
    """Augmented samples. The arrays are NumPy's on the CPU and CuPy's on the GPU; ``torch.from_dlpack`` takes both.

    Attributes
    ----------
    images : array of shape (N, H, W, C), or (N, F, H, W, C)
    masks : array like ``images[..., 0]``, or None
    samples : list of Sample
        Each one's boxes, keypoints and mixing weights, on the host. Its image has no channels, and it has no mask.
    """

    images: Any
    masks: Any
    samples: list[Sample]

    @property
    def targets(self) -> Any:
        """The whole images' classes as soft targets, float32 of shape (N, classes); None if they have no classes."""
        if not any(sample.image_labels for sample in self.samples):
            return None
        count = max(max([*sample.classes, *sample.image_labels], default=0) for sample in self.samples) + 1
        targets = np.stack([sample.soft_target(count) for sample in self.samples])
        return devices.to_gpu(targets) if devices.is_device_array(self.images) else targets


class _RenderedDraw(NamedTuple):
    labels: Sample
    image: Any
    mask: Any

    @property
    def layout(self) -> tuple[object, ...]:
        return self.image.dtype, self.image.shape, self.mask is None

    def described(self) -> str:
        return f"{self.image.dtype} of shape {self.image.shape} {'without' if self.mask is None else 'with'} a mask"

    def without_pixels(self) -> Sample:
        return self.labels.but(image=np.empty((*self.image.shape[:-1], 0), self.image.dtype), mask=None)


def render_batch(
    recipe: Augmenter,
    samples: Iterable[Sample],
    *,
    draw: int = 0,
    dataset: Sequence[Sample] | None = None,
    device: str = "auto",
) -> Batch:
    """Augment some samples, and leave their pixels stacked on the device. Each is what calling the recipe returns.

    Parameters
    ----------
    recipe : Recipe or Pipeline
        It must give all samples one size.
    samples : iterable of Sample
    draw : int
        Which of each sample's draws to make; in training, the epoch.
    dataset : sequence of Sample
        Where steps that mix samples find their partners.
    device : "auto", "cpu" or "gpu"
        "auto" is the GPU where there is one that works.
    """
    on_gpu = Device.named(device).gpu and devices.gpu_status().usable
    samples = list(samples)
    if not samples:
        raise RecipeError("A batch needs at least one sample.")
    dataset = dataset if dataset is None or isinstance(dataset, Dataset) else SampleList(dataset)
    executed = recipe.executed()
    draws: Iterable[_RenderedDraw]
    if any(step.traits.effect == "unknown" for step in executed.augmentations):
        results = (recipe(sample, draw=draw, dataset=dataset, device=Device(on_gpu, auto=True)) for sample in samples)
        draws = (_RenderedDraw(result, result.image, result.mask) for result in results)
    else:
        plans = _plans(executed, samples, draw, dataset)
        draws = _rendered_on_gpu(list(plans)) if on_gpu else _rendered(plans)
    return _batch_on_gpu(list(_alike(draws))) if on_gpu else _batch_on_host(_alike(draws), len(samples))


def _plans(recipe: Recipe, samples: Sequence[Sample], draw: int, dataset: Dataset | None) -> Iterator[Planner]:
    """Plan the samples in order, as many in one walk as can be. Wherever the pixels go, that is work for the host."""
    at_once = _samples_per_plan(recipe)
    for first in range(0, len(samples), at_once):
        group = samples[first : first + at_once]
        if len(group) > 1 and (plan := _joint_plan(recipe, group, draw, dataset)):
            yield plan
        else:
            yield from (plan_draw(recipe, [sample], draw, dataset, Device()) for sample in group)


def _samples_per_plan(recipe: Recipe) -> int:
    """Steps that work on each draw's pixels while planning gain nothing from a joint plan."""
    if recipe.suppressions:
        return 1
    sources = 1
    for traits in (step.traits for step in recipe.augmentations):
        if traits.holds_pixels or traits.reads == "pixels" or traits.effect == "blanks":
            return 1
        sources *= max(traits.layers, 1 + traits.partners)
    return max(_MOST_SOURCES // sources, 1)


def _joint_plan(recipe: Recipe, samples: Sequence[Sample], draw: int, dataset: Dataset | None) -> Planner | None:
    """Plan several samples together, unless one of them needs a plan of its own, as detections do."""
    if any(len(sample.detections) for sample in samples):
        return None
    try:
        plan = plan_draw(recipe, samples, draw, dataset, Device())
    except AugscopeError:  # One by one they either succeed, or the error names the sample at fault.
        return None
    return None if any(len(original.sample.detections) for original in plan.originals) else plan


def _labels(plan: Planner) -> list[Sample]:
    return [plan.recipe.result_of(plan.sample(row), plan.tracked(row, pixels=False)) for row in range(plan.count)]


def _rendered(plans: Iterable[Planner]) -> Iterator[_RenderedDraw]:
    for plan in plans:
        for row, labels in enumerate(_labels(plan)):
            yield _RenderedDraw(labels, *plan.pixels(row))


def _rendered_on_gpu(plans: Sequence[Planner]) -> Iterable[_RenderedDraw]:
    labels = [each for plan in plans for each in _labels(plan)]
    rows = [(plan.evaluator.renderer, plan.result, row) for plan in plans for row in range(plan.count)]
    return map(_RenderedDraw, labels, *rendered_on_gpu(rows))


def _batch_on_host(draws: Iterable[_RenderedDraw], count: int) -> Batch:
    """Each image is copied as it comes, while it is still in the processor's cache."""
    masks, samples = [], []
    for row, draw in enumerate(draws):
        if row == 0:
            images = np.empty((count, *draw.image.shape), draw.image.dtype)
        images[row] = draw.image
        masks.append(draw.mask)
        samples.append(draw.without_pixels())
    return Batch(images, None if masks[0] is None else np.stack(masks), samples)


def _batch_on_gpu(draws: Sequence[_RenderedDraw]) -> Batch:
    images = stacked_on_gpu([draw.image for draw in draws])
    masks = None if draws[0].mask is None else stacked_on_gpu([draw.mask for draw in draws])
    return Batch(images, masks, [draw.without_pixels() for draw in draws])


def _alike(draws: Iterable[_RenderedDraw]) -> Iterator[_RenderedDraw]:
    """Pass the draws on, but refuse one that cannot be stacked on the first."""
    first = None
    for draw in draws:
        first = first or draw
        if draw.layout != first.layout:
            has_other_size = draw.image.shape[-3:-1] != first.image.shape[-3:-1]
            hint = " End the recipe with resize or letterbox." if has_other_size else ""
            raise RecipeError(
                f"A batch cannot be stacked: {first.labels.name} gives {first.described()}, and {draw.labels.name} "
                f"{draw.described()}.{hint}"
            )
        yield draw
